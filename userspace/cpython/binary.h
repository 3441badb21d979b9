/* Recognises a Python interpreter by what its ELF file holds, whatever its name. */
#pragma once

#include "cpython/layout.h"
#include "symbols/elf_image.h"
#include "util/failure.h"
#include "util/table.h"

enum py_verdict {
	PY_ABSENT_HERE,
	PY_SUPPORTED,
	PY_REFUSED,
};

/* Offsets count from where the file's ELF header is mapped. 0 means that it has no such symbol. */
struct py_binary {
	enum py_verdict verdict;
	char version[24];  /* such as 3.14.2t */
	char refusal[320]; /* follows "it runs" */
	const struct py_release_layout *layout;
	bool far_fields_known; /* interp_jit is where the layout says */
	bool uses_musl;
	bool has_gc_probes;
	bool has_function_probes;
	bool is_from_memory; /* where the probes' notes are not loaded */
	uint64_t size;
	uint64_t eval_off;
	/* A program that links to libpython may have its own copies of these, which then count. */
	uint64_t runtime_off;
	uint64_t code_type_off;
	/* Its pointers into libraries: those that are filled in at the start, then the lazy ones.
	 */
	struct file_part {
		uint64_t off;
		uint64_t size;
	} offset_tables[2];
};

/* Each file is examined once. */
struct py_binary_cache {
	struct table files;
};

void py_binary_identify(struct elf_image *image, struct py_binary *out);

void py_binary_cache_init(struct py_binary_cache *cache);
void py_binary_cache_free(struct py_binary_cache *cache);
/* Forgets all the files, if it has very many. */
void py_binary_cache_trim(struct py_binary_cache *cache);
void py_binary_identify_file(struct py_binary_cache *cache, int fd, struct py_binary *out);
