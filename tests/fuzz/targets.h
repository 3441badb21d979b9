/* The fuzz targets. libFuzzer and the replay of seeds run the same functions. */
#pragma once

#include "portable.h"

#include <stdint.h>

/* Returns whether the input was accepted, so that a test can tell that a seed still gets deep. */
typedef bool fuzz_function(const uint8_t *data, size_t size);
/* Changes the input as its structure suggests. Returns its new size, or 0 if it has no idea. */
typedef size_t fuzz_mutator(uint8_t *data, size_t size, size_t max_sz, unsigned int *seed);

struct fuzz_target {
	const char *name;
	fuzz_function *run;
	fuzz_mutator *mutate; /* or NULL */
};

/* Exits if there is none. */
const struct fuzz_target *fuzz_target_find(const char *name);

fuzz_function fuzz_capture, fuzz_capture_file, fuzz_collapsed, fuzz_rules;
fuzz_function fuzz_option_values, fuzz_process_text, fuzz_agent_input, fuzz_code_record;
fuzz_function fuzz_frames, fuzz_tasks, fuzz_objects, fuzz_heap;
fuzz_function fuzz_elf_image, fuzz_native_file;
fuzz_mutator mutate_capture, mutate_memory;

#define check(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
/* NULL passes. */
void check_utf8(const char *text);

/* The input, for what reads files. The next call replaces its contents. */
struct fuzz_file {
	int fd;
	char path[32];
};

const struct fuzz_file *fuzz_file_of(const void *data, size_t size);
/* The input up to its first NUL, in a block of just that size, for the caller to free. */
char *fuzz_text_of(const uint8_t *data, size_t size);
