#include "heap/heap.h"

#include "cpython/thread_states.h"
#include "heap/counting.h"
#include "heap/holders.h"
#include "heap/pools.h"
#include "processes/process_tree.h"
#include "util/clock.h"
#include "util/size.h"

struct census_taker {
	const struct heap_options *options;
	struct census *census;
	struct failure last_refusal;
};

void heap_survey(const struct interpreter *interpreter, const struct memory_reader *memory,
		 const address_range_list *resident_runs, const struct heap_options *options,
		 struct string_pool *names, struct census_process *out)
{
	struct heap_view *view = heap_view_new(interpreter, memory, resident_runs);
	struct heap_types *types = heap_types_new(view, names);
	address_list pools = pools_find(view);

	count_objects(types, &pools, options->most_read_bytes, out->taken_ns, out);
	if (options->holders_of)
		find_holders(types, options->holders_of, out);
	free(pools.items);
	heap_types_free(types);
	heap_view_free(view);
}

/* A thread's ident points to the top of its stack, but the first thread's is among other data. */
static address_list find_stack_tops(const struct interpreter *interpreter,
				    const struct resident_memory *resident)
{
	struct heap_view *view =
		heap_view_new(interpreter, &resident->reader, &(address_range_list){ 0 });
	struct table states = TABLE_OF(struct py_thread_state);
	struct proc_status status = { 0 };
	address_list tops = { 0 };

	proc_read_status(interpreter->pid, &status);
	py_thread_states_read(&view->interpreter, &states);
	table_for_each(const struct py_thread_state, state, &states) {
		int32_t tid = py_thread_id_of(&view->interpreter, state->key);

		if (tid && tid != status.innermost_id)
			vec_push(&tops, state->key);
	}
	table_clear(&states);
	heap_view_free(view);
	return tops;
}

/* The kernel's count decides. A page of zeros that was only read is present, but takes no memory.
 */
static void account_for_rest(struct census_process *process, struct resident_sizes sizes)
{
	uint64_t left_bytes = sizes.anonymous_bytes;

	for (enum memory_kind kind = 0; kind <= MEMORY_OTHER_ALLOCATIONS; kind++) {
		process->accounted_bytes[kind] =
			min_u64(process->accounted_bytes[kind], left_bytes);
		left_bytes -= process->accounted_bytes[kind];
	}
	process->accounted_bytes[MEMORY_STACKS_AND_LIBRARY_DATA] = left_bytes;
	process->accounted_bytes[MEMORY_MAPPED_FILES] = sizes.file_bytes;
	process->accounted_bytes[MEMORY_SHARED] = sizes.shared_bytes;
	process->resident_bytes = sizes.anonymous_bytes + sizes.file_bytes + sizes.shared_bytes;
}

static void note_refusal(void *context, const struct failure *reason)
{
	struct census_taker *taker = context;

	taker->last_refusal = *reason;
	census_add_note(taker->census, alloc_format("Left out of the census: %s", reason->text));
}

static bool survey_process(struct census_taker *taker, const struct interpreter *interpreter,
			   const struct resident_memory *resident, struct failure *failure)
{
	struct census *census = taker->census;
	pid_t pid = interpreter->pid;
	struct census_process process =
		census_process_new(pid, proc_start_ticks(pid), monotonic_ns());
	address_list stack_tops = find_stack_tops(interpreter, resident);
	address_range_list runs = resident_list_heap(resident, &stack_tops);
	struct resident_sizes sizes;
	char *command = proc_command_line(pid);
	bool is_whole = resident_read_sizes(interpreter->memory.pid, &sizes);

	process.command = string_pool_intern(&census->names, command ? command : "");
	process.python = string_pool_intern(&census->names, interpreter->binary.version);
	heap_survey(interpreter, &resident->reader, &runs, taker->options, &census->names,
		    &process);
	free(command);
	free(stack_tops.items);
	free(runs.items);
	if (!is_whole || family_member_is_gone(interpreter)) {
		census_process_free(&process);
		return fail(failure, "process %d ended while its heap was being read.", pid);
	}
	account_for_rest(&process, sizes);
	vec_push(&census->processes, process);
	if (sizes.swapped_bytes)
		census_add_note(census,
				alloc_format("Process %d has %s in swap. That was not read, so the "
					     "objects there are not counted.",
					     pid, size_format(sizes.swapped_bytes).text));
	return true;
}

static void take_process(void *context, struct interpreter *interpreter)
{
	struct resident_memory resident;
	struct failure reason;

	if (!resident_open(&resident, &interpreter->memory, &reason) ||
	    !survey_process(context, interpreter, &resident, &reason))
		note_refusal(context, &reason);
	resident_close(&resident);
}

bool heap_take_census(const struct pid_list *pids, const struct scope *scope,
		      const struct heap_options *options, struct census *out,
		      struct failure *failure)
{
	struct census_taker taker = { options, out };
	size_t earlier_cnt = out->processes.count;

	if (!targets_visit_python(pids, scope,
				  &(struct family_visitor){ take_process, note_refusal, &taker },
				  failure))
		return false;
	*failure = taker.last_refusal;
	return out->processes.count > earlier_cnt;
}

void heap_take_census_of_one(pid_t pid, const struct heap_options *options, struct census *out)
{
	struct census_taker taker = { options, out };
	struct py_binary_cache binaries;
	struct interpreter *interpreter;
	struct failure reason;

	py_binary_cache_init(&binaries);
	if (interpreter_find(pid, &binaries, &interpreter, &reason) == INTERPRETER_FOUND)
		take_process(&taker, interpreter);
	else
		note_refusal(&taker, &reason);
	interpreter_free(interpreter);
	py_binary_cache_free(&binaries);
}
