/*
 * A bounded queue of requests. A request starts in memory and can be sent from there, so a disk
 * that hangs holds nothing up. The queue never touches the disk itself: it hands out chores, which
 * save requests, read them back and delete them. It has no lock of its own.
 */
#pragma once

#include "agent/spool_files.h"

struct spool_entry {
	struct spool_file file;
	uint8_t *bytes; /* NULL while it is only on disk */
	bool is_on_disk;
	bool needs_writing;
	bool is_being_sent; /* so it is not dropped meanwhile */
	/* The sender's, and not kept across a restart. */
	struct spool_attempts {
		uint32_t failed_cnt;
		uint32_t overtaken_cnt; /* failures with another's success since the one before */
		uint64_t sent_cnt;	/* of all requests, at its last failure */
	} attempts;
};

struct spool {
	bool has_folder;
	uint64_t max_disk_bytes;
	uint64_t max_memory_bytes;
	uint64_t disk_bytes;
	uint64_t memory_bytes; /* of those that are not on disk */
	uint64_t cached_bytes; /* of those that are, and have a copy in memory */
	uint64_t last_id;
	VEC(struct spool_entry) entries; /* oldest first */
	spool_file_list stale_files;
};

struct spool_chore {
	enum {
		CHORE_NONE,
		CHORE_DELETE,
		CHORE_WRITE,
		CHORE_READ
	} kind;
	struct spool_file file;
	uint8_t *bytes; /* its own */
	int error;
};

/* For a file that an earlier run left. They must come oldest first. */
void spool_add_file(struct spool *spool, const struct spool_file *file);
/* Takes the bytes over, and gives the file its id. */
void spool_add(struct spool *spool, struct spool_file file, uint8_t *bytes);
/* Drops the oldest until it is within its bounds. Returns how many. */
size_t spool_trim(struct spool *spool);
struct spool_entry *spool_find(const struct spool *spool, uint64_t id);
/* The next to send, or NULL if none is in memory. */
struct spool_entry *spool_choose(const struct spool *spool);
/* After a failed attempt, so that other requests get their turn in memory. */
void spool_put_back(struct spool *spool, struct spool_entry *entry);
void spool_remove(struct spool *spool, struct spool_entry *entry);

/* One at a time. Only spool_do_chore() takes long, and it needs no lock. */
struct spool_chore spool_next_chore(struct spool *spool);
void spool_do_chore(int folder_fd, struct spool_chore *chore);
/* Returns false if a request was dropped, as its file is damaged. */
bool spool_finish_chore(struct spool *spool, struct spool_chore *chore);

/* Makes chores of the writes that have failed. */
void spool_retry_writes(struct spool *spool);
size_t spool_count_on_disk(const struct spool *spool);
void spool_free(struct spool *spool);
