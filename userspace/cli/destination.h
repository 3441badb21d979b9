/* Where a new capture goes. It may not be possible to record it again, so it is never dropped. */
#pragma once

#include "cli/part_file.h"

#include <string.h>

struct destination {
	char *path;		/* after a save, the one that was written */
	bool is_given;		/* by -o. If not, the capture replaces nothing */
	struct output stream;	/* open from the start for a pipe or a device; otherwise zeroed */
	struct part_file *part; /* once it is reserved. It stays empty unless it is added to */
};

/* Returns a name that no file has, for the caller to free. */
char *destination_default_name(void);
/* Checks before recording that a capture can go there. given_path may be NULL. Free it either way.
 */
bool destination_reserve(struct destination *destination, const char *given_path,
			 struct failure *failure);
/*
 * `fault` says why the recording must not replace an earlier capture, or is NULL. It then goes
 * beside that one. If the write fails, this says why and keeps the capture in $TMPDIR.
 * With no bytes, the part is the capture. Once that is saved anywhere, the part is gone.
 */
bool destination_save(struct destination *destination, const uint8_t *bytes, size_t size,
		      const char *fault);
/* For when the capture could not be saved at all. */
void destination_say_part_is_left(const struct destination *destination);
void destination_free(struct destination *destination);

static inline bool destination_is_stdout(const struct destination *destination)
{
	return !strcmp(destination->path, "-");
}
