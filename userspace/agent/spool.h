/*
 * A bounded queue of requests, one file each. Those that no file can take wait in memory.
 * It has no lock of its own.
 */
#pragma once

#include "util/alloc.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct spool_entry {
	uint64_t id; /* rises, across restarts too */
	uint64_t time_unix_ns;
	size_t size;
	uint8_t *bytes; /* NULL if it is on disk */
	/* The sender's, and not kept across a restart. */
	struct spool_attempts {
		uint32_t failed_cnt;
		uint32_t overtaken_cnt; /* failures with another's success since the one before */
		uint64_t sent_cnt;	/* of all requests, at its last failure */
	} attempts;
};

struct spool {
	int folder_fd; /* -1 without a folder */
	uint64_t max_disk_bytes;
	uint64_t max_memory_bytes;
	uint64_t disk_bytes;
	uint64_t memory_bytes;
	uint64_t last_id;
	uint64_t busy_id;		 /* is being sent, so trimming passes it over; 0 for none */
	VEC(struct spool_entry) entries; /* oldest first */
};

/* Makes the folder private to that user, and locks it. Returns its descriptor, or -1. */
int spool_make_folder(const char *path, uid_t uid, gid_t gid, struct failure *failure);
/* Finds what an earlier run left. Sets errno if it fails. */
bool spool_load(struct spool *spool);
/* Takes the bytes over. Returns 0, or the error for which they stay in memory. */
int spool_add(struct spool *spool, uint64_t time_unix_ns, uint8_t *bytes, size_t size);
/* Drops the oldest until it is within its bounds. Returns how many. */
size_t spool_trim(struct spool *spool);
/* Returns entry->size bytes for the caller to free, or NULL if the file is damaged or gone. */
uint8_t *spool_read(const struct spool *spool, const struct spool_entry *entry);
struct spool_entry *spool_find(const struct spool *spool, uint64_t id);
void spool_remove(struct spool *spool, struct spool_entry *entry);
/* Tries once more to write what is in memory. Returns how many requests are lost. */
size_t spool_close(struct spool *spool);
