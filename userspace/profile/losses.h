/* The causes under which a profile counts what it could not read. */
#pragma once

#define LOST_UNREADABLE_MEMORY "unreadable_memory"
#define LOST_INCONSISTENT_FRAMES "inconsistent_frames"
#define LOST_PROCESS_NOT_UNDERSTOOD "process_not_understood"
#define LOST_STACK_TOO_DEEP "stack_too_deep"
#define LOST_NAMES "names_unreadable"
#define LOST_RING_FULL "ring_buffer_full"
#define LOST_WAIT_STACK "wait_ended_unread"
#define LOST_COUNTERS_FULL "counters_full"
#define LOST_THREADS_FULL "threads_full"
#define LOST_TREE_FULL "tree_full"
#define LOST_CALLS_TOO_DEEP "calls_too_deep"
#define LOST_EVENTS_UNREAD "events_unread"
#define LOST_ENTRIES_MISSED "entries_missed"
#define LOST_STATE_UNKNOWN "thread_state_unknown"
#define LOST_TASKS_FULL "tasks_full"
#define LOST_TIMELINE_FULL "timeline_full"
#define LOST_TASK_CHANGED "task_changed"
#define LOST_PROCESSES_PUT_OFF "process_too_brief"
#define LOST_EPISODES "firings_missed"
#define LOST_REQUEST_MARKS "request_marks_lost"
#define LOST_ALLOCATIONS "allocations_lost"
#define LOST_NATIVE "native_unwound_in_part"
#define LOST_AWAITERS "awaiters_unread"

/* What a cause means and what to do about it; empty for one that this release doesn't know. */
const char *loss_explanation(const char *cause);
