#include "kernel/tracing.h"

#include "kernel/internal.h"

#include <errno.h>

/* One for a probe and one for what interrupts it, on each CPU, and some for preempted probes. */
#define SCRATCHES_PER_CPU 2
#define SPARE_SCRATCH_CNT 12
#define QUESTION_RING_BYTES (256U << 10)

static uint32_t scratch_cnt(void)
{
	return SCRATCHES_PER_CPU * libbpf_num_possible_cpus() + SPARE_SCRATCH_CNT;
}

void probe_choose_programs(struct probe *probe)
{
	const struct pitviper_bpf *bpf = probe->bpf;
	enum probe_purpose purpose = probe->options.purpose;
	bool follows_tasks = probe->options.follows_tasks;
	const struct {
		struct bpf_program *program;
		bool is_needed;
	} choices[] = {
		{ bpf->progs.on_switch, purpose == PROBE_SAMPLES },
		{ bpf->progs.on_sample, purpose == PROBE_SAMPLES && !follows_tasks },
		{ bpf->progs.describe_peer, purpose == PROBE_SAMPLES },
		{ bpf->progs.scan, probe->options.discovers },
		{ bpf->progs.on_new_mapping, probe->options.native_parts & NATIVE_USER },
		{ bpf->progs.on_task_sample, follows_tasks },
		{ bpf->progs.on_gc_start, purpose == PROBE_SAMPLES },
		{ bpf->progs.on_gc_done, purpose == PROBE_SAMPLES },
		{ bpf->progs.on_traced_switch, purpose != PROBE_SAMPLES },
		{ bpf->progs.on_traced_sample, purpose != PROBE_SAMPLES },
		{ bpf->progs.on_hook_signal, purpose == PROBE_TRACES_BY_HOOK },
		{ bpf->progs.on_request_mark, probe->options.marks_requests },
		{ bpf->progs.on_allocation, probe->options.samples_memory },
		{ bpf->progs.on_call_exit, purpose == PROBE_TRACES_BY_HOOK ||
						   probe->options.marks_requests ||
						   probe->options.samples_memory },
		{ bpf->progs.on_traced_exit, purpose == PROBE_TRACES_BY_HOOK },
		{ bpf->progs.before_traced_exec,
		  purpose == PROBE_TRACES_BY_HOOK && probe_has_tracepoint("sched_prepare_exec") },
		{ bpf->progs.replay_leftovers, purpose == PROBE_TRACES_BY_HOOK },
		{ bpf->progs.on_traced_gc_start, purpose == PROBE_TRACES_BY_USDT },
		{ bpf->progs.on_traced_gc_done, purpose == PROBE_TRACES_BY_USDT },
		{ bpf->progs.on_function_entry, purpose == PROBE_TRACES_BY_USDT },
		{ bpf->progs.on_function_return, purpose == PROBE_TRACES_BY_USDT },
	};

	for (size_t i = 0; i < ARRAY_LEN(choices); i++)
		bpf_program__set_autoload(choices[i].program, choices[i].is_needed);
}

void probe_size_trace_maps(struct probe *probe)
{
	const struct probe_options *options = &probe->options;
	struct pitviper_bpf *bpf = probe->bpf;

	bpf_map__set_max_entries(bpf->maps.call_nodes, options->node_capacity);
	bpf_map__set_max_entries(bpf->maps.call_index, options->node_capacity);
	bpf_map__set_max_entries(bpf->maps.free_call_nodes, options->node_capacity);
	bpf_map__set_max_entries(bpf->maps.streams, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.free_streams, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.timeline, max_u64(options->timeline_capacity, 1));
	bpf_map__set_max_entries(bpf->maps.trace_scratches, scratch_cnt());
	bpf_map__set_max_entries(bpf->maps.questions, QUESTION_RING_BYTES);
}

static int on_question(void *context, void *record, size_t size)
{
	const struct question_taker *taker = context;

	taker->take(taker->context, record);
	return 0;
}

bool probe_map_trace_memory(struct probe *probe)
{
	struct probe_shared *shared = &probe->shared;
	const struct pitviper_bpf *bpf = probe->bpf;

	shared->control->trace.node_capacity = probe->options.node_capacity;
	shared->control->trace.timeline_capacity = probe->options.timeline_capacity;
	shared->control->trace.scratch_cnt = scratch_cnt();
	shared->call_nodes = probe_map_memory(probe, bpf->maps.call_nodes);
	shared->streams = probe_map_memory(probe, bpf->maps.streams);
	shared->timeline = probe_map_memory(probe, bpf->maps.timeline);
	probe->leftovers = probe_map_memory(probe, bpf->maps.leftovers);
	probe->questions = ring_buffer__new(probe_question_fd(probe), on_question,
					    &probe->question_taker, NULL);
	return shared->call_nodes && shared->streams && shared->timeline && probe->leftovers &&
	       probe->questions;
}

int probe_question_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->bpf->maps.questions);
}

void probe_read_questions(struct probe *probe,
			  void (*take)(void *context, const struct question_record *record),
			  void *context)
{
	probe->question_taker = (struct question_taker){ take, context };
	ring_buffer__consume(probe->questions);
}

bool probe_watch_call_exits(struct probe *probe, bool is_wanted, struct failure *failure)
{
	if (!is_wanted) {
		bpf_link__destroy(probe->call_exits);
		probe->call_exits = NULL;
		return true;
	}
	if (!probe->call_exits)
		probe->call_exits = bpf_program__attach(probe->bpf->progs.on_call_exit);
	return probe->call_exits || probe_explain_load_error(errno, failure);
}

bool probe_has_hook(const struct probe *probe, int library_fd)
{
	vec_for_each(hook, &probe->hooks) {
		if (file_is(library_fd, hook->library))
			return true;
	}
	return false;
}

bool probe_attach_hook(struct probe *probe, int library_fd, struct failure *failure)
{
	if (probe_has_hook(probe, library_fd))
		return true;

	const struct {
		struct bpf_program *program;
		const char *name;
	} listeners[] = {
		{ probe->bpf->progs.on_hook_signal, "signal" },
		{ probe->bpf->progs.on_request_mark, "request" },
		{ probe->bpf->progs.on_allocation, "allocation" },
	};

	for (size_t i = 0; i < ARRAY_LEN(listeners); i++) {
		if (!bpf_program__autoload(listeners[i].program))
			continue;

		struct bpf_link *link = probe_attach_usdt(listeners[i].program, -1, library_fd,
							  "pitviper", listeners[i].name);

		if (!link)
			return probe_explain_uprobe_error(errno, failure);
		vec_push(&probe->hooks,
			 (struct hook_attachment){ file_identity_of(library_fd), link });
	}
	return true;
}

uint32_t probe_stream_slot_cnt(const struct probe *probe)
{
	return min_u64(read_once(probe->shared.control->trace.stream_high_water),
		       probe->options.slot_capacity);
}

bool probe_replay_leftovers(struct probe *probe, uint32_t stream_index,
			    const struct trace_event *events, size_t event_cnt)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	probe->leftovers->stream_index = stream_index;
	probe->leftovers->event_cnt = event_cnt;
	memcpy(probe->leftovers->events, events, event_cnt * sizeof(*events));
	return !bpf_prog_test_run_opts(bpf_program__fd(probe->bpf->progs.replay_leftovers), &run) &&
	       run.retval;
}

void probe_free_stream(struct probe *probe, uint32_t index)
{
	const struct pitviper_bpf *bpf = probe->bpf;
	struct trace_stream *stream = &probe->shared.streams[index];

	for (uint32_t at = stream->newest_node, older; at != NO_CALL_NODE; at = older) {
		struct call_node *node = &probe->shared.call_nodes[at];

		older = node->older;
		bpf_map_delete_elem(bpf_map__fd(bpf->maps.call_index), &node->key);
		*node = (struct call_node){ 0 };
		bpf_map_update_elem(bpf_map__fd(bpf->maps.free_call_nodes), NULL, &at, BPF_ANY);
		__sync_fetch_and_sub(&probe->shared.control->trace.live_node_cnt, 1);
	}
	*stream = (struct trace_stream){ 0 };
	bpf_map_update_elem(bpf_map__fd(bpf->maps.free_streams), NULL, &index, BPF_ANY);
}
