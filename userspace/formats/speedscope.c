/*
 * json-c can't stream, and a timeline has millions of events. So json-c writes whatever has text
 * from the capture, and the numbers and brackets around that are printed here.
 */
#include "formats/speedscope.h"

#include "formats/json.h"
#include "formats/verdict.h"
#include "portable.h"

#include <inttypes.h>

#define SCHEMA_URL "https://www.speedscope.app/file-format-schema.json"

/* A function's index, or for a wait the number of functions plus its state. */
struct used_frame {
	uint32_t key;
};

/* Of one thread at one stack: a segment, or a sample. */
struct stretch {
	uint32_t node;
	enum thread_state state;
	uint64_t start_ns;
	uint64_t duration_ns;
};

struct stretches {
	VEC(struct stretch) all;
};

struct stack {
	VEC(uint32_t) frames; /* root first */
	uint64_t time_ns;
};

struct writer {
	FILE *out;
	const struct profile *profile;
	struct table frames;
	bool list_is_empty;
};

static void start_list(struct writer *writer, const char *key)
{
	fprintf(writer->out, "\"%s\":[", key);
	writer->list_is_empty = true;
}

static void start_item(struct writer *writer)
{
	fputs(writer->list_is_empty ? "\n" : ",\n", writer->out);
	writer->list_is_empty = false;
}

static void end_list(struct writer *writer)
{
	fputc(']', writer->out);
	writer->list_is_empty = false;
}

static void write_and_free(struct writer *writer, json_object *value)
{
	fputs(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE), writer->out);
	json_object_put(value);
}

static void find_stack(struct writer *writer, const struct stretch *stretch, struct stack *out)
{
	const struct profile *profile = writer->profile;
	struct used_frame frame = { profile->functions.count + stretch->state };

	out->frames.count = 0;
	if (state_names[stretch->state].frame)
		vec_push(&out->frames, table_intern(&writer->frames, &frame));
	for (uint32_t node = stretch->node; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent) {
		frame.key = profile_node_function(profile, node);
		vec_push(&out->frames, table_intern(&writer->frames, &frame));
	}
	for (size_t low = 0, high = out->frames.count; low + 1 < high; low++, high--) {
		uint32_t inner = out->frames.items[low];

		out->frames.items[low] = out->frames.items[high - 1];
		out->frames.items[high - 1] = inner;
	}
}

static size_t shared_depth(const struct stack *a, const struct stack *b)
{
	size_t depth = 0;

	while (depth < a->frames.count && depth < b->frames.count &&
	       a->frames.items[depth] == b->frames.items[depth])
		depth++;
	return depth;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;
	size_t depth = shared_depth(a, b);

	if (depth == a->frames.count || depth == b->frames.count)
		return compare_numbers(a->frames.count, b->frames.count);
	return compare_numbers(a->frames.items[depth], b->frames.items[depth]);
}

/* The viewer opens with them in the file's order. Sorted, that is a flame graph. */
static uint64_t write_samples(struct writer *writer, const struct stretches *stretches)
{
	VEC(struct stack) stacks = { 0 };
	uint64_t total_ns = 0;

	vec_for_each(stretch, &stretches->all) {
		struct stack stack = { .time_ns = stretch->duration_ns };

		find_stack(writer, stretch, &stack);
		vec_push(&stacks, stack);
	}
	vec_sort(&stacks, compare_stacks);
	start_list(writer, "samples");
	vec_for_each(stack, &stacks) {
		start_item(writer);
		fputc('[', writer->out);
		for (size_t i = 0; i < stack->frames.count; i++)
			fprintf(writer->out, "%s%u", i ? "," : "", stack->frames.items[i]);
		fputc(']', writer->out);
		free(stack->frames.items);
	}
	end_list(writer);
	fputc(',', writer->out);
	start_list(writer, "weights");
	vec_for_each(stack, &stacks) {
		start_item(writer);
		fprintf(writer->out, "%" PRIu64, stack->time_ns);
		total_ns += stack->time_ns;
	}
	end_list(writer);
	free(stacks.items);
	return total_ns;
}

static void write_event(struct writer *writer, char type, uint32_t frame, uint64_t time_ns)
{
	start_item(writer);
	fprintf(writer->out, "{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", type, frame,
		time_ns);
}

static void close_frames(struct writer *writer, struct stack *open, size_t depth, uint64_t time_ns)
{
	while (open->frames.count > depth)
		write_event(writer, 'C', open->frames.items[--open->frames.count], time_ns);
}

static uint64_t write_events(struct writer *writer, const struct stretches *stretches)
{
	struct stack open = { 0 }, next = { 0 };
	uint64_t end_ns = 0;

	start_list(writer, "events");
	vec_for_each(stretch, &stretches->all) {
		/* Segments may overlap, and the viewer refuses a file whose times go back. */
		uint64_t start_ns = max_u64(stretch->start_ns, end_ns);

		find_stack(writer, stretch, &next);
		/* A frame left open across a gap would be charged for it. */
		close_frames(writer, &open, start_ns > end_ns ? 0 : shared_depth(&open, &next),
			     end_ns);
		for (size_t i = open.frames.count; i < next.frames.count; i++) {
			write_event(writer, 'O', next.frames.items[i], start_ns);
			vec_push(&open.frames, next.frames.items[i]);
		}
		end_ns = max_u64(stretch->start_ns + stretch->duration_ns, start_ns);
	}
	close_frames(writer, &open, 0, end_ns);
	end_list(writer);
	free(open.frames.items);
	free(next.frames.items);
	return end_ns;
}

/* NULL if the thread has none. */
static const struct incident *find_incident(const struct profile *profile, uint32_t thread)
{
	vec_for_each(incident, &profile->incidents) {
		struct incident_range range = verdict_range(profile, incident);

		if (incident->thread == thread && range.from_ns < range.to_ns)
			return incident;
	}
	return NULL;
}

/* The format has no marks, so a thread's name says where its incident is. */
static char *name_thread(const struct profile *profile, uint32_t index)
{
	const struct thread *thread = profile_thread(profile, index);
	const struct incident *incident = find_incident(profile, index);
	char *name = alloc_format(
		"%s (pid %" PRIu64 ", tid %u)", profile_string(profile, thread->name),
		profile_process(profile, thread->key.process)->key.pid, thread->key.tid);

	if (!incident)
		return name;

	struct incident_range range = verdict_range(profile, incident);
	char *marked = alloc_format(
		"%s: %s from %.3f to %.3f s", name, profile_string(profile, incident->rule),
		(double)range.from_ns / NS_PER_S, (double)range.to_ns / NS_PER_S);

	free(name);
	return marked;
}

static void write_thread(struct writer *writer, uint32_t index, const struct stretches *stretches)
{
	const struct profile *profile = writer->profile;
	bool is_evented = profile->timeline.count;
	char *name = name_thread(profile, index);

	start_item(writer);
	fprintf(writer->out, "{\"type\":\"%s\",\"name\":", is_evented ? "evented" : "sampled");
	write_and_free(writer, json_object_new_string(name));
	fprintf(writer->out, ",\"unit\":\"%s\",",
		profile->counts_bytes	  ? "bytes"
		: profile->counts_samples ? "none"
					  : "nanoseconds");

	uint64_t end_ns =
		is_evented ? write_events(writer, stretches) : write_samples(writer, stretches);

	fprintf(writer->out, ",\"startValue\":0,\"endValue\":%" PRIu64 "}", end_ns);
	free(name);
}

/* Returns a list for each thread. */
static struct stretches *gather(const struct profile *profile, const struct view *view)
{
	struct stretches *threads = alloc_zeroed(profile->threads.count, sizeof(*threads));

	vec_for_each(segment, &profile->timeline) {
		if (segment->node != ROOT_NODE && view_has_state(view, segment->state) &&
		    view_has_thread(view, profile, segment->thread))
			vec_push(&threads[segment->thread].all,
				 (struct stretch){ segment->node, segment->state, segment->start_ns,
						   segment->duration_ns });
	}
	if (profile->timeline.count)
		return threads;
	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->time_ns && view_has_sample(view, profile, sample))
			vec_push(&threads[sample->key.thread].all,
				 (struct stretch){ sample->key.node, sample->key.state, 0,
						   sample->time_ns });
	}
	return threads;
}

static json_object *describe_frame(const struct profile *profile, uint32_t key)
{
	json_object *frame = json_object_new_object();

	if (key >= profile->functions.count) {
		json_put_text(frame, "name", state_names[key - profile->functions.count].frame);
		return frame;
	}

	const struct function_key *function = &profile_function(profile, key)->key;

	json_put_text(frame, "name", profile_string(profile, function->name));
	if (function_has_place(function) || (function->kind == FRAME_TASK && function->file)) {
		json_put_text(frame, "file", profile_string(profile, function->file));
		json_put_number(frame, "line", function->first_line);
	}
	return frame;
}

void speedscope_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct writer writer = { out, profile, TABLE_OF(struct used_frame) };
	struct stretches *threads = gather(profile, view);
	uint32_t written_cnt = 0, active_index = 0;

	fputs("{\"$schema\":\"" SCHEMA_URL "\",\"exporter\":\"pitviper@" PITVIPER_VERSION "\",",
	      out);
	start_list(&writer, "profiles");
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (!threads[i].all.count)
			continue;
		write_thread(&writer, i, &threads[i]);
		if (find_incident(profile, i))
			active_index = written_cnt;
		written_cnt++;
		free(threads[i].all.items);
	}
	end_list(&writer);
	if (active_index)
		fprintf(out, ",\"activeProfileIndex\":%u", active_index);
	fputs(",\"shared\":{", out);
	start_list(&writer, "frames");
	table_for_each(const struct used_frame, frame, &writer.frames) {
		start_item(&writer);
		write_and_free(&writer, describe_frame(profile, frame->key));
	}
	end_list(&writer);
	fputs("}}\n", out);
	table_clear(&writer.frames);
	free(threads);
}
