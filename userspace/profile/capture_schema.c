#include "profile/capture_schema.h"

#define NUMBER PVP__LABEL_TYPE__LABEL_NUMBER
#define STRING PVP__LABEL_TYPE__LABEL_STRING
#define STACK PVP__LABEL_TYPE__LABEL_STACK
#define TIME PVP__VALUE_UNIT__VALUE_NANOSECONDS
#define COUNT PVP__VALUE_UNIT__VALUE_COUNT
#define BYTES PVP__VALUE_UNIT__VALUE_BYTES

/* In the order of enum account. */
static const char *const account_words[] = {
	"",	 "cpu",	     "waking", "selector", "poll", "gil", "lock", "io",
	"sleep", "runqueue", "other",  "gc0",	   "gc1",  "gc2", "gc",
};

_Static_assert(ARRAY_LEN(account_words) == ACCOUNT_CNT, "each account needs a name in captures");
_Static_assert(STATE_CNT == 10, "each state needs a value in CONDUCT_VALUES");

/* By Pvp__State, whose numbers are fixed. The model's are in the order that outputs have. */
static const enum thread_state file_states[SAMPLE_STATE_CNT] = {
	STATE_CPU,   STATE_GC,	     STATE_IDLE,  STATE_GIL_WAIT, STATE_LOCK_WAIT, STATE_IO_WAIT,
	STATE_SLEEP, STATE_RUNQUEUE, STATE_OTHER, STATE_AWAITING, STATE_PARKED,
};

enum thread_state state_from_file(uint32_t number)
{
	return number < SAMPLE_STATE_CNT ? file_states[number] : SAMPLE_STATE_CNT;
}

Pvp__State state_to_file(enum thread_state state)
{
	uint32_t number = 0;

	while (file_states[number] != state)
		number++;
	return (Pvp__State)number;
}

const struct label_spec label_specs[ROW_LABEL_CNT] = {
	[ROW_BY_TASK] = { "by_task", NUMBER, .is_essential = true },
	[ROW_ACCOUNT] = { "account", STRING, account_words, ACCOUNT_CNT },
	[ROW_GC_GENERATION] = { "gc_generation", NUMBER },
	[ROW_TASK_STACK] = { "task_stack", STACK },
	[ROW_TRIGGER] = { "trigger", STRING, incident_kind_names, INCIDENT_KIND_CNT, true },
	[ROW_RULE] = { "rule", STRING },
	[ROW_TASK] = { "task", STRING },
	[ROW_BEGAN_EARLIER] = { "began_earlier", NUMBER },
	[ROW_ONGOING] = { "ongoing", NUMBER },
	[ROW_ESTIMATED] = { "estimated", NUMBER },
	[ROW_SIGNAL] = { "signal", NUMBER },
	[ROW_OUT_OF_MEMORY] = { "out_of_memory", NUMBER },
	[ROW_TID] = { "tid", NUMBER },
	[ROW_THREAD_NAME] = { "thread_name", STRING },
	[ROW_HOLDER_COUNT] = { "holder_count", NUMBER },
	[ROW_HAS_HOLDER] = { "has_holder", NUMBER },
	[ROW_HOLDER_TID] = { "holder.tid", NUMBER },
	[ROW_HOLDER_THREAD_NAME] = { "holder.thread_name", STRING },
	[ROW_HOLDER_STATE] = { "holder.state", NUMBER },
	[ROW_HOLDER_STACK] = { "holder.stack", STACK },
	[ROW_ENDPOINT] = { "endpoint", STRING },
	[ROW_PEER] = { "peer", STRING },
	[ROW_WAKER_STACK] = { "waker_stack", STACK },
	[ROW_TRACE_ID] = { "trace_id", STRING },
	[ROW_SHARES_THREAD] = { "shares_thread", NUMBER },
	[ROW_TYPE] = { "type", STRING },
};

static const struct value_spec sample_values[] = {
	{ "time", offsetof(struct sample, time_ns), TIME },
	{ "weight", offsetof(struct sample, weight_ns), TIME },
	{ "samples", offsetof(struct sample, sample_cnt), COUNT },
	{ "calls", offsetof(struct sample, call_cnt), COUNT },
	{ "resumes", offsetof(struct sample, resume_cnt), COUNT },
	{ "spawned_time", offsetof(struct sample, spawned_ns), TIME },
	{ "longest_step", offsetof(struct sample, longest_step_ns), TIME,
	  PVP__COMBINING__COMBINE_GREATEST },
	{ "longest_call", offsetof(struct sample, longest_call_ns), TIME,
	  PVP__COMBINING__COMBINE_GREATEST },
	{ "waits", offsetof(struct sample, wait_cnt), COUNT },
	{ "longest_wait", offsetof(struct sample, longest_wait_ns), TIME,
	  PVP__COMBINING__COMBINE_GREATEST },
	{ "carried_wait", offsetof(struct sample, carried_ns), TIME },
};

static const struct value_spec segment_values[] = {
	{ "weight", offsetof(struct segment, weight_ns), TIME },
};

/* clang-format off */
#define CONDUCT_VALUE(name, whose, field)                                                          \
	{ name, offsetof(struct incident, whose) + offsetof(struct conduct, field), TIME }
#define CONDUCT_VALUES(prefix, whose)                                                              \
	CONDUCT_VALUE(prefix "stack_time", whose, node_ns),                                        \
	CONDUCT_VALUE(prefix "time.cpu", whose, state_ns[STATE_CPU]),                              \
	CONDUCT_VALUE(prefix "time.gc", whose, state_ns[STATE_GC]),                                \
	CONDUCT_VALUE(prefix "time.idle", whose, state_ns[STATE_IDLE]),                            \
	CONDUCT_VALUE(prefix "time.parked", whose, state_ns[STATE_PARKED]),                        \
	CONDUCT_VALUE(prefix "time.gil_wait", whose, state_ns[STATE_GIL_WAIT]),                    \
	CONDUCT_VALUE(prefix "time.lock_wait", whose, state_ns[STATE_LOCK_WAIT]),                  \
	CONDUCT_VALUE(prefix "time.io_wait", whose, state_ns[STATE_IO_WAIT]),                      \
	CONDUCT_VALUE(prefix "time.sleep", whose, state_ns[STATE_SLEEP]),                          \
	CONDUCT_VALUE(prefix "time.runqueue", whose, state_ns[STATE_RUNQUEUE]),                    \
	CONDUCT_VALUE(prefix "time.other", whose, state_ns[STATE_OTHER])
/* clang-format on */

static const struct value_spec incident_values[] = {
	{ "process_cpu_time", offsetof(struct incident, cpu_ns), TIME },
	CONDUCT_VALUES("", culprit),
	CONDUCT_VALUE("time.awaiting", culprit, state_ns[STATE_AWAITING]),
	CONDUCT_VALUES("holder.", holder),
};

static const struct value_spec bucket_values[] = {
	{ "requests", offsetof(struct request_bucket, count), COUNT },
	{ "time", offsetof(struct request_bucket, time_ns), TIME },
	{ "longest_request", offsetof(struct request_bucket, longest_ns), TIME,
	  PVP__COMBINING__COMBINE_GREATEST },
};

static const struct value_spec reading_values[] = {
	{ "anonymous", offsetof(struct memory_event, anonymous_bytes), BYTES },
	{ "file", offsetof(struct memory_event, file_bytes), BYTES },
	{ "shared", offsetof(struct memory_event, shared_bytes), BYTES },
	{ "peak", offsetof(struct memory_event, peak_bytes), BYTES },
	{ "limit", offsetof(struct memory_event, limit_bytes), BYTES },
};

static const struct value_spec heap_type_values[] = {
	{ "objects", offsetof(struct memory_event, object_cnt), COUNT },
	{ "object_bytes", offsetof(struct memory_event, object_bytes), BYTES },
};

static const struct value_spec allocation_values[] = {
	{ "live", offsetof(struct sample, bytes[MEMORY_LIVE]), BYTES,
	  PVP__COMBINING__COMBINE_LAST },
	{ "at_peak", offsetof(struct sample, bytes[MEMORY_PEAK]), BYTES,
	  PVP__COMBINING__COMBINE_GREATEST },
	{ "allocated", offsetof(struct sample, bytes[MEMORY_ALLOCATED]), BYTES },
};

const struct row_spec allocation_spec = { "allocations", allocation_values,
					  ARRAY_LEN(allocation_values) };
const struct row_spec reading_spec = { "resident", reading_values, ARRAY_LEN(reading_values) };
const struct row_spec heap_type_spec = { "heap_type", heap_type_values,
					 ARRAY_LEN(heap_type_values) };
const struct row_spec sample_spec = { NULL, sample_values, ARRAY_LEN(sample_values) };
const struct row_spec segment_spec = { "segment", segment_values, ARRAY_LEN(segment_values) };
const struct row_spec incident_spec = { "incident", incident_values, ARRAY_LEN(incident_values) };
const struct row_spec suppressed_spec = { "suppressed_firing", incident_values,
					  ARRAY_LEN(incident_values) };
const struct row_spec slow_request_spec = { "slow_request", incident_values,
					    ARRAY_LEN(incident_values) };
const struct row_spec bucket_spec = { "request_bucket", bucket_values, ARRAY_LEN(bucket_values) };

static void put_sample_labels(struct row *row, struct sample_labels labels)
{
	row->labels.of[ROW_ENDPOINT] = labels.endpoint;
	row->labels.of[ROW_PEER] = labels.peer;
	row->labels.of[ROW_WAKER_STACK] = labels.holder;
}

static struct sample_labels sample_labels_of(const struct row *row)
{
	return (struct sample_labels){ row->labels.of[ROW_ENDPOINT], row->labels.of[ROW_PEER],
				       row->labels.of[ROW_WAKER_STACK] };
}

struct row row_of_sample(const struct sample *sample, bool is_by_task)
{
	struct row row = { sample->key.thread, sample->key.node, sample->key.state };

	row.labels.of[ROW_BY_TASK] = is_by_task;
	row.labels.of[ROW_ACCOUNT] = sample->key.account;
	row.labels.of[ROW_GC_GENERATION] = sample->key.gc_generation;
	put_sample_labels(&row, sample->key.labels);
	return row;
}

void row_to_sample(const struct row *row, struct sample *sample)
{
	sample->key = (struct sample_key){ row->thread,
					   row->node,
					   row->state,
					   row->labels.of[ROW_GC_GENERATION],
					   row->labels.of[ROW_ACCOUNT],
					   sample_labels_of(row) };
}

struct row row_of_segment(const struct segment *segment)
{
	struct row row = { segment->thread, segment->node, segment->state,
			   .start_ns = segment->start_ns, .duration_ns = segment->duration_ns };

	row.labels.of[ROW_ACCOUNT] = segment->account;
	row.labels.of[ROW_TASK_STACK] = segment->task_node;
	put_sample_labels(&row, segment->labels);
	return row;
}

void row_to_segment(const struct row *row, struct segment *segment)
{
	segment->thread = row->thread;
	segment->node = row->node;
	segment->state = row->state;
	segment->start_ns = row->start_ns;
	segment->duration_ns = row->duration_ns;
	segment->account = row->labels.of[ROW_ACCOUNT];
	segment->task_node = row->labels.of[ROW_TASK_STACK];
	segment->labels = sample_labels_of(row);
}

struct row row_of_bucket(const struct request_bucket *bucket)
{
	struct row row = { bucket->key.thread, .duration_ns = bucket->key.floor_ns };

	row.labels.of[ROW_ENDPOINT] = bucket->key.endpoint;
	return row;
}

void row_to_bucket(const struct row *row, struct request_bucket *bucket)
{
	bucket->key =
		(struct request_key){ row->duration_ns, row->thread, row->labels.of[ROW_ENDPOINT] };
}

struct row row_of_memory(const struct memory_event *event, uint32_t thread,
			 uint64_t profile_start_unix_ns)
{
	struct row row = { thread, .start_ns = event->at_unix_ns - profile_start_unix_ns };

	row.labels.of[ROW_TYPE] = event->type;
	return row;
}

void row_to_memory(const struct row *row, const struct profile *profile, struct memory_event *event)
{
	event->process = profile_thread(profile, row->thread)->key.process;
	event->at_unix_ns = profile->start_unix_ns + row->start_ns;
	event->type = row->labels.of[ROW_TYPE];
}

struct row row_of_incident(const struct incident *incident, uint64_t profile_start_unix_ns)
{
	struct row row = { incident->thread, incident->culprit.node, incident->culprit.cause,
			   .start_ns = incident->start_unix_ns - profile_start_unix_ns,
			   .duration_ns = incident->duration_ns };
	uint32_t *labels = row.labels.of;

	labels[ROW_TRIGGER] = incident->kind;
	labels[ROW_RULE] = incident->rule;
	labels[ROW_TASK] = incident->task;
	labels[ROW_TRACE_ID] = incident->trace_id;
	labels[ROW_BEGAN_EARLIER] = incident->began_earlier;
	labels[ROW_ONGOING] = incident->is_ongoing;
	labels[ROW_ESTIMATED] = incident->is_estimate;
	labels[ROW_SHARES_THREAD] = incident->shares_thread;
	labels[ROW_SIGNAL] = incident->signal;
	labels[ROW_OUT_OF_MEMORY] = incident->is_out_of_memory;
	labels[ROW_TID] = incident->culprit.tid;
	labels[ROW_THREAD_NAME] = incident->culprit.thread_name;
	labels[ROW_HOLDER_COUNT] = incident->holder_cnt;
	labels[ROW_HAS_HOLDER] = incident->has_holder;
	labels[ROW_HOLDER_TID] = incident->holder.tid;
	labels[ROW_HOLDER_THREAD_NAME] = incident->holder.thread_name;
	labels[ROW_HOLDER_STATE] = state_to_file(incident->holder.cause);
	labels[ROW_HOLDER_STACK] = incident->holder.node;
	put_sample_labels(&row, incident->labels);
	return row;
}

void row_to_incident(const struct row *row, uint64_t profile_start_unix_ns,
		     struct incident *incident)
{
	const uint32_t *labels = row->labels.of;

	incident->thread = row->thread;
	incident->culprit.node = row->node;
	incident->culprit.cause = row->state;
	incident->start_unix_ns = profile_start_unix_ns + row->start_ns;
	incident->duration_ns = row->duration_ns;
	incident->kind = labels[ROW_TRIGGER];
	incident->rule = labels[ROW_RULE];
	incident->task = labels[ROW_TASK];
	incident->trace_id = labels[ROW_TRACE_ID];
	incident->began_earlier = labels[ROW_BEGAN_EARLIER];
	incident->is_ongoing = labels[ROW_ONGOING];
	incident->is_estimate = labels[ROW_ESTIMATED];
	incident->shares_thread = labels[ROW_SHARES_THREAD];
	incident->signal = labels[ROW_SIGNAL];
	incident->is_out_of_memory = labels[ROW_OUT_OF_MEMORY];
	incident->culprit.tid = labels[ROW_TID];
	incident->culprit.thread_name = labels[ROW_THREAD_NAME];
	incident->holder_cnt = labels[ROW_HOLDER_COUNT];
	incident->has_holder = labels[ROW_HAS_HOLDER];
	incident->holder.tid = labels[ROW_HOLDER_TID];
	incident->holder.thread_name = labels[ROW_HOLDER_THREAD_NAME];
	incident->holder.cause = labels[ROW_HOLDER_STATE];
	incident->holder.node = labels[ROW_HOLDER_STACK];
	incident->labels = sample_labels_of(row);
}
