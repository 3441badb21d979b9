/*
 * Which file had which addresses in one process's image. A library can take the addresses of one
 * that was unloaded, so each range holds only for the counts of loads at which it is sure to.
 */
#pragma once

#include "slots.h"
#include "symbols/native_file.h"

struct code_range {
	uint64_t start_addr;
	uint64_t end_addr;
	uint64_t file_off;
	uint64_t inode;
	struct native_file *file;
	uint64_t first_load_cnt;
	uint64_t last_load_cnt; /* UINT64_MAX while it is mapped */
};

struct code_map {
	uint64_t image_id; /* 0 until it has been read */
	uint64_t load_cnt;
	uint64_t read_ns;
	uint64_t load_seen_ns; /* of the read that first had this count */
	VEC(struct code_range) ranges;
};

/* Reads the process's mappings. It keeps what it has if the process has gone or is changing. */
void code_map_update(struct code_map *map, struct native_files *files, pid_t pid,
		     const struct process_slot *slot);
/* For a forked child. */
void code_map_copy(struct code_map *to, const struct code_map *from, uint64_t image_id);
void code_map_clear(struct code_map *map);
/* NULL unless exactly one file can have been there. */
const struct code_range *code_map_find(const struct code_map *map, uint64_t addr,
				       uint64_t load_cnt);

static inline uint64_t code_range_file_addr(const struct code_range *range, uint64_t addr)
{
	return native_file_addr(range->file, addr - range->start_addr + range->file_off);
}
