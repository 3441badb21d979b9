/*
 * The target runs on while it is read, so a stack can be torn. Each thread is read until several
 * reads in a row agree, and is marked as unsteady if they never do. Its state comes from /proc,
 * between two of those reads.
 */
#include "dump/dump.h"

#include "cpython/locals.h"
#include "cpython/thread_names.h"
#include "cpython/thread_states.h"
#include "dump/dump_greenlets.h"
#include "dump/dump_locals.h"
#include "dump/dump_tasks.h"
#include "processes/process_tree.h"
#include "profile/losses.h"
#include "stacks/stuck_collector.h"
#include "wait_kind.h"

/* In a loop, two reads in a row can be torn in the same way. */
#define AGREEING_READ_CNT 3

struct dumper {
	struct snapshot *snapshot;
	struct walk *walk;
	struct stack_record *previous;
};

struct py_thread_ident {
	int32_t key; /* the thread's id in its own PID namespace */
	uint64_t ident;
};

struct read_thread {
	struct snapshot_thread
		thread; /* without its node and state, which need the stack's names */
	uint64_t stack_id;
	enum time_kind kind;
	uint64_t ident;
	uint64_t lock_owner_ident;
};

/* One process's share of the work. */
struct process_dump {
	struct dumper *dumper;
	struct interpreter *interpreter;
	struct py_thread_directory names;
	struct table states;
	struct table idents;
	bool idents_are_whole;
	struct catalog catalog;
	struct py_collector collector;
	VEC(struct read_thread) threads;
	python_threads python_threads;
	struct import_roots roots;
};

static void note(const struct dumper *dumper, const char *text)
{
	profile_add_remark(dumper->snapshot->profile, &dumper->snapshot->profile->notes, text);
}

static enum time_kind read_kind(const struct process_dump *dump, pid_t tid)
{
	const struct interpreter *interpreter = dump->interpreter;
	const struct walk *walk = dump->dumper->walk;
	enum time_kind running = walk->in_gc ? TIME_GC_INFERRED : TIME_CPU;
	struct blocking_call call;
	struct proc_status status;

	if (!proc_read_status(tid, &status) || !strchr("RSD", status.state))
		return TIME_OTHER;
	if (status.state == 'R')
		return running;
	switch (proc_read_blocking_call(tid, &call)) {
	case THREAD_RUNS:
		return running;
	case THREAD_IS_BLOCKED:
		return classify_wait(&interpreter->memory.reader, &interpreter->runtime,
				     &walk->thread, &call, status.state == 'D');
	default:
		note(dump->dumper,
		     "Waits show as other, since /proc/PID/syscall can't be read. Run as the "
		     "process's own user or with sudo, or add CAP_DAC_READ_SEARCH.");
		return TIME_OTHER;
	}
}

static struct walker_request request_for(const struct process_dump *dump, uint64_t ident)
{
	return (struct walker_request){
		.memory = &dump->interpreter->memory.reader,
		.runtime = &dump->interpreter->runtime,
		.thread_pointer = ident,
		.thread = py_thread_states_hint(&dump->states, ident),
		.collector = dump->collector,
		.infers_gc = true,
	};
}

static void read_idents(struct process_dump *dump)
{
	dump->states = TABLE_OF(struct py_thread_state);
	dump->idents = TABLE_OF(struct py_thread_ident);
	dump->idents_are_whole = py_thread_states_read(dump->interpreter, &dump->states);
	table_for_each(const struct py_thread_state, state, &dump->states) {
		int32_t tid = py_thread_id_of(dump->interpreter, state->key);

		if (tid)
			((struct py_thread_ident *)table_upsert(&dump->idents, &tid))->ident =
				state->key;
		else
			dump->idents_are_whole = false;
	}
}

static void find_stuck_collector(struct process_dump *dump)
{
	table_for_each(const struct py_thread_ident, thread, &dump->idents) {
		if (collector_is_in_finalizer(&dump->catalog, dump->dumper->walk,
					      request_for(dump, thread->ident), &dump->collector))
			return;
	}
}

/* Leaves the stack in the walk. What the thread waits for is read between two reads of it. */
static enum time_kind read_steadily(struct process_dump *dump, uint64_t ident,
				    struct snapshot_thread *thread)
{
	const struct interpreter *interpreter = dump->interpreter;
	struct walk *walk = dump->dumper->walk;
	struct walker_request request = request_for(dump, ident);
	enum time_kind kind = TIME_OTHER;

	if (interpreter_has_subinterpreters(interpreter))
		request.stack_floor_addr = py_thread_states_stack_floor(
			&dump->states, ident, (pid_t)thread->tid == interpreter->pid);
	walker_read_stack(walk, &request);
	for (int try = 0, same_cnt = 1;
	     try < STEADY_READ_TRIES * AGREEING_READ_CNT && !thread->stack_is_steady; try++) {
		memcpy(dump->dumper->previous, &walk->stack, stack_record_size(&walk->stack));
		request.thread = walk->thread;
		/* The slow reads of /proc come once, or a busy thread would never hold still. */
		if (kind != TIME_CPU && kind != TIME_GC_INFERRED)
			kind = read_kind(dump, (pid_t)thread->tid);
		walker_read_stack(walk, &request);
		same_cnt = walker_is_same_stack(dump->dumper->previous, &walk->stack) ? same_cnt + 1
										      : 1;
		thread->stack_is_steady =
			same_cnt >= AGREEING_READ_CNT && walk->stack.end <= STACK_TRUNCATED;
	}
	thread->holds_gil = walk->thread.state_addr && kind != TIME_GIL &&
			    interpreter_gil_holder(interpreter, walk->thread.gil_addr) ==
				    walk->thread.state_addr;
	if (kind == TIME_CPU || kind == TIME_GC_INFERRED)
		kind = walk->in_gc ? TIME_GC_INFERRED : TIME_CPU;
	return kind;
}

/* Leaves the stack in the walk. Variables that may be those of another call are left out. */
static void read_locals(struct process_dump *dump, uint64_t ident, struct snapshot_thread *thread)
{
	struct walk *walk = dump->dumper->walk;
	struct walker_request request = request_for(dump, ident);
	struct walk *later = walker_new();

	request.thread = walk->thread;
	request.stack_floor_addr = walk->stack_floor_addr;
	dump_locals(dump->interpreter, walk, dump->dumper->snapshot->profile, thread);
	walker_read_stack(later, &request);
	if (!thread->stack_is_steady || !walker_is_same_stack(&walk->stack, &later->stack)) {
		thread->locals.count = 0;
		note(dump->dumper, "A thread that made calls while it was read has no locals.");
	}
	walker_free(later);
}

static uint64_t read_lock_owner(const struct process_dump *dump, pid_t tid)
{
	const struct walk *walk = dump->dumper->walk;
	struct blocking_call call;

	return walk->stack.frame_cnt && proc_read_blocking_call(tid, &call) == THREAD_IS_BLOCKED
		       ? py_awaited_lock_owner(dump->interpreter, walk->frame_addrs[0],
					       call.args[0])
		       : 0;
}

static void read_thread(struct process_dump *dump, pid_t tid)
{
	struct snapshot_thread thread = { .tid = tid };
	struct walk *walk = dump->dumper->walk;
	struct proc_status status;
	enum time_kind kind;
	uint64_t owner_ident = 0;

	if (!proc_read_status(tid, &status) || status.state == 'Z')
		return;

	const struct py_thread_ident *known = table_find(&dump->idents, &status.innermost_id);
	char *name = known ? py_thread_directory_name(&dump->names, known->ident) : NULL;

	if (known) {
		kind = read_steadily(dump, known->ident, &thread);
		if (kind == TIME_LOCK)
			owner_ident = read_lock_owner(dump, tid);
		if (dump->dumper->snapshot->parts.has_locals)
			read_locals(dump, known->ident, &thread);
		vec_push(&dump->python_threads,
			 (struct python_thread){ tid, walk->thread.state_addr });
	} else {
		walker_make_empty_stack(walk,
					dump->idents_are_whole ? STACK_COMPLETE : STACK_READ_FAULT);
		kind = read_kind(dump, tid);
		thread.stack_is_steady = true;
	}
	catalog_name_walked_functions(&dump->catalog, walk);
	catalog_add_stack(&dump->catalog, &walk->stack);
	if (!name)
		name = py_thread_default_name(tid == dump->interpreter->pid, status.name);
	thread.name = profile_intern(dump->dumper->snapshot->profile, name);
	free(name);
	vec_push(&dump->threads, (struct read_thread){ thread, walk->stack.stack_id, kind,
						       known ? known->ident : 0, owner_ident });
}

static void name_lock_owner(const struct process_dump *dump, struct read_thread *waiter)
{
	/* One that has just got its lock is the owner itself. */
	if (!waiter->lock_owner_ident || waiter->lock_owner_ident == waiter->ident)
		return;
	waiter->thread.awaits_owned_lock = true;
	vec_for_each(other, &dump->threads) {
		if (other->ident == waiter->lock_owner_ident)
			waiter->thread.lock_owner_tid = other->thread.tid;
	}
}

static void export_stacks(struct process_dump *dump, struct snapshot_process *process)
{
	struct profile *profile = dump->dumper->snapshot->profile;
	struct exported_stack stack;
	struct catalog_export *export = catalog_export_new(&dump->catalog, &dump->roots, profile);

	vec_for_each(read, &dump->threads) {
		struct snapshot_thread *thread = &read->thread;

		catalog_export_stack(export, read->stack_id, &stack);
		name_lock_owner(dump, read);
		/* Locals go by their frames' places, which a frame with no name would shift. */
		if (stack.loss && !strcmp(stack.loss, LOST_NAMES))
			thread->locals.count = 0;
		thread->node = stack.node;
		thread->state = state_of(read->kind, stack.wait_purpose);
		vec_push(&process->threads, *thread);
		/* One look can't rule out that another thread's finalizer gave the GIL away. */
		if (thread->state == STATE_GC)
			profile_add_remark(profile, &profile->estimated, state_names[STATE_GC].key);
	}
	catalog_export_free(export);
}

static void read_process(void *context, struct interpreter *interpreter)
{
	struct dumper *dumper = context;
	struct process_dump dump = { dumper, interpreter };
	struct profile *profile = dumper->snapshot->profile;
	char *command = proc_command_line(interpreter->pid);
	struct pid_list threads = { 0 };
	struct snapshot_process process = {
		.pid = interpreter->pid,
		.command = profile_intern(profile, command ? command : ""),
		.python = profile_intern(profile, interpreter->binary.version),
		.gil_is_enabled = interpreter_gil_is_enabled(interpreter),
	};

	catalog_init(&dump.catalog);
	/* Threads first: one that is listed and runs Python is then in the interpreter's lists. */
	proc_list_threads(interpreter->pid, &threads);
	read_idents(&dump);
	py_thread_directory_read(interpreter, &dump.names);
	find_stuck_collector(&dump);
	vec_for_each(tid, &threads.pids)
		read_thread(&dump, *tid);
	import_roots_init(&dump.roots);
	import_roots_learn(&dump.roots, interpreter);
	export_stacks(&dump, &process);
	if (dumper->snapshot->parts.has_tasks)
		dump_tasks(&(struct task_request){ interpreter, &dump.python_threads, &dump.roots,
						   dumper->walk, dumper->previous },
			   profile, &process);
	if (dumper->snapshot->parts.has_greenlets)
		dump_greenlets(interpreter, dumper->walk, &dump.roots, profile, &process);
	if (interpreter_jit_is_on(interpreter))
		note(dumper, JIT_LINES_NOTE);
	vec_push(&dumper->snapshot->processes, process);

	py_thread_directory_free(&dump.names);
	table_clear(&dump.states);
	table_clear(&dump.idents);
	catalog_free(&dump.catalog);
	import_roots_free(&dump.roots);
	free(dump.python_threads.items);
	free(dump.threads.items);
	free(threads.pids.items);
	free(command);
}

static void note_refusal(void *context, const struct failure *reason)
{
	char *text = alloc_format("Left out: %s", reason->text);

	note(context, text);
	free(text);
}

bool dump_take(const struct pid_list *pids, const struct scope *scope, struct snapshot_parts parts,
	       struct snapshot *out, struct failure *failure)
{
	struct dumper dumper = { out, walker_new(), alloc_zeroed(1, sizeof(struct stack_record)) };

	*out = (struct snapshot){ .profile = profile_new(), .parts = parts };

	bool taken = targets_visit_python(
		pids, scope, &(struct family_visitor){ read_process, note_refusal, &dumper },
		failure);

	walker_free(dumper.walk);
	free(dumper.previous);
	return taken;
}
