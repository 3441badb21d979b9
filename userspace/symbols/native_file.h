/*
 * The programs and libraries that targets have mapped. Each stays open, so that it outlasts its
 * process and its name. Its tables are read when first needed, and dropped when they crowd others.
 */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/file_tables.h"
#include "util/aside.h"
#include "util/failure.h"
#include "util/table.h"

#include <sys/types.h>

/* Of all files' tables. One file alone, at each of its own limits, can take a quarter more. */
#define SYMBOL_CACHE_MAX_BYTES (128ULL << 20)

struct code_segment {
	uint64_t file_off;
	uint64_t addr;
	uint64_t size;
};

/* Addresses are the file's own, before any load offset. */
struct native_file {
	uint64_t id;
	char *path;
	struct build_id build_id;
	VEC(struct code_segment) segments;
	bool is_interpreter; /* so it gets no lines: its DWARF is large, and tells users little */
	uint32_t user_cnt;
	uint64_t eval_frame_sz; /* for the caller to keep */

	int fd;
	int debug_fd;
	struct file_tables *tables;
	struct table places; /* found in those tables */
	uint64_t last_use;
};

struct native_files {
	VEC(struct native_file *) all;
	uint64_t use_cnt;
	uint64_t bytes;
	struct failure left_unopened;	  /* why a file was, for want of descriptors; or empty */
	struct chore while_reading_dwarf; /* it may add files, but not look into them */
};

/* Takes the descriptor, which may be -1. The caller is a user until it releases the file. */
struct native_file *native_files_add(struct native_files *files, int fd, const char *path,
				     uint64_t inode, const struct file_opener *target);
/* All processes have the same. */
struct native_file *native_files_add_vdso(struct native_files *files);
/* Closes those that have no user. */
void native_files_trim(struct native_files *files);
void native_files_free(struct native_files *files);

/* Where the file has no such segment, as when it can't be read, the offset itself. */
uint64_t native_file_addr(const struct native_file *file, uint64_t file_off);
/* The place lasts until the next call for any file. */
struct code_place *native_file_find(struct native_files *files, struct native_file *file,
				    uint64_t addr);
size_t native_file_find_lines(struct native_files *files, struct native_file *file, uint64_t addr,
			      struct source_frame out[INLINING_MAX_DEPTH]);
/* A symbol with no size if it has none. */
struct symbol native_file_find_symbol(struct native_files *files, struct native_file *file,
				      const char *name);
