/* The programs and libraries that a process has mapped. */
#pragma once

#include "util/alloc.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct module {
	char *path; /* in the process's own mount namespace */
	uint64_t inode;
	uint64_t start_addr; /* of the mapping that holds its ELF header */
	uint64_t first_end_addr;
	bool executable;
	bool is_main;
};

struct module_list {
	VEC(struct module) modules; /* the main program first */
};

/* Leaves errno set when it fails. */
bool modules_read(pid_t pid, struct module_list *out, struct failure *failure);
void modules_free(struct module_list *list);
/* Opens the very file that is mapped, even if deleted or replaced. Returns -1 if it can't. */
int module_open(pid_t pid, const struct module *module);

/* As a module, it starts where this mapping does. */
struct code_mapping {
	struct module module;
	uint64_t file_off;
	bool is_private; /* and readable */
	bool is_writable;
};

typedef VEC(struct code_mapping) code_mapping_list;

/* These are in order of address, and empty if the process has gone. */
code_mapping_list modules_read_code(pid_t pid); /* the vDSO, and executable mappings of files */
code_mapping_list modules_read_private(pid_t pid);
void modules_free_code(code_mapping_list *list);

struct address_range {
	uint64_t start_addr;
	uint64_t end_addr;
};

/* Opens any regular file by its path in the process's root. Returns -1 if it can't. */
int module_open_path(pid_t pid, const char *path);
/* Likewise, in pitviper's own root. */
int module_open_program(const char *path);
