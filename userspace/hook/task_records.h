/* The records and spawns of task_area.h, and their times. All of this is called under the lock. */
#pragma once

#include "hook/places.h"

static inline struct task_record *record_at(__u32 index)
{
	return index ? task_item(BLOCK_RECORDS, index) : NULL;
}

void records_begin(void);
/* Counts what is open up to now, and forgets every record and spawn. */
void records_end_all(void);

struct task_record *record_find(const void *key);
/* Returns NULL if there is no room. */
struct task_record *record_add(const void *key);
void record_remove(struct task_record *record);

/* Makes it a child of the call that the thread is in. */
void record_set_creator(struct hook_thread *thread, struct task_record *record);
/* Counts the step or wait that ends at this moment, and begins the next state. */
void record_set_state(struct task_record *record, enum task_state state, __u32 tally, __u64 ticks);
