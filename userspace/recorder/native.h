/* Adds native and kernel frames to the stacks of a recording. */
#pragma once

#include "recorder/internal.h"
#include "recorder/native_stacks.h"

struct native {
	struct native_files files;
	struct native_stacks stacks;
	struct symbol_table kernel;
	struct native_record *blocked; /* room for one that the recorder makes itself */
};

/* NULL if the options ask for neither. */
struct native *native_new(struct recorder *recorder);
void native_free(struct native *native);
/* Opens the libraries that processes have loaded, while those live. */
void native_look(struct recorder *recorder);
void native_take_record(struct recorder *recorder, const struct native_record *record);
/* For a blocked thread whose Python stack is in recorder->walk. Follow it with the second. */
void native_begin_blocked(struct recorder *recorder);
uint64_t native_end_blocked(struct recorder *recorder, const struct followed_thread *thread,
			    uint64_t stack_id);
/* After each cut. */
void native_tidy(struct recorder *recorder);

/* What BPF counted under may be an alias. */
static inline uint64_t native_resolve(const struct recorder *recorder, uint64_t stack_id)
{
	return recorder->native ? native_stacks_resolve(&recorder->native->stacks, stack_id)
				: stack_id;
}

/* NULL for an id that has no native frames. */
static inline struct native_stack *native_find(const struct recorder *recorder, uint64_t stack_id)
{
	return recorder->native ? table_find(&recorder->native->stacks.stacks,
					     &(uint64_t){ native_resolve(recorder, stack_id) })
				: NULL;
}

static inline uint32_t native_frame_sources(const struct recorder *recorder)
{
	return recorder->options.has_native_frames * FRAMES_NATIVE |
	       recorder->options.has_kernel_frames * FRAMES_KERNEL;
}
