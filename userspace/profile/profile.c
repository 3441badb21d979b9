#include "profile/profile.h"

#include "util/alloc.h"
#include "util/text.h"

#include <string.h>

const struct state_names state_names[SAMPLE_STATE_CNT] = {
	[STATE_CPU] = { "cpu", NULL, "CPU" },
	[STATE_GC] = { "gc", NULL, "GC" },
	[STATE_IDLE] = { "idle", "<idle>", "selector idle" },
	[STATE_PARKED] = { "parked", "<parked>", "parked" },
	[STATE_GIL_WAIT] = { "gil_wait", "<GIL wait>", "GIL wait" },
	[STATE_LOCK_WAIT] = { "lock_wait", "<lock wait>", "lock wait" },
	[STATE_IO_WAIT] = { "io_wait", "<I/O wait>", "I/O wait" },
	[STATE_SLEEP] = { "sleep", "<sleep>", "sleep" },
	[STATE_RUNQUEUE] = { "runqueue", "<runqueue>", "run queue" },
	[STATE_OTHER] = { "other", "<other wait>", "other wait" },
	[STATE_AWAITING] = { "awaiting", "<awaiting>", "awaiting" },
};

const char *const incident_kind_names[INCIDENT_KIND_CNT] = { "stall", "gc",    "gil_wait", "wait",
							     "cpu",   "crash", "request",  "rss" };

const char *const memory_measure_names[MEMORY_MEASURE_CNT] = { "live", "peak", "allocated" };

const char *const profile_kind_names[PROFILE_KIND_CNT] = { "sampled", "traced", "imported" };

struct profile *profile_new(void)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	string_pool_init(&profile->strings);
	profile->mappings = TABLE_OF(struct mapping);
	profile->functions = TABLE_OF(struct function);
	profile->frames = TABLE_OF(struct frame);
	profile->nodes = TABLE_OF(struct node);
	profile->processes = TABLE_OF(struct process);
	profile->labels = TABLE_OF(struct label);
	profile->threads = TABLE_OF(struct thread);
	profile->samples = TABLE_OF(struct sample);
	profile->task_samples = TABLE_OF(struct sample);
	profile->allocations = TABLE_OF(struct sample);
	profile->pooled = TABLE_OF(struct pooled_time);
	profile->request_buckets = TABLE_OF(struct request_bucket);
	profile->losses = TABLE_OF(struct loss);
	profile->estimated = TABLE_OF(struct remark);
	profile->notes = TABLE_OF(struct remark);
	profile_add_node(profile, UINT32_MAX, UINT32_MAX);
	return profile;
}

static void free_texts(text_list *texts)
{
	vec_for_each(text, texts)
		free(*text);
	free(texts->items);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	struct table *tables[] = {
		&profile->functions,	&profile->frames,	   &profile->nodes,
		&profile->processes,	&profile->threads,	   &profile->samples,
		&profile->losses,	&profile->estimated,	   &profile->notes,
		&profile->task_samples, &profile->labels,	   &profile->mappings,
		&profile->pooled,	&profile->request_buckets, &profile->allocations
	};

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		table_clear(tables[i]);
	string_pool_free(&profile->strings);
	free(profile->timeline.items);
	free(profile->incidents.items);
	free(profile->suppressed_firings.items);
	free(profile->slow_requests.items);
	free(profile->memory_readings.items);
	free(profile->heap_types.items);
	free(profile->raw_rows.items);
	free(profile->raw_segments.items);
	free(profile->coverage.gaps.items);
	free_texts(&profile->coverage.unreadable_paths);
	free_texts(&profile->coverage.notes);
	free(profile);
}

uint32_t profile_intern(struct profile *profile, const char *text)
{
	return string_pool_intern(&profile->strings, text);
}

uint32_t profile_add_frame(struct profile *profile, const struct function *function, int32_t line)
{
	struct frame_key key = { table_intern(&profile->functions, &function->key), line };
	struct function *stored = table_at(&profile->functions, key.function);

	if (!stored->short_file)
		stored->short_file = function->short_file;
	if (!stored->addr)
		stored->addr = function->addr;
	stored->hides_traceback |= function->hides_traceback;
	return table_intern(&profile->frames, &key);
}

uint32_t profile_add_node(struct profile *profile, uint32_t parent, uint32_t frame)
{
	return table_intern(&profile->nodes, &(struct node_key){ parent, frame });
}

uint32_t profile_add_named_frame(struct profile *profile, const char *name)
{
	struct function function = {
		.key.kind = strcmp(name, FRAME_NAME_GC) ? FRAME_NAMED : FRAME_GC,
		.key.name = profile_intern(profile, name),
	};

	return profile_add_frame(profile, &function, 0);
}

uint32_t profile_add_named_node(struct profile *profile, uint32_t parent, const char *name)
{
	return profile_add_node(profile, parent, profile_add_named_frame(profile, name));
}

frame_list profile_list_frames(const struct profile *profile, uint32_t leaf)
{
	frame_list frames = { 0 };

	for (uint32_t node = leaf; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent)
		vec_push(&frames, 0);
	for (size_t left_cnt = frames.count; left_cnt;
	     leaf = profile_node(profile, leaf)->key.parent)
		frames.items[--left_cnt] = profile_node(profile, leaf)->key.frame;
	return frames;
}

uint32_t profile_add_stack_under(struct profile *profile, const char *name, uint32_t leaf)
{
	uint32_t copy = profile_add_named_node(profile, ROOT_NODE, name);
	frame_list frames = profile_list_frames(profile, leaf);

	vec_for_each(frame, &frames)
		copy = profile_add_node(profile, copy, *frame);
	free(frames.items);
	return copy;
}

uint32_t profile_add_task_frame(struct profile *profile, const char *name,
				const struct function *coroutine)
{
	struct function task = coroutine ? *coroutine : (struct function){ 0 };

	if (!name)
		name = coroutine ? profile_string(profile, task.key.name) : FRAME_NAME_UNKNOWN;

	char *spelled = alloc_format("<task>:%s:0", name);

	task.key.kind = FRAME_TASK;
	task.key.name = profile_intern(profile, spelled);
	task.hides_traceback = false;
	free(spelled);
	return profile_add_frame(profile, &task, 0);
}

uint32_t profile_add_task_node(struct profile *profile, uint32_t parent, const char *name,
			       const struct function *coroutine)
{
	return profile_add_node(profile, parent, profile_add_task_frame(profile, name, coroutine));
}

static bool node_is_named(const struct profile *profile, uint32_t node, const char *name)
{
	const struct function_key *function =
		&profile_function(profile, profile_node_function(profile, node))->key;

	return function->kind == FRAME_NAMED &&
	       !strcmp(profile_string(profile, function->name), name);
}

bool profile_node_is_wake_up(const struct profile *profile, uint32_t node)
{
	return node_is_named(profile, node, FRAME_NAME_WAKE_UP);
}

bool profile_node_is_executor(const struct profile *profile, uint32_t node)
{
	return node_is_named(profile, node, FRAME_NAME_EXECUTOR);
}

bool profile_segment_is_pause(const struct profile *profile, const struct segment *segment)
{
	return profile->kind == PROFILE_TRACED &&
	       node_is_named(profile, segment->node, FRAME_NAME_UNTRACED);
}

static void add_sample(struct table *samples, const struct sample *sample)
{
	struct sample *sum = table_upsert(samples, &sample->key);

	sum->time_ns += sample->time_ns;
	sum->weight_ns += sample->weight_ns;
	sum->sample_cnt += sample->sample_cnt;
	sum->call_cnt += sample->call_cnt;
	sum->resume_cnt += sample->resume_cnt;
	sum->spawned_ns += sample->spawned_ns;
	sum->wait_cnt += sample->wait_cnt;
	sum->carried_ns += sample->carried_ns;
	if (sample->longest_wait_ns > sum->longest_wait_ns)
		sum->longest_wait_ns = sample->longest_wait_ns;
	if (sample->longest_call_ns > sum->longest_call_ns)
		sum->longest_call_ns = sample->longest_call_ns;
	if (sample->longest_step_ns > sum->longest_step_ns)
		sum->longest_step_ns = sample->longest_step_ns;
	for (int measure = 0; measure < MEMORY_MEASURE_CNT; measure++)
		sum->bytes[measure] += sample->bytes[measure];
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
	add_sample(&profile->samples, sample);
}

void profile_add_task_sample(struct profile *profile, const struct sample *sample)
{
	add_sample(&profile->task_samples, sample);
}

void profile_add_allocations(struct profile *profile, const struct sample *sample)
{
	struct sample row = *sample;

	/* Bytes whose stack was lost still count, and no row may be at the root. */
	if (row.key.node == ROOT_NODE)
		row.key.node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNKNOWN);
	add_sample(&profile->allocations, &row);
}

void profile_add_pooled(struct profile *profile, const struct sample *sample, uint64_t measured_ns)
{
	struct pooled_key key = { sample->key.thread, sample->key.state, sample->key.account };
	struct pooled_time *pooled = table_upsert(&profile->pooled, &key);

	pooled->measured_ns += measured_ns;
	pooled->given_ns += sample->time_ns;
}

/* Under the stand-in for a stack that is not known. */
static void add_account_time(struct profile *profile, uint32_t thread, enum account account,
			     uint64_t time_ns)
{
	static const enum thread_state states[ACCOUNT_GC] = {
		[ACCOUNT_CPU] = STATE_CPU,	     [ACCOUNT_WAKING] = STATE_CPU,
		[ACCOUNT_SELECTOR] = STATE_IDLE,     [ACCOUNT_POLL] = STATE_OTHER,
		[ACCOUNT_GIL] = STATE_GIL_WAIT,	     [ACCOUNT_LOCK] = STATE_LOCK_WAIT,
		[ACCOUNT_IO] = STATE_IO_WAIT,	     [ACCOUNT_SLEEP] = STATE_SLEEP,
		[ACCOUNT_RUNQUEUE] = STATE_RUNQUEUE, [ACCOUNT_OTHER] = STATE_OTHER,
	};
	bool is_python =
		profile_process(profile, profile_thread(profile, thread)->key.process)->python;
	uint32_t node = profile_add_named_node(
		profile, ROOT_NODE, is_python ? FRAME_NAME_UNKNOWN : FRAME_NAME_NO_PYTHON);
	struct sample sample = { { thread, node, STATE_GC, .account = account }, time_ns };

	if (account >= ACCOUNT_GC) {
		sample.key.node = profile_add_named_node(profile, node, FRAME_NAME_GC);
		sample.key.gc_generation = account - ACCOUNT_GC;
	} else {
		sample.key.state =
			account == ACCOUNT_POLL && !is_python ? STATE_IDLE : states[account];
	}
	profile_add_sample(profile, &sample);
	if (profile->has_tasks)
		profile_add_task_sample(profile, &sample);
}

void profile_count_segment(struct profile *profile, const struct segment *segment,
			   uint32_t gc_generation, uint64_t sample_cnt)
{
	struct sample sample = {
		.key = { segment->thread, segment->node, segment->state,
			 segment->state == STATE_GC ? gc_generation : 0, segment->account,
			 segment->labels },
		.time_ns = segment->account ? 0 : segment->duration_ns,
		.sample_cnt = sample_cnt,
		.weight_ns = segment->weight_ns,
	};

	if (segment->account)
		add_account_time(profile, segment->thread, segment->account, segment->duration_ns);
	if (segment->account && !segment->weight_ns)
		return;
	profile_add_sample(profile, &sample);
	sample.key.node = segment->task_node ?: segment->node;
	if (profile->has_tasks)
		profile_add_task_sample(profile, &sample);
}

static uint64_t weight_until_ns(const struct segment *segment, uint64_t at_ns)
{
	if (at_ns <= segment->start_ns)
		return 0;
	if (at_ns - segment->start_ns >= segment->duration_ns)
		return segment->weight_ns;
	return (unsigned __int128)segment->weight_ns * (at_ns - segment->start_ns) /
	       segment->duration_ns;
}

uint64_t segment_weight_ns(const struct segment *segment, uint64_t from_ns, uint64_t to_ns)
{
	return weight_until_ns(segment, to_ns) - weight_until_ns(segment, from_ns);
}

static int by_start_then_place(const void *left, const void *right)
{
	const struct segment *const *a = left, *const *b = right;

	return (*a)->start_ns != (*b)->start_ns ? compare_numbers((*a)->start_ns, (*b)->start_ns)
						: compare_numbers(*a, *b);
}

void profile_sort_timeline(struct profile *profile)
{
	size_t count = profile->timeline.count;
	const struct segment **order = alloc_zeroed(count, sizeof(void *));
	struct segment *sorted = alloc_zeroed(count, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		order[i] = &profile->timeline.items[i];
	qsort(order, count, sizeof(void *), by_start_then_place);
	for (size_t i = 0; i < count; i++)
		sorted[i] = *order[i];
	free(order);
	free(profile->timeline.items);
	profile->timeline.items = sorted;
	profile->timeline.capacity = count;
}

void profile_set_label(struct profile *profile, uint32_t process, const char *name,
		       const char *value)
{
	struct label_key key = { process, profile_intern(profile, name) };
	uint32_t value_index = profile_intern(profile, value);

	((struct label *)table_upsert(&profile->labels, &key))->value = value_index;
}

const char *profile_label(const struct profile *profile, uint32_t process, const char *name)
{
	struct label_key key = { process, string_pool_find(&profile->strings, name) };
	const struct label *label = key.name ? table_find(&profile->labels, &key) : NULL;

	return label ? profile_string(profile, label->value) : NULL;
}

void profile_add_loss(struct profile *profile, const char *cause, uint64_t count)
{
	if (!count)
		return;

	uint32_t key = profile_intern(profile, cause);
	struct loss *loss = table_upsert(&profile->losses, &key);

	loss->count += count;
}

void profile_add_remark(struct profile *profile, struct table *remarks, const char *text)
{
	char *valid = text_from_bytes(text, strlen(text));
	uint32_t key = profile_intern(profile, valid);

	table_intern(remarks, &key);
	free(valid);
}

void gc_pauses_add(struct gc_pauses *sum, const struct gc_pauses *more)
{
	sum->count += more->count;
	sum->total_ns += more->total_ns;
	if (more->longest_ns > sum->longest_ns)
		sum->longest_ns = more->longest_ns;
}

bool profile_is_estimated(const struct profile *profile, const char *figure)
{
	table_for_each(const struct remark, remark, &profile->estimated) {
		if (!strcmp(profile_string(profile, remark->key), figure))
			return true;
	}
	return false;
}

void profile_add_incident(struct profile *profile, const struct incident *incident)
{
	vec_for_each(known, &profile->incidents) {
		if (known->thread == incident->thread && known->rule == incident->rule &&
		    known->start_unix_ns == incident->start_unix_ns)
			return;
	}
	if (profile->incidents.count < PROFILE_MAX_INCIDENTS)
		vec_push(&profile->incidents, *incident);
	else
		profile_add_remark(profile, &profile->notes,
				   "Only the first 1,000 incidents are listed.");
}

uint32_t profile_add_mapping(struct profile *profile, const struct mapping *mapping)
{
	uint32_t index = table_intern(&profile->mappings, &mapping->key);

	*(struct mapping *)table_at(&profile->mappings, index) = *mapping;
	return index + 1;
}

bool profile_node_is_gil_release(const struct profile *profile, uint32_t node)
{
	const struct function_key *function =
		&profile_function(profile, profile_node_function(profile, node))->key;

	return function->kind == FRAME_NATIVE && !function->mapping &&
	       !strcmp(profile_string(profile, function->name), FRAME_NAME_GIL_RELEASED);
}

bool profile_has_native_frames(const struct profile *profile)
{
	table_for_each(const struct function, function, &profile->functions) {
		if (frame_kind_is_native(function->key.kind))
			return true;
	}
	return false;
}

static bool has_endpoint(const struct table *samples)
{
	table_for_each(const struct sample, sample, samples) {
		if (sample->key.labels.endpoint)
			return true;
	}
	return false;
}

bool profile_has_endpoints(const struct profile *profile)
{
	return has_endpoint(&profile->samples) || has_endpoint(&profile->task_samples);
}

bool profile_is_from_agent(const struct profile *profile)
{
	const char *line = profile_string(profile, profile->command_line);
	const char *agent = strstr(line, " agent"), *record = strstr(line, " record ");

	return profile->kind == PROFILE_SAMPLED && agent && (!record || agent < record);
}

const char *profile_command_name(const struct profile *profile)
{
	if (profile_is_from_agent(profile))
		return "agent";
	return profile->kind == PROFILE_TRACED ? "trace" : "record";
}
