/* Writes captures from a thread of its own, so that a slow disk never holds up recording. */
#pragma once

#include "agent/capture_dir.h"

struct capture_writer;

struct capture_writer_counts {
	uint64_t written_cnt;
	uint64_t written_bytes;
	uint64_t failed_cnt;
	uint64_t dropped_cnt; /* while too many were waiting for the disk */
	uint64_t oversize_cnt;
	struct capture_dir_usage usage;
	struct failure trouble; /* empty unless the latest capture was lost, or a write hangs */
};

struct capture_writer *capture_writer_new(const struct capture_dir_options *options,
					  uint64_t interval_ns, struct failure *failure);
/* Apart from the above, so that a command can be forked before there is a second thread. */
bool capture_writer_start(struct capture_writer *writer, struct failure *failure);
/* Copies the bytes, and never blocks. */
void capture_writer_add(struct capture_writer *writer, uint64_t start_unix_ns, const void *bytes,
			size_t size);
/* Counts one that was too large to encode. */
void capture_writer_add_oversize(struct capture_writer *writer, const struct failure *failure);
struct capture_writer_counts capture_writer_count(struct capture_writer *writer);
/* Writes what is waiting and frees it. Returns whether the last capture reached the disk. */
bool capture_writer_stop(struct capture_writer *writer, uint64_t patience_ns);
