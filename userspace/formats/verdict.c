#include "formats/verdict.h"

#include "analysis/application.h"
#include "analysis/pattern.h"
#include "analysis/timeline_cut.h"
#include "formats/cells.h"
#include "formats/resident.h"
#include "util/size.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

#define FRAMES_MAX 40
/* Of a stack that is shown by the application's frames, and has none. */
#define LIBRARY_FRAMES_MAX 5
#define HEAP_TYPES_MAX 8
/* Of an incident. */
#define STATE_MIN_PERCENT 0.5
#define COVERED_MIN_PERCENT 99

static const char *const doings[SAMPLE_STATE_CNT] = {
	[STATE_CPU] = "computing",
	[STATE_GC] = "collecting garbage",
	[STATE_IDLE] = "waiting in a selector",
	[STATE_PARKED] = "waiting for work",
	[STATE_GIL_WAIT] = "waiting for the GIL",
	[STATE_LOCK_WAIT] = "blocked on a lock, a queue or another thread",
	[STATE_IO_WAIT] = "blocked on I/O",
	[STATE_SLEEP] = "sleeping",
	[STATE_RUNQUEUE] = "ready to run, but kept from a CPU by other work or a CPU limit",
	[STATE_OTHER] = "stopped, frozen, waiting for a child, or on a CPU that the hypervisor had",
	[STATE_AWAITING] = "suspended, until something that it awaited was ready",
};

struct incident_range verdict_range(const struct profile *profile, const struct incident *incident)
{
	struct period whole = timeline_cut_period(profile);
	uint64_t end_unix_ns = incident->start_unix_ns + incident->duration_ns;

	return (struct incident_range){
		excess_u64(min_u64(incident->start_unix_ns, whole.to_unix_ns), whole.from_unix_ns),
		excess_u64(min_u64(end_unix_ns, whole.to_unix_ns), whole.from_unix_ns),
	};
}

/* Takes the text. */
static char *make_printable(char *text)
{
	char *printable = text_printable(text);

	free(text);
	return printable;
}

static struct verdict_fact *add_fact(struct verdict *verdict, const char *label, char *text)
{
	vec_push(&verdict->facts, (struct verdict_fact){ label, make_printable(text) });
	return &verdict->facts.items[verdict->facts.count - 1];
}

static void append(char **text, const char *separator, char *more)
{
	char *longer = alloc_format("%s%s%s", *text ?: "", *text ? separator : "", more);

	free(*text);
	free(more);
	*text = longer;
}

char *verdict_spell_death(const struct incident *incident)
{
	const char *name = sigabbrev_np((int)incident->signal);

	if (incident->is_out_of_memory)
		return alloc_string("the kernel killed the process for lack of memory");
	return name ? alloc_format("the process died of SIG%s", name)
		    : alloc_format("the process died of signal %u", incident->signal);
}

static char *spell_event(const struct incident *incident)
{
	static const char *const events[] = {
		[INCIDENT_STALL] = "the event loop was stalled for",
		[INCIDENT_GC] = "one collection took",
		[INCIDENT_GIL_WAIT] = "a thread waited for the GIL for",
		[INCIDENT_WAIT] = "one wait took",
		[INCIDENT_REQUEST] = "a request took",
	};
	const char *hedge = incident->began_earlier || incident->is_ongoing ? "at least "
			    : incident->is_estimate			    ? "about "
									    : "";
	struct duration_text length = duration_format(incident->duration_ns);

	if (incident->kind == INCIDENT_CRASH)
		return verdict_spell_death(incident);
	if (incident->kind == INCIDENT_RSS)
		return alloc_string("the process's resident memory passed the rule's limit");
	if (incident->kind == INCIDENT_CPU)
		return alloc_format("the process used %.0f%% of a core for %s%s",
				    cell_percent(incident->cpu_ns, incident->duration_ns), hedge,
				    length.text);
	return alloc_format("%s %s%s", events[incident->kind], hedge, length.text);
}

static void add_when(struct verdict *verdict, const struct profile *profile,
		     const struct incident *incident)
{
	uint64_t at_unix_ns = incident_time_unix_ns(incident);
	char *text = alloc_string(moment_format(at_unix_ns).text);

	if (incident->began_earlier)
		append(&text, ", ", alloc_string("or before pitviper came"));
	else if (at_unix_ns >= profile->start_unix_ns && !profile->coverage.capture_cnt)
		append(&text, ", ",
		       alloc_format("%s into the capture",
				    duration_format(at_unix_ns - profile->start_unix_ns).text));
	if (incident->is_ongoing)
		append(&text, "; ",
		       alloc_string(incident->kind == INCIDENT_REQUEST
					    ? "it had not ended when its process or the capture did"
					    : "it was still going on when the capture ended"));
	add_fact(verdict, "When", text);
}

static void add_process(struct verdict *verdict, const struct profile *profile, uint32_t index)
{
	const struct process *process = profile_process(profile, index);
	char *labels = NULL;

	add_fact(verdict, "Process",
		 alloc_format("PID %" PRIu64 ", %s", process->key.pid,
			      profile_string(profile, process->command)));
	table_for_each(const struct label, label, &profile->labels) {
		if (label->key.process == index)
			append(&labels, " ",
			       alloc_format("%s=%s", profile_string(profile, label->key.name),
					    profile_string(profile, label->value)));
	}
	if (labels)
		add_fact(verdict, "Labels", labels);
}

static uint64_t covered_ns(const struct conduct *conduct)
{
	uint64_t sum_ns = 0;

	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		sum_ns += conduct->state_ns[state];
	return sum_ns;
}

static bool is_covered(const struct incident *incident, const struct conduct *conduct)
{
	return cell_percent(covered_ns(conduct), incident->duration_ns) >= COVERED_MIN_PERCENT;
}

/* Longest first. */
static char *spell_states(const struct incident *incident, const struct conduct *conduct)
{
	uint64_t left_ns[SAMPLE_STATE_CNT], whole_ns = covered_ns(conduct);
	char *text = NULL;

	memcpy(left_ns, conduct->state_ns, sizeof(left_ns));
	for (int round = 0; round < SAMPLE_STATE_CNT; round++) {
		int most = 0;

		for (int state = 1; state < SAMPLE_STATE_CNT; state++)
			most = left_ns[state] > left_ns[most] ? state : most;
		if (cell_percent(left_ns[most], whole_ns) >= STATE_MIN_PERCENT)
			append(&text, ", ",
			       alloc_format("%s %s (%.0f%%)", state_names[most].label,
					    duration_format(left_ns[most]).text,
					    cell_percent(left_ns[most], whole_ns)));
		left_ns[most] = 0;
	}
	if (!text)
		return alloc_string("not in the history");
	if (incident_is_moment(incident) ||
	    (conduct == &incident->culprit && !is_covered(incident, conduct)))
		append(&text, ", ",
		       alloc_format("of %s %s",
				    incident->kind == INCIDENT_RSS ? "the last"
				    : incident_is_moment(incident) ? "its last"
								   : "the known",
				    duration_format(whole_ns).text));
	if (conduct == &incident->culprit && incident->shares_thread)
		append(&text, ", ", alloc_string("by samples"));
	return text;
}

static char *spell_node(const struct profile *profile, uint32_t node)
{
	return pattern_spell_place(
		profile, profile_frame(profile, profile_node(profile, node)->key.frame)->key);
}

static bool is_own_code(const struct profile *profile, const uint8_t *owners, uint32_t node)
{
	return owners[profile_node_function(profile, node)] == OWNER_APPLICATION;
}

static bool has_own_code(const struct profile *profile, const uint8_t *owners, uint32_t node)
{
	while (node != ROOT_NODE && !is_own_code(profile, owners, node))
		node = profile_node(profile, node)->key.parent;
	return node != ROOT_NODE;
}

/* The innermost frame, and then the application's. */
static void list_own_frames(text_list *frames, const struct profile *profile, const uint8_t *owners,
			    uint32_t leaf)
{
	for (uint32_t node = leaf, last = leaf; node != ROOT_NODE && frames->count < FRAMES_MAX;
	     node = profile_node(profile, node)->key.parent) {
		if (node != leaf && !is_own_code(profile, owners, node))
			continue;
		if (node != leaf && node != profile_node(profile, last)->key.parent)
			vec_push(frames, alloc_string("..."));
		vec_push(frames, spell_node(profile, node));
		last = node;
	}
}

static void add_stack(struct verdict *verdict, const struct profile *profile, const char *label,
		      const struct conduct *conduct)
{
	if (conduct->node == ROOT_NODE) {
		add_fact(verdict, label, alloc_string("not known"));
		return;
	}

	struct verdict_fact *fact = add_fact(
		verdict, label,
		conduct->node_ns ? alloc_format("%s (%.0f%%) here, innermost first:",
						duration_format(conduct->node_ns).text,
						cell_percent(conduct->node_ns, covered_ns(conduct)))
				 : alloc_string("innermost first:"));
	uint32_t node = conduct->node;

	if (verdict->owners && has_own_code(profile, verdict->owners, node)) {
		list_own_frames(&fact->frames, profile, verdict->owners, node);
		return;
	}
	for (; node != ROOT_NODE &&
	       fact->frames.count < (verdict->owners ? LIBRARY_FRAMES_MAX : FRAMES_MAX);
	     node = profile_node(profile, node)->key.parent)
		vec_push(&fact->frames, spell_node(profile, node));
	if (node != ROOT_NODE)
		vec_push(&fact->frames, alloc_string("... (--json has the rest)"));
}

static char *spell_thread(const struct profile *profile, const struct conduct *conduct)
{
	return alloc_format("%s (TID %u)", profile_string(profile, conduct->thread_name),
			    conduct->tid);
}

static char *spell_headline(const struct profile *profile, const struct incident *incident)
{
	if (!incident->rule)
		return alloc_format("%s took %s%s",
				    incident->labels.endpoint
					    ? profile_string(profile, incident->labels.endpoint)
					    : "A request",
				    incident->is_ongoing ? "at least " : "",
				    duration_format(incident->duration_ns).text);

	char *text = alloc_format("Incident (%s)", profile_string(profile, incident->rule));

	append(&text, ": ", spell_event(incident));
	return text;
}

static void add_holder(struct verdict *verdict, const struct profile *profile,
		       const struct incident *incident)
{
	char *text = incident->shares_thread ? alloc_string("its thread had other work, and")
					     : spell_thread(profile, &incident->holder);

	append(&text, incident->shares_thread ? " was " : ", which was ",
	       alloc_string(doings[incident->holder.cause]));
	add_fact(verdict, incident->shares_thread ? "Meanwhile" : "Held by", text);
	add_fact(verdict, "Its time", spell_states(incident, &incident->holder));
	add_stack(verdict, profile, "Its stack", &incident->holder);
}

static void add_memory(struct verdict *verdict, const struct profile *profile,
		       const struct incident *incident)
{
	memory_trends trends = verdict_memory_trends(profile, incident);
	const struct memory_trend *trend =
		memory_trend_of(&trends, profile_thread(profile, incident->thread)->key.process);
	struct verdict_fact *heap = NULL;

	if (trend)
		add_fact(verdict, "Memory", resident_spell_climb(trend));
	memory_trends_free(&trends);
	vec_for_each(type, &profile->heap_types) {
		if (!verdict_has_heap_type(profile, incident, type))
			continue;
		heap = heap
			       ?: add_fact(verdict, "Heap",
					   alloc_string("the types that took most of it:"));
		if (heap->frames.count < HEAP_TYPES_MAX)
			vec_push(&heap->frames,
				 make_printable(alloc_format("%8s in %" PRIu64 " of type %s",
							     size_format(type->object_bytes).text,
							     type->object_cnt,
							     profile_string(profile, type->type))));
	}
}

memory_trends verdict_memory_trends(const struct profile *profile, const struct incident *incident)
{
	return memory_trends_find(profile, incident->start_unix_ns + incident->duration_ns);
}

bool verdict_has_heap_type(const struct profile *profile, const struct incident *incident,
			   const struct memory_event *type)
{
	return type->at_unix_ns == incident->start_unix_ns &&
	       type->process == profile_thread(profile, incident->thread)->key.process;
}

struct verdict verdict_spell(const struct profile *profile, const struct incident *incident,
			     const uint8_t *owners)
{
	const struct conduct *culprit = &incident->culprit;
	bool is_crash = incident->kind == INCIDENT_CRASH;
	char *thread = spell_thread(profile, culprit);
	struct verdict verdict = { make_printable(spell_headline(profile, incident)),
				   .owners = owners };

	add_when(&verdict, profile, incident);
	add_process(&verdict, profile, profile_thread(profile, incident->thread)->key.process);
	if (incident->kind == INCIDENT_RSS || incident->is_out_of_memory)
		add_memory(&verdict, profile, incident);
	if (incident->task)
		append(&thread, ", in the task ",
		       alloc_string(profile_string(profile, incident->task)));
	add_fact(&verdict, "Thread", thread);
	if (incident->labels.endpoint && incident->rule)
		add_fact(&verdict, "Endpoint",
			 alloc_string(profile_string(profile, incident->labels.endpoint)));
	if (incident->trace_id)
		add_fact(&verdict, "Trace id",
			 alloc_string(profile_string(profile, incident->trace_id)));
	if (!incident_is_moment(incident) && covered_ns(culprit))
		add_fact(&verdict, "Cause",
			 alloc_format("%sit was %s",
				      is_covered(incident, culprit)
					      ? ""
					      : "in the part that the history still had, ",
				      doings[culprit->cause]));
	if (incident->labels.peer)
		add_fact(&verdict, "Waited on",
			 alloc_string(profile_string(profile, incident->labels.peer)));
	add_fact(&verdict, "Time", spell_states(incident, culprit));
	add_stack(&verdict, profile, is_crash ? "Died at" : "Stack", culprit);
	if (incident->labels.holder)
		add_stack(&verdict, profile,
			  culprit->cause == STATE_GIL_WAIT ? "Held by" : "Woken by",
			  &(struct conduct){ .node = incident->labels.holder });
	if (!incident->has_holder && incident->holder_cnt > 1)
		add_fact(&verdict, "Held by",
			 alloc_format("%u or more threads in turn, and none for most of it",
				      incident->holder_cnt));
	if (incident->has_holder)
		add_holder(&verdict, profile, incident);
	return verdict;
}

void verdict_free(struct verdict *verdict)
{
	vec_for_each(fact, &verdict->facts) {
		vec_for_each(frame, &fact->frames)
			free(*frame);
		free(fact->frames.items);
		free(fact->text);
	}
	free(verdict->facts.items);
	free(verdict->headline);
}
