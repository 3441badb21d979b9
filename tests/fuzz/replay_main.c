/* replay TARGET FILE...: runs a target on each file, and prints whether it was accepted. */
#include "targets.h"

#include "util/alloc.h"
#include "util/file.h"

#include <stdio.h>

#define INPUT_MAX_BYTES (4 << 20)

int main(int argc, char **argv)
{
	const struct fuzz_target *target = fuzz_target_find(argc > 1 ? argv[1] : "");

	for (int i = 2; i < argc; i++) {
		size_t size;
		char *text = file_read_start(argv[i], INPUT_MAX_BYTES, &size);

		if (!text) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}

		/* Without the NUL, so that a read past the end is seen. */
		uint8_t *data = alloc_copy(text, size);

		/* First, so that a crash follows the name of its input. */
		printf("%s ", argv[i]);
		fflush(stdout);
		puts(target->run(data, size) ? "accepted" : "refused");
		free(data);
		free(text);
	}
	return EXIT_SUCCESS;
}
