/* The layouts of the CPython releases that pitviper can read. They are generated: see layouts/. */
#pragma once

#include "walk/runtime.h"

#include <stdint.h>

/* What only userspace reads. Byte offsets, named like those of struct py_layout. */
struct py_object_layout {
	int32_t interp_modules;
	int32_t interp_sys_dict;
	int32_t interp_jit;
	int32_t interp_jit_sz;
	int32_t interp_sz;
	int32_t debug_interp_sz; /* where _Py_DebugOffsets gives interp_sz */
	int32_t code_basic_sz;
	int32_t gil_enabled;
	int32_t module_dict;
	int32_t dict_keys;
	int32_t dict_values;
	int32_t keys_slot_cnt;
	int32_t keys_log2_index_sz;
	int32_t keys_kind;
	int32_t keys_entry_cnt;
	int32_t keys_indexes;
	int32_t values_items;
	int32_t values_valid;
	int32_t type_basic_sz;
	int32_t type_flags;
	int32_t type_dict_offset;
	int32_t type_shared_keys;
	uint32_t managed_dict_flag;
	uint32_t inline_values_flag;
	int32_t managed_dict_before; /* these two lie before the object */
	int32_t managed_values_before;
	int32_t list_items;
	int32_t type_vectorcall_offset;
	int32_t builtin_method;
	int32_t builtin_self;
	int32_t builtin_module;
	int32_t descriptor_method;
	int32_t thread_profile_function;
	/* Where _Py_DebugOffsets gives the offsets that PEP 768 needs. */
	int32_t debug_main_thread;
	int32_t debug_remote_support;
};

/* What asyncio's tasks are read through. Its own structures are in no header: see futures.c. */
struct py_task_layout {
	int32_t object_sz;
	int32_t type_name;
	int32_t type_base;
	int32_t set_mask;
	int32_t set_table;
	int32_t weakref_object;
	int32_t function_code;
	int32_t function_closure;
	int32_t method_self;
	int32_t cell_value;
	int32_t generator_frame_pointer;
	int32_t generator_frame;
	int32_t generator_state; /* 3.10 has it in the frame, and older versions not at all */
	int32_t frame_state;
	int32_t state_created;
	int32_t state_executing; /* finished states are above it, and suspended ones below */
	int32_t state_yielded;
	int32_t frame_locals;
	int32_t frame_stack_end;
	int32_t frame_stack_start; /* a pointer; from 3.11 the count starts at the locals */
	int32_t frame_stack_cnt;
	int32_t awaited_depth; /* from the end of a suspended frame's stack */
	int32_t opcode_yield_from;
	int32_t thread_dict;
	int32_t thread_running_loop;
	int32_t thread_running_task;
	int32_t thread_tasks;
	int32_t interp_tasks;
};

/* A member of _Py_DebugOffsets, and its value in an interpreter with this layout. */
struct py_layout_check {
	const char *member;
	uint32_t member_off;
	uint64_t value;
};

#define PY_LAYOUT_MAX_CHECKS 32

struct py_release_layout {
	uint8_t minor;
	uint8_t first_micro;
	bool free_threaded;
	struct py_layout walker;
	struct py_object_layout objects;
	struct py_task_layout tasks;
	struct py_layout_check checks[PY_LAYOUT_MAX_CHECKS]; /* ends at a NULL member */
};

/* Returns NULL if there is none. */
const struct py_release_layout *py_layout_find(unsigned minor, unsigned micro, bool free_threaded);
/* Such as "3.8 to 3.15". */
void py_layout_describe_range(bool free_threaded, char *out, size_t out_sz);
