/* The spool's folder, which has a file for each request. Any of these may hang with the disk. */
#pragma once

#include "agent/push_format.h"
#include "util/alloc.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct spool_file {
	uint64_t id; /* rises, across restarts too */
	uint64_t time_unix_ns;
	size_t size; /* of the request */
	enum push_format format;
};

typedef VEC(struct spool_file) spool_file_list;

/* Makes the folder private to that user, and locks it. Returns its descriptor, or -1. */
int spool_make_folder(const char *path, uid_t uid, gid_t gid, struct failure *failure);
/* Finds what an earlier run left, oldest first. Sets errno if it fails. */
bool spool_list_files(int folder_fd, spool_file_list *out);
/* Returns 0 or the error. */
int spool_write_file(int folder_fd, const struct spool_file *file, const uint8_t *bytes);
/* Returns file->size bytes for the caller to free, or NULL if the file is damaged or gone. */
uint8_t *spool_read_file(int folder_fd, const struct spool_file *file);
void spool_delete_file(int folder_fd, const struct spool_file *file);
/* In whole blocks, since most requests are far smaller than one. */
uint64_t spool_file_disk_bytes(const struct spool_file *file);
