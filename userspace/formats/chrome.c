/*
 * A segment says only which stack a thread had. From one to the next, the frames that they don't
 * share end and begin. Events are written as they are found, so memory doesn't grow with them.
 */
#include "formats/chrome.h"

#include "formats/json.h"
#include "formats/verdict.h"
#include "portable.h"

#include <inttypes.h>

/* So that a time still rounds to its nanosecond. */
#define TIE_BREAK_MAX_PS 499
/* Above any that Linux gives out. */
#define FIRST_INCIDENT_TID 10000000

/* Threads that had the same ids, one after the other, are one row in a viewer. */
struct track {
	struct track_key {
		uint32_t pid;
		uint32_t tid;
	} key;
	uint32_t thread;
	uint32_t node; /* whose stack is open */
	uint64_t end_ns;
	/* Of its last event. */
	uint64_t event_ns;
	uint32_t tie_break_ps;
	char phase;
};

struct writer {
	FILE *out;
	const struct profile *profile;
	bool whole_paths;
	bool has_written;
	struct table tracks;
	/* Each is made once, and changed for every event of its function or wait. */
	json_object **function_events;
	json_object *wait_events[STATE_CNT];
	VEC(uint32_t) opening;
};

static void write_event(struct writer *writer, json_object *event)
{
	fputs(writer->has_written ? ",\n" : "\n", writer->out);
	fputs(json_object_to_json_string_ext(event, JSON_C_TO_STRING_NOSLASHESCAPE), writer->out);
	writer->has_written = true;
}

static json_object *new_event(const char *name, const char *phase, struct track_key ids)
{
	json_object *event = json_object_new_object();

	json_put_text(event, "name", name);
	json_put_text(event, "ph", phase);
	json_put_number(event, "pid", ids.pid);
	json_put_number(event, "tid", ids.tid);
	return event;
}

static json_object *new_slice_event(const char *name, const char *category)
{
	json_object *event = new_event(name, "B", (struct track_key){ 0 });

	json_put_text(event, "cat", category);
	return event;
}

/*
 * speedscope sorts begins and ends apart, and guesses which came first when they have the same
 * time. It guesses wrong for two calls in a row, so such events are set a picosecond apart.
 */
static void break_tie(struct track *track, char phase, uint64_t time_ns)
{
	if (time_ns != track->event_ns)
		track->tie_break_ps = 0;
	else if (track->phase && phase != track->phase && track->tie_break_ps < TIE_BREAK_MAX_PS)
		track->tie_break_ps++;
	track->event_ns = time_ns;
	track->phase = phase;
}

static void write_slice_event(struct writer *writer, json_object *event, const char *phase,
			      struct track *track, uint64_t time_ns)
{
	char exact_us[40];
	int size = snprintf(exact_us, sizeof(exact_us), "%" PRIu64 ".%03u",
			    (uint64_t)(time_ns / NS_PER_US), (unsigned int)(time_ns % NS_PER_US));

	break_tie(track, *phase, time_ns);
	if (track->tie_break_ps)
		snprintf(exact_us + size, sizeof(exact_us) - size, "%03u", track->tie_break_ps);
	json_object_set_string(json_object_object_get(event, "ph"), phase);
	json_object_set_int64(json_object_object_get(event, "pid"), track->key.pid);
	json_object_set_int64(json_object_object_get(event, "tid"), track->key.tid);
	json_object_object_add(event, "ts",
			       json_object_new_double_s((double)time_ns / NS_PER_US, exact_us));
	write_event(writer, event);
}

static json_object *event_of_node(struct writer *writer, uint32_t node)
{
	static const char *const categories[] = {
		[FRAME_PYTHON] = "python", [FRAME_NAMED] = "named",   [FRAME_GC] = "gc",
		[FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_BUILTIN] = "builtin",
		[FRAME_TASK] = "task",	   [FRAME_REGION] = "region"
	};
	const struct profile *profile = writer->profile;
	uint32_t index = profile_node_function(profile, node);

	if (writer->function_events[index])
		return writer->function_events[index];

	const struct function *function = profile_function(profile, index);
	uint32_t file = writer->whole_paths ? function->key.file : function->short_file;
	const char *name = profile_string(profile, function->key.name);
	char *text = function_has_place(&function->key)
			     ? alloc_format("%s:%s:%d", profile_string(profile, file), name,
					    function->key.first_line)
			     : alloc_string(name);

	writer->function_events[index] = new_slice_event(text, categories[function->key.kind]);
	free(text);
	return writer->function_events[index];
}

/* Frames end where the track's last segment did, and begin at start_ns. */
static void move_to(struct writer *writer, struct track *track, uint32_t node, uint64_t start_ns)
{
	uint32_t shared = node;

	/* A parent is an earlier node, so the later of the two is no ancestor of the other. */
	while (track->node != shared) {
		if (track->node > shared) {
			write_slice_event(writer, event_of_node(writer, track->node), "E", track,
					  track->end_ns);
			track->node = profile_node(writer->profile, track->node)->key.parent;
		} else {
			vec_push(&writer->opening, shared);
			shared = profile_node(writer->profile, shared)->key.parent;
		}
	}
	while (writer->opening.count) {
		track->node = writer->opening.items[--writer->opening.count];
		write_slice_event(writer, event_of_node(writer, track->node), "B", track, start_ns);
	}
}

static void write_name(struct writer *writer, const char *kind, struct track_key ids, uint32_t name)
{
	json_object *event = new_event(kind, "M", ids);

	json_put_text(json_put_object(event, "args"), "name",
		      profile_string(writer->profile, name));
	write_event(writer, event);
	json_object_put(event);
}

static struct track *find_track(struct writer *writer, uint32_t index)
{
	const struct thread *thread = profile_thread(writer->profile, index);
	const struct process *process = profile_process(writer->profile, thread->key.process);
	struct track_key ids = { process->key.pid, thread->key.tid };
	uint32_t old_cnt = writer->tracks.count;
	struct track *track = table_upsert(&writer->tracks, &ids);

	if (writer->tracks.count > old_cnt) {
		write_name(writer, "process_name", ids, process->command);
		write_name(writer, "thread_name", ids, thread->name);
	}
	if (track->thread != index)
		move_to(writer, track, ROOT_NODE, track->end_ns);
	track->thread = index;
	return track;
}

static void write_segment(struct writer *writer, const struct view *view,
			  const struct segment *segment)
{
	struct track *track = find_track(writer, segment->thread);
	json_object *wait_event = writer->wait_events[segment->state];
	/* Slices must nest even if a file's segments overlap. */
	uint64_t start_ns = max_u64(segment->start_ns, track->end_ns);
	uint64_t end_ns = max_u64(segment->start_ns + segment->duration_ns, start_ns);

	if (!view_has_state(view, segment->state)) {
		move_to(writer, track, ROOT_NODE, start_ns);
		return;
	}
	move_to(writer, track, segment->node, start_ns);
	if (wait_event) {
		write_slice_event(writer, wait_event, "B", track, start_ns);
		write_slice_event(writer, wait_event, "E", track, end_ns);
	}
	track->end_ns = end_ns;
}

/* Each on a row of its own, since slices must nest and an incident cuts across calls. */
static void write_incident(struct writer *writer, const struct incident *incident)
{
	const struct profile *profile = writer->profile;
	struct incident_range range = verdict_range(profile, incident);
	struct track track = {
		{ profile_process(profile, profile_thread(profile, incident->thread)->key.process)
			  ->key.pid,
		  FIRST_INCIDENT_TID + (incident - profile->incidents.items) }
	};

	if (range.from_ns == range.to_ns)
		return;

	struct verdict verdict = verdict_spell(profile, incident, NULL);
	json_object *event = new_slice_event(verdict.headline, "incident");

	write_name(writer, "thread_name", track.key, incident->rule);
	write_slice_event(writer, event, "B", &track, range.from_ns);
	write_slice_event(writer, event, "E", &track, range.to_ns);
	json_object_put(event);
	verdict_free(&verdict);
}

static void write_reading(struct writer *writer, const struct memory_event *reading)
{
	const struct profile *profile = writer->profile;
	json_object *event = new_event(
		"resident bytes", "C",
		(struct track_key){ profile_process(profile, reading->process)->key.pid });
	json_object *sizes = json_put_object(event, "args");

	json_put_amount(event, "ts",
			excess_u64(reading->at_unix_ns, profile->start_unix_ns) / NS_PER_US);
	json_put_amount(sizes, "anonymous", reading->anonymous_bytes);
	json_put_amount(sizes, "file", reading->file_bytes);
	json_put_amount(sizes, "shared", reading->shared_bytes);
	write_event(writer, event);
	json_object_put(event);
}

static void write_readings(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	bool *are_shown = alloc_zeroed(profile->processes.count, sizeof(*are_shown));

	table_for_each(const struct track, track, &writer->tracks)
		are_shown[profile_thread(profile, track->thread)->key.process] = true;
	vec_for_each(reading, &profile->memory_readings) {
		if (are_shown[reading->process])
			write_reading(writer, reading);
	}
	free(are_shown);
}

void chrome_write(FILE *out, const struct profile *profile, const struct view *view,
		  bool whole_paths)
{
	struct writer writer = {
		.out = out,
		.profile = profile,
		.whole_paths = whole_paths,
		.tracks = TABLE_OF(struct track),
		.function_events = alloc_zeroed(profile->functions.count, sizeof(void *)),
	};

	for (int state = 0; state < STATE_CNT; state++) {
		if (state_names[state].frame)
			writer.wait_events[state] =
				new_slice_event(state_names[state].frame, "wait");
	}
	/* json-c can't stream, so the brackets around its events are the one part that it lacks. */
	fputs("{\"traceEvents\":[", out);
	vec_for_each(segment, &profile->timeline) {
		if (view_has_thread(view, profile, segment->thread))
			write_segment(&writer, view, segment);
	}
	table_for_each(struct track, track, &writer.tracks)
		move_to(&writer, track, ROOT_NODE, track->end_ns);
	vec_for_each(incident, &profile->incidents) {
		if (view_has_thread(view, profile, incident->thread))
			write_incident(&writer, incident);
	}
	write_readings(&writer);
	fputs("\n]}\n", out);
	for (int state = 0; state < STATE_CNT; state++)
		json_object_put(writer.wait_events[state]);
	for (uint32_t i = 0; i < profile->functions.count; i++)
		json_object_put(writer.function_events[i]);
	free(writer.function_events);
	free(writer.opening.items);
	table_clear(&writer.tracks);
}
