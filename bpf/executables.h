/*
 * Lets BPF understand a new process without the recorder, if it runs a program that was seen
 * before.
 *
 * The recorder leaves what it found in one process under the id of that program's file. In another,
 * all is the same but for where the program and libpython were loaded. The kernel knows the first.
 * A word of the program's global offset table gives the second, once the dynamic linker has filled
 * it in. The same program can meet another libpython, so the result counts only if the
 * interpreter's headers are there: they have its build id, and the size of each segment.
 */
#pragma once

#include "walk/runtime.h"

#define HEADER_PIECE_BYTES 128
#define HEADER_PIECE_CNT 8

/* Where a process has its interpreter, in terms that carry over to another. */
struct interpreter_place {
	__u64 header_digest; /* 0 if the place doesn't carry over */
	/* Both 0 if the program is the interpreter itself. */
	__u64 link_addr;
	__u64 linked_addr;
};

struct known_executable {
	struct interpreter_place
		place; /* all 0 for a program that has no Python that can be read */
	__u64 code_start_addr;
	struct py_runtime runtime;
};

/* What BPF can tell of any process without reading its memory. */
struct process_identity {
	__u64 executable_id;
	__u64 code_start_addr;
	__u64 cgroups_id;
};

#define EXEC_PIECE_BYTES 2000UL
#define EXEC_PIECE_MAX_CNT 32

/* A part of a new program's arguments and environment, which follow each other. */
struct exec_piece {
	__u64 image_id;
	__u64 arguments_sz;
	__u64 whole_sz;
	__u64 offset;
	char bytes[EXEC_PIECE_BYTES];
};

/* Returns 0 if it can't be read. */
SHARED_INLINE __u64 digest_header(const struct memory_reader *memory, __u64 start_addr)
{
	__u64 words[HEADER_PIECE_BYTES / sizeof(__u64)], digest = 0;

	for (__u64 piece = 0; piece < HEADER_PIECE_CNT; piece++) {
		if (!memory_read(memory, words, sizeof(words), start_addr + piece * sizeof(words)))
			return 0;
		for (__u64 i = 0; i < sizeof(words) / sizeof(*words); i++)
			digest = hash_step(digest, words[i]);
	}
	return digest | 1;
}

/* Fills in all of `out` but its image_id, if the interpreter is there. */
SHARED_INLINE bool place_interpreter(const struct memory_reader *memory,
				     const struct known_executable *known, __u64 code_start_addr,
				     struct py_runtime *out)
{
	const struct py_runtime *model = &known->runtime;
	__u64 program_shift = code_start_addr - known->code_start_addr, shift = program_shift;

	if (known->place.link_addr) {
		if (!read_pointer(memory, &shift, known->place.link_addr + program_shift))
			return false;
		shift -= known->place.linked_addr;
	}
	if (!known->place.header_digest ||
	    digest_header(memory, model->static_start_addr + shift) != known->place.header_digest)
		return false;

	/* A program may have its own copy of these two. */
	__u64 runtime_shift = is_static_object(model, model->runtime_addr) ? shift : program_shift;
	__u64 type_shift = is_static_object(model, model->code_type_addr) ? shift : program_shift;

	out->runtime_addr = model->runtime_addr + runtime_shift;
	out->code_type_addr = model->code_type_addr + type_shift;
	out->main_gil_addr = model->main_gil_addr ? model->main_gil_addr + runtime_shift : 0;
	out->static_start_addr = model->static_start_addr + shift;
	out->static_end_addr = model->static_end_addr + shift;
	out->eval_off = model->eval_off;
	out->code_generation_off = model->code_generation_off;
	out->context_version_off = model->context_version_off;
	out->layout_index = model->layout_index;
	out->uses_musl = model->uses_musl;
	out->layout = model->layout;
	return true;
}
