/*
 * Gets the hook into a process that is already running: checks that the process can bear it, and
 * leaves a request that its main thread takes when it next runs Python code.
 *
 * Only the main thread is asked, since another's state can be freed while pitviper writes to it.
 * Where the pitviper module is loaded, a signal makes that thread look. BPF sends it at a harmless
 * moment: see trace/signal.bpf.h. A sleeping thread has no such moment, so the recorder sends the
 * signal itself, but only into a call that will resume.
 */
#include "injection/injector.h"

#include "kernel/tracing.h"
#include "symbols/usdt_notes.h"
#include "target/modules.h"
#include "injection/blocked_call.h"
#include "util/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

/* A new process may yet load the hook by itself, and can't run a script until it has started. */
#define NEWCOMER_AGE_NS (200 * NS_PER_MS)
#define SLEEPER_CHECK_INTERVAL_NS (10 * NS_PER_MS)

struct injector {
	struct recording_env *env;
	struct process_table *table;
	struct hook_safety *safety;
	uint64_t session_id;
	unsigned hook_options;
	VEC(struct hook_folder *) folders;
};

struct injector *injector_new(struct process_table *table, uint64_t session_id,
			      unsigned hook_options, struct failure *failure)
{
	struct injector injector = { table->env, table, hook_safety_new(failure), session_id,
				     hook_options };

	return injector.safety ? alloc_copy(&injector, sizeof(injector)) : NULL;
}

void injector_free(struct injector *injector)
{
	if (!injector)
		return;
	hook_safety_free(injector->safety);
	vec_for_each(folder, &injector->folders)
		hook_folder_free(*folder, false);
	free(injector->folders.items);
	free(injector);
}

struct hook_safety *injector_safety(const struct injector *injector)
{
	return injector->safety;
}

/* The marks of requests and allocations are the same for everyone, so any number of recorders can
 * hear them. */
static bool is_exclusive(const struct injector *injector)
{
	return !(injector->hook_options & (HOOK_MARKS_REQUESTS | HOOK_SAMPLES_MEMORY));
}

static bool is_in_use(const struct interpreter *interpreter, const struct module *module, int fd)
{
	struct elf_image *image = elf_image_from_file(fd);
	uint16_t tracer_cnt = 0;
	struct usdt_note note;

	if (image && usdt_find(image, "pitviper", "signal", &note))
		memory_read(&interpreter->memory.reader, &tracer_cnt, sizeof(tracer_cnt),
			    module->start_addr + note.semaphore_addr - image->start_addr);
	elf_image_close(image);
	return tracer_cnt;
}

static bool explain_rival(pid_t pid, struct failure *failure)
{
	return fail(failure,
		    "another 'pitviper trace' is attached to process %d or to one that it shares "
		    "its hook with, or --requests or --memory is about to enter it. Wait until "
		    "that one ends.",
		    pid);
}

/*
 * Until a process has taken the hook, nothing in it shows that it has a tracer, and a second one's
 * request would replace the first's. The lock ends with the descriptor, however pitviper ends.
 */
static bool claim(const struct interpreter *interpreter, struct failure *failure)
{
	return !flock(interpreter->memory.fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK ||
	       explain_rival(interpreter->pid, failure);
}

/* The script uses the library that an earlier tracer left in a process, if there is one. */
static bool attach_loaded_hooks(struct injector *injector, const struct interpreter *interpreter,
				struct failure *failure)
{
	struct module_list list = { 0 };
	bool attached = modules_read(interpreter->memory.pid, &list, failure);

	vec_for_each(module, &list.modules) {
		int fd = attached && text_starts_with(text_base_name(module->path),
						      HOOK_LIBRARY_PREFIX)
				 ? module_open(interpreter->memory.pid, module)
				 : -1;

		if (fd < 0)
			continue;
		if (is_exclusive(injector) && !probe_has_hook(injector->env->probe, fd) &&
		    is_in_use(interpreter, module, fd))
			attached = explain_rival(interpreter->pid, failure);
		else
			attached = probe_attach_hook(injector->env->probe, fd, failure);
		close(fd);
	}
	modules_free(&list);
	return attached;
}

bool injector_attach_folder(struct injector *injector, const struct hook_folder *folder,
			    struct failure *failure)
{
	return hook_folder_write_script(folder, injector->session_id, injector->hook_options,
					failure) &&
	       probe_attach_hook(injector->env->probe, folder->library_fd, failure);
}

static const struct hook_folder *find_folder(struct injector *injector, pid_t pid,
					     struct failure *failure)
{
	vec_for_each(folder, &injector->folders) {
		if (hook_folder_is_seen_by(*folder, pid))
			return *folder;
	}

	struct hook_folder *folder = hook_folder_new(pid, failure);

	if (!folder)
		return NULL;
	if (injector_attach_folder(injector, folder, failure))
		return vec_push(&injector->folders, folder);
	hook_folder_free(folder, false);
	return NULL;
}

static struct thread_slot *main_thread_of(const struct injector *injector,
					  const struct followed_process *process)
{
	for_each_live_thread(thread, injector->table) {
		if (thread->process == process && thread->slot->tid == (uint32_t)process->pid)
			return thread->slot;
	}
	return NULL;
}

static bool explain_no_rights(const struct followed_process *process,
			      const struct injection *injection, struct failure *failure)
{
	return fail(failure,
		    "can't write to the memory of process %d, or signal it, to ask it to load the "
		    "hook. Run pitviper with sudo, or give it CAP_DAC_OVERRIDE%s, or use a plain "
		    "'pitviper record'.",
		    process->pid, injection->route == ROUTE_PEP_768 ? "" : " and CAP_KILL");
}

static bool send_request(struct injector *injector, struct followed_process *process,
			 struct injection *injection, enum script_route route,
			 struct failure *failure)
{
	const struct interpreter *interpreter = process->interpreter;
	const struct hook_folder *folder =
		claim(interpreter, failure) && attach_loaded_hooks(injector, interpreter, failure)
			? find_folder(injector, interpreter->memory.pid, failure)
			: NULL;
	struct thread_slot *main_thread = main_thread_of(injector, process);

	injection->uses_signal = remote_script_hears_signal(interpreter);
	if (!folder || (injection->uses_signal &&
			!probe_watch_call_exits(injector->env->probe, true, failure)))
		return false;
	injection->route = route;
	injection->folder = folder;
	hook_folder_mark_awaited(folder, process->pid, true);
	injection->is_open = remote_script_request(interpreter, route, folder->script_path);
	if (injection->is_open && injection->uses_signal && main_thread)
		__atomic_store_n(&main_thread->wants_signal,
				 route == ROUTE_PEP_768 ? SIGNAL_WANTED_IF_ASLEEP : SIGNAL_WANTED,
				 __ATOMIC_SEQ_CST);
	return injection->is_open || explain_no_rights(process, injection, failure);
}

static bool invite(struct injector *injector, struct followed_process *process,
		   struct injection *injection, bool is_newcomer, struct failure *failure)
{
	enum script_route route = remote_script_route(process->interpreter, failure);

	injection->is_frozen = py_program_is_frozen(process->interpreter);
	/* A newcomer may still import pitviper. */
	if (route == ROUTE_NONE)
		return is_newcomer;
	return send_request(injector, process, injection, route, failure);
}

static bool waits_for_input(const struct blocking_call *call)
{
	enum time_kind kind = arch_classify_call(call);

	return kind != TIME_LOCK && kind != TIME_SLEEP && kind != TIME_OTHER;
}

static bool wake_if_harmless(struct injector *injector, struct followed_process *process,
			     struct injection *injection, struct thread_slot *main_thread,
			     struct failure *failure)
{
	struct thread_inspection thread =
		hook_safety_inspect_thread(injector->safety, process->pid);

	if (!thread.is_asleep || thread.call.number < 0)
		return true;
	injection->has_judged_call = true;
	/* One that waits for input wakes when there is work, and may be reading its wake-up pipe.
	 */
	if (injection->route == ROUTE_PEP_768 && waits_for_input(&thread.call))
		return true;
	/* BPF clears the wish as a call returns. So if it is still set, this is the same call. */
	if (!blocked_call_resumes(process->interpreter, process->slot, &thread) ||
	    !__atomic_exchange_n(&main_thread->wants_signal, SIGNAL_UNWANTED, __ATOMIC_SEQ_CST) ||
	    !tgkill(process->pid, process->pid, MAILBOX_SIGNAL))
		return true;
	return injection->route == ROUTE_PEP_768 || explain_no_rights(process, injection, failure);
}

enum injection_state injection_pursue(struct injector *injector, struct followed_process *process,
				      struct injection *injection, bool is_newcomer,
				      struct failure *failure)
{
	uint64_t now_ns = monotonic_ns();
	bool goes_on = true;

	if (!injection->due_ns)
		injection->due_ns = now_ns + (is_newcomer ? NEWCOMER_AGE_NS : 0);
	/* The check is repeated while the request waits, since filters and limits can change. */
	if (now_ns >= injection->due_ns) {
		injection->due_ns = now_ns + TICK_NS / 2;
		goes_on =
			hook_safety_check_entry(injector->safety, process->interpreter, failure) &&
			(injection->is_open ||
			 invite(injector, process, injection, is_newcomer, failure));
	}
	env_look_again_at(injector->env, injection->due_ns);

	struct thread_slot *main_thread =
		goes_on && injection->uses_signal ? main_thread_of(injector, process) : NULL;
	bool awaits_signal = main_thread && read_once(main_thread->wants_signal);

	if (awaits_signal && !injection->has_judged_call) {
		goes_on = wake_if_harmless(injector, process, injection, main_thread, failure);
		env_look_again_at(injector->env, now_ns + SLEEPER_CHECK_INTERVAL_NS);
	}
	if (goes_on)
		return awaits_signal ? INJECTION_AWAITS_SIGNAL : INJECTION_GOES_ON;
	injection_withdraw(injector, process, injection);
	flock(process->interpreter->memory.fd, LOCK_UN);
	return INJECTION_REFUSED;
}

/* A request that outlived its script would print an error in the target. */
void injection_withdraw(const struct injector *injector, struct followed_process *process,
			struct injection *injection)
{
	const struct interpreter *interpreter = process_interpreter(process);

	if (!injection->is_open || !interpreter)
		return;

	struct thread_slot *main_thread = main_thread_of(injector, process);

	if (main_thread)
		write_once(main_thread->wants_signal, SIGNAL_UNWANTED);
	injection->is_open = false;
	remote_script_request(interpreter, injection->route, NULL);
	hook_folder_mark_awaited(injection->folder, process->pid, false);
	if (!is_exclusive(injector))
		flock(interpreter->memory.fd, LOCK_UN);
}
