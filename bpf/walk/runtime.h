/* Where one process's interpreter keeps what the walker reads. */
#pragma once

#include "portable.h"

#define PY_ABSENT (-1)

/* CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR */
#define PY_RESUMABLE_CODE_FLAGS (0x20 | 0x80 | 0x200)
/* CO_COROUTINE, CO_ITERABLE_COROUTINE and CO_ASYNC_GENERATOR */
#define PY_COROUTINE_CODE_FLAGS (0x80 | 0x100 | 0x200)

enum py_line_format {
	PY_LINES_LNOTAB,    /* 3.8, 3.9 */
	PY_LINES_RANGES,    /* 3.10 */
	PY_LINES_LOCATIONS, /* 3.11 and later */
};

/*
 * Byte offsets, named STRUCTURE_FIELD, or PY_ABSENT where a version has no such field.
 * scripts/generate_layout.py fills them in from CPython's headers.
 */
struct py_layout {
	__s32 runtime_interpreters;
	__s32 runtime_gc;
	__s32 runtime_gil;

	__s32 interp_next;
	__s32 interp_threads;
	__s32 interp_serial;
	__s32 interp_last_state_serial;
	__s32 interp_sys_dict;
	__s32 interp_gc;
	__s32 interp_gil_pointer;
	__s32 interp_world_stopper;

	__s32 thread_previous;
	__s32 thread_next;
	__s32 thread_interp;
	__s32 thread_ident;
	__s32 thread_serial;
	__s32 thread_use_cnt; /* up to 3.11; 0 until a thread has taken the state over */
	__s32 thread_frame;   /* the top frame, or a C frame that points to it */
	__s32 thread_cframe;  /* points into the C stack while the state runs Python code */
	__s32 thread_base_frame;
	__s32 thread_chunk;
	__s32 thread_chunk_top;
	__s32 thread_status;
	__s32 thread_read_sz;
	__s32 cframe_frame;
	__u32 attached_status;
	__u32 suspended_statuses; /* a bit for each thread_status of a stop-the-world pause */

	__s32 frame_previous;
	__s32 frame_code;
	__s32 frame_instruction;
	__s32 frame_stack_top; /* only 3.11 is read for this and generator_state_before */
	__s32 frame_owner;
	__s32 frame_is_entry;
	__s32 frame_bytecode_index;
	__s32 frame_read_sz;
	__s32 generator_state_before; /* how far before its frame */
	__u32 opcode_yield;
	__u32 opcode_watched_yield; /* under sys.monitoring */
	__u32 instruction_unit_sz;  /* of an index; 0 where frame_instruction is a pointer */
	__u32 code_tag_mask;
	__u32 owner_generator;
	__u32 owner_first_internal;

	__s32 code_name;
	__s32 code_short_name; /* co_name, where code_name is the qualified one */
	__s32 code_used_names; /* of globals and attributes */
	__s32 code_filename;
	__s32 code_line_table;
	__s32 code_first_line;
	__s32 code_flags;
	__s32 code_version;
	__s32 code_first_traceable;
	__s32 code_extent; /* its size in units, or before 3.11 a pointer to its bytecode */
	__s32 code_bytecode;
	__s32 code_bytecode_copies;
	__s32 code_local_names;
	__s32 code_read_sz;
	__s32 bytecode_copies_items;
	__u32 line_format;

	__s32 object_type;
	__s32 object_item_cnt;
	__s32 tuple_items;
	__s32 list_items;
	__s32 function_code;
	__s32 method_function;
	__s32 bytes_data;
	__s32 str_length;
	__s32 str_state;
	__s32 str_ascii_data;
	__s32 str_compact_data;
	__u32 str_kind_shift;

	__s32 gc_collecting;
	__s32 gc_callbacks;
	__s32 gc_frame;
	__s32 gc_middle_count;
	__s32 gc_old_count;
	__s32 gc_young_collections;
	__s32 gc_middle_collections;
	__s32 gc_old_collections;
	__s32 gc_stats_pointer;
	__s32 gc_read_sz;
	__s32 stats_sequence;

	__s32 gil_holder;
	__s32 gil_locked;
	__s32 gil_switch_cnt;
	__s32 gil_sz;
};

struct py_runtime {
	__u64 image_id; /* one run of one program: fork and exec each start a new image */
	__u64 runtime_addr;
	__u64 code_type_addr;
	__u64 main_gil_addr; /* 0 until the interpreter has started */
	/* The interpreter's binary. Objects in it are never freed, and may not be resident. */
	__u64 static_start_addr;
	__u64 static_end_addr;
	__u64 eval_off; /* of the evaluation loop in it, or 0 */
	/* Where an interpreter counts the code objects that it frees; 0 if it doesn't. */
	__u64 code_generation_off;
	__u64 context_version_off; /* in a thread state, right after the pointer to its context */
	__u64 layout_index; /* of its release, by which BPF finds the layouts of other objects */
	__u64 uses_musl;
	struct py_layout layout;
};

SHARED_INLINE bool is_static_object(const struct py_runtime *runtime, __u64 addr)
{
	return addr - runtime->static_start_addr <
	       runtime->static_end_addr - runtime->static_start_addr;
}

/* The main interpreter's list, and the first few subinterpreters' that have several states. */
#define SEARCHED_LIST_CNT 4

/* How far an interpreter's list of thread states needs no further search. See walk/threads.h. */
struct py_searched_list {
	__u64 interp_mark;    /* tells the interpreter from others that have had its address */
	__u64 settled_serial; /* no state up to this one will change its thread */
	__u64 own_state_addr; /* the only one among those that is this thread's, or 0 */
};

/* One thread's place in the interpreter, kept from walk to walk. */
struct py_thread {
	__u64 state_addr;
	__u64 interp_addr;
	__u64 gil_addr;
	__u64 state_is_lent;				  /* see walk/lent_states.h */
	struct py_searched_list lists[SEARCHED_LIST_CNT]; /* the main interpreter's first */
};

SHARED_INLINE __u64 gc_state_addr(const struct py_runtime *runtime, const struct py_thread *thread)
{
	return runtime->layout.runtime_gc != PY_ABSENT
		       ? runtime->runtime_addr + runtime->layout.runtime_gc
		       : thread->interp_addr + runtime->layout.interp_gc;
}

/* Keeps in `shared` the furthest search of the main interpreter, for new threads to start from. */
SHARED_INLINE void share_searched_list(struct py_searched_list *shared,
				       const struct py_thread *thread)
{
	const struct py_searched_list *list = &thread->lists[0];

	if (list->settled_serial >
	    (list->interp_mark == shared->interp_mark ? shared->settled_serial : 0))
		*shared = (struct py_searched_list){ list->interp_mark, list->settled_serial };
}

/* Before 3.12, a code object is known partly by the contents of its file's name. */
struct filename_digest {
	__u64 addr;
	__u64 digest;
	__u64 is_source;
};

/* In place of a collector's state_addr. */
#define COLLECTOR_LEFT_BEHIND 1 /* a collection under way at a fork never ends in the child */
#define COLLECTOR_NOBODY 2

/* Who was first seen to run the collection that is under way. */
struct py_collector {
	__u64 interp_addr;
	__u64 collection_id;
	__u64 state_addr;
	__u64 trigger_frame_addr;
};

SHARED_INLINE bool read_pointer(const struct memory_reader *memory, __u64 *out, __u64 addr)
{
	return memory_read(memory, out, sizeof(*out), addr);
}

SHARED_INLINE bool read_top_frame(const struct memory_reader *memory,
				  const struct py_layout *layout, __u64 state_addr, __u64 *out)
{
	if (!read_pointer(memory, out, state_addr + layout->thread_frame))
		return false;
	return layout->cframe_frame == PY_ABSENT ||
	       read_pointer(memory, out, *out + layout->cframe_frame);
}

SHARED_INLINE __u64 find_gil(const struct memory_reader *memory, const struct py_runtime *runtime,
			     __u64 interp_addr)
{
	__u64 gil_addr;

	if (runtime->layout.runtime_gil != PY_ABSENT)
		return runtime->runtime_addr + runtime->layout.runtime_gil;
	if (!read_pointer(memory, &gil_addr, interp_addr + runtime->layout.interp_gil_pointer))
		return 0;
	return gil_addr;
}
