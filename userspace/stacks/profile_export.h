/* Puts followed threads and their stacks in a profile, whether of a window or of the history. */
#pragma once

#include "stacks/stack_store.h"

/* A profile of one window, with the recording's settings and nothing else. */
struct profile *export_new_profile(const struct stack_store *store);
struct catalog_export *export_new(const struct stack_store *store, struct profile *profile);

/* Adds its process too, and returns its index. */
uint32_t export_thread(const struct followed_thread *source, struct profile *profile);
/*
 * key->stack_id may be that of a task stack, which is then in *out_tasks; otherwise that is NULL.
 * Returns false if *out is only a stand-in, as for a stack that was lost.
 */
bool export_stack(const struct stack_store *store, struct catalog_export *export,
		  struct profile *profile, const struct followed_process *process,
		  const struct counter_key *key, struct exported_stack *out,
		  const struct task_stack **out_tasks);
/* Returns the node for time of this kind at a known stack, once that is under its tasks. */
uint32_t export_wake_up(const struct stack_store *store, struct profile *profile,
			enum time_kind kind, uint32_t node);
/* A wake-up inside a collection is a part of it, which only its stack tells. */
enum thread_state export_state(const struct exported_stack *stack, enum time_kind kind);
uint32_t export_gc_generation(const struct exported_stack *stack, const struct counter_key *key);
/* The last step. It takes out the functions that --requests has put around a framework's own. */
void export_hide_marks(struct profile *profile);
void export_notes(const struct stack_store *store, struct profile *profile);
void export_mark_estimated(struct profile *profile, enum thread_state a, enum thread_state b);
