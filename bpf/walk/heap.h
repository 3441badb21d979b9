/* Where an interpreter keeps the objects that a walk of frames doesn't need. */
#pragma once

#include "walk/runtime.h"

/* Byte offsets, named like those of struct py_layout. */
struct py_object_layout {
	__s32 interp_modules;
	__s32 interp_sys_dict;
	__s32 interp_jit;
	__s32 interp_jit_sz;
	__s32 interp_sz;
	__s32 debug_interp_sz; /* where _Py_DebugOffsets gives interp_sz */
	__s32 code_basic_sz;
	__s32 code_local_kinds; /* from 3.11. Before, cells have the next two lists of names */
	__s32 code_cell_names;
	__s32 code_free_names;
	__s32 function_qualified_name;
	__s32 gil_enabled;
	__s32 module_dict;
	__s32 dict_keys;
	__s32 dict_values;
	__s32 keys_slot_cnt;
	__s32 keys_log2_index_sz;
	__s32 keys_kind;
	__s32 keys_entry_cnt;
	__s32 keys_indexes;
	__s32 values_items;
	__s32 values_valid;
	__s32 type_basic_sz;
	__s32 type_flags;
	__s32 type_dict_offset;
	__s32 type_shared_keys;
	__s32 type_members;
	__u32 managed_dict_flag;
	__u32 inline_values_flag;
	__s32 managed_dict_before; /* these two lie before the object */
	__s32 managed_values_before;
	__s32 type_vectorcall_offset;
	__s32 builtin_method;
	__s32 builtin_self;
	__s32 builtin_module;
	__s32 descriptor_method;
	__s32 frame_object_frame;
	__s32 thread_profile_function;
	/* Where _Py_DebugOffsets gives the offsets that PEP 768 needs. */
	__s32 debug_code_generation;
	__s32 debug_main_thread;
	__s32 debug_remote_support;
};

/* What asyncio's tasks are read through. Its own structures are in no header: see futures.h. */
struct py_task_layout {
	__s32 object_sz;
	__s32 type_name;
	__s32 type_base;
	__s32 set_used;
	__s32 set_mask;
	__s32 set_table;
	__s32 weakref_object;
	__s32 function_closure;
	__s32 method_self;
	__s32 cell_value;
	__s32 generator_frame_pointer;
	__s32 generator_frame;
	__s32 generator_state; /* 3.10 has it in the frame, and older versions not at all */
	__s32 frame_state;
	__s32 state_created;
	__s32 state_executing; /* finished states are above it, and suspended ones below */
	__s32 state_yielded;
	__s32 frame_locals;
	__s32 frame_stack_end;
	__s32 frame_stack_start; /* a pointer; from 3.11 the count starts at the locals */
	__s32 frame_stack_cnt;
	__s32 awaited_depth; /* from the end of a suspended frame's stack */
	__s32 opcode_yield_from;
	__s32 thread_dict;
	__s32 thread_context_version;
	__s32 thread_running_loop;
	__s32 thread_running_task;
	__s32 thread_tasks;
	__s32 interp_tasks;
};

#define PY_LAYOUT_MAX_CNT 32

/* All that it takes to read one process's objects. */
struct py_heap {
	const struct memory_reader *memory;
	__u64 minor;
	struct py_layout frames;
	struct py_object_layout objects;
	struct py_task_layout tasks;
	/* py_word() gives 0 for a failed read too. Whoever must tell the two apart clears this. */
	__u64 has_faulted;
};

/* Of a dict, or of an instance's attributes. */
struct py_entries {
	__u64 first_addr;
	__u64 values_addr; /* 0 where the values stand beside their keys */
	__u64 count;
	__u64 word_cnt; /* An entry ends with key and value. A hash may come first. */
};
