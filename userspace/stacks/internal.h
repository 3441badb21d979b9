/* Shared by the files of this folder only. */
#pragma once

#include "stacks/labelled_stacks.h"
#include "stacks/native_stacks.h"
#include "stacks/stack_store.h"

struct native {
	struct native_files files;
	struct native_stacks stacks;
	struct symbol_table kernel;
	struct native_record *blocked; /* room for one that the recorder makes itself */
	struct side_table *code_maps;  /* by process */
};

struct process_tasks {
	uint32_t examination_cnt; /* the process's, when this was made */
	struct py_asyncio asyncio;
};

struct stack_store {
	struct recording_env *env;
	struct process_table *table;
	struct walk *walk;
	struct catalog catalog;
	struct table task_stacks;
	struct table labelled_stacks;
	struct native *native; /* NULL with neither native nor kernel frames */
	bool has_native_frames;
	bool has_kernel_frames;
	struct side_table *process_tasks;
	struct side_table *first_stack_ids; /* by thread */
	uint64_t next_poll_ns;		    /* of blocked threads */
	uint32_t kept_entry_cnt;	    /* at the last eviction */
	bool is_evicting;		    /* BPF is sending again all that is still in use */
};

/* native_frames.c. NULL if the store has neither kind. */
struct native *native_new(struct stack_store *store);
void native_free(struct native *native);
void native_follow_forks(struct stack_store *store);
/* For a blocked thread whose Python stack is in the walk. Follow it with the second. */
void native_begin_blocked(struct stack_store *store);
uint64_t native_end_blocked(struct stack_store *store, const struct followed_thread *thread,
			    uint64_t stack_id);

/* NULL for an id that has no native frames. */
static inline struct native_stack *native_find(const struct stack_store *store, uint64_t stack_id)
{
	return store->native ? table_find(&store->native->stacks.stacks,
					  &(uint64_t){ stacks_resolve(store, stack_id) })
			     : NULL;
}
