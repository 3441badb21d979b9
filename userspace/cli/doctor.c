#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/sudo_offer.h"
#include "cpython/function_probes.h"
#include "cpython/remote_script.h"
#include "dump/dump.h"
#include "kernel/features.h"
#include "processes/process_tree.h"
#include "recorder/recorder.h"
#include "injection/hook_safety.h"
#include "util/duration.h"
#include "util/text.h"

#include <stdarg.h>
#include <sys/utsname.h>

#define FIRST_MINOR_WITH_QUALNAME 11
#define TRIAL_RECORDING_NS (200 * NS_PER_MS)

enum finding {
	FOUND_OK,
	FOUND_LIMITED,
	FOUND_MISSING,
	FOUND_UNTRIED
};

/* Returns whether pitviper can work with that. */
__attribute__((format(printf, 3, 4))) static bool show(enum finding finding, const char *feature,
						       const char *format, ...)
{
	static const char *const words[] = { "ok", "limited", "MISSING", "not tried" };
	char detail[sizeof(struct failure)];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	printf("  %-9s  %-19s ", words[finding], feature);
	text_print(stdout, detail);
	putchar('\n');
	return finding <= FOUND_LIMITED;
}

static bool examine_kernel(void)
{
	static const struct {
		const char *name;
		const char *use;
		enum finding without;
	} features[KERNEL_FEATURE_CNT] = {
		[FEATURE_BTF] = { "BTF", "fits the programs to this kernel", FOUND_MISSING },
		[FEATURE_BPF_PROGRAMS] = { "BPF programs", "walk stacks and count", FOUND_MISSING },
		[FEATURE_PERF_EVENTS] = { "perf events", "sample threads on a CPU", FOUND_MISSING },
		[FEATURE_SCHEDULER_EVENTS] = { "scheduler events",
					       "measure waits and follow children", FOUND_MISSING },
		[FEATURE_TASK_ITERATOR] = { "task iterator", "finds a process's threads",
					    FOUND_MISSING },
		[FEATURE_RUN_DELAY] = { "run-queue delay", "told apart from waiting",
					FOUND_LIMITED },
		[FEATURE_UPROBES] = { "USDT probes", "measure GC, where the interpreter has them",
				      FOUND_LIMITED },
		[FEATURE_EPOLL_HOOKS] = { "epoll hooks", "watch event loops for stalls",
					  FOUND_LIMITED },
	};
	struct feature_trial trials[KERNEL_FEATURE_CNT];
	struct utsname system = { 0 };
	struct failure failure;
	bool usable = true;

	uname(&system);
	printf("Linux %s on %s\n", system.release, system.machine);
	features_try(trials);
	for (int i = 0; i < KERNEL_FEATURE_CNT; i++) {
		if (trials[i].works)
			show(FOUND_OK, features[i].name, "%s", features[i].use);
		else if (trials[i].was_tried)
			usable &= show(features[i].without, features[i].name, "%s",
				       trials[i].failure.text);
		else
			usable &= show(FOUND_UNTRIED, features[i].name,
				       "needs what is missing above");
	}
	if (!proc_check_mount(&failure))
		return show(FOUND_MISSING, "/proc", "%s", failure.text);
	if (proc_is_in_user_namespace())
		show(FOUND_LIMITED, "ptrace rights",
		     "at most the processes in this user namespace can be read. Run pitviper on "
		     "the "
		     "host with sudo.");
	else if (process_memory_can_read_others())
		show(FOUND_OK, "ptrace rights", "read any user's processes");
	else
		show(FOUND_LIMITED, "ptrace rights",
		     "at most your own processes can be read. Run pitviper with sudo, or give it "
		     "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
	return usable;
}

static bool can_bear_hook(const struct interpreter *interpreter, struct failure *obstacle)
{
	struct hook_safety *safety = hook_safety_new(obstacle);
	bool can_bear = safety && hook_safety_check_entry(safety, interpreter, obstacle);

	hook_safety_free(safety);
	return can_bear;
}

/* Only looks: a trial would leave the hook's library in the process. */
static void examine_tracing(const struct interpreter *interpreter)
{
	struct failure obstacle;
	enum script_route route = remote_script_route(interpreter, &obstacle);

	if (route != ROUTE_NONE && can_bear_hook(interpreter, &obstacle))
		show(FOUND_OK, "trace", "can take the hook, %s",
		     route == ROUTE_PEP_768 ? "by PEP 768" : "through the pitviper module");
	else if (function_probes_check(interpreter, &(struct failure){ 0 }))
		show(FOUND_LIMITED, "trace", "%s " FUNCTION_PROBES_OFFER, obstacle.text);
	else
		show(FOUND_LIMITED, "trace", "%s", obstacle.text);
}

static void examine_interpreter(void *context, struct interpreter *interpreter)
{
	const struct py_binary *binary = &interpreter->binary;
	const struct py_release_layout *layout = binary->layout;

	show(FOUND_OK, "interpreter", "CPython %s in process %d, from %s", binary->version,
	     interpreter->pid, interpreter->binary_path);
	if (layout->minor < FIRST_MINOR_WITH_QUALNAME)
		show(FOUND_LIMITED, "function names",
		     "have no class. CPython 3.11 and later store it.");
	if (!binary->has_gc_probes)
		show(FOUND_LIMITED, "GC probes",
		     "none can be attached, so GC is estimated and has no pause counts. A build "
		     "with --with-dtrace has them, as Debian's does.");
	if (layout->walker.gc_middle_count == PY_ABSENT && !binary->has_gc_probes)
		show(FOUND_LIMITED, "GC generations",
		     "can't be told apart in this build's memory. The GC probes would tell.");
	if (interpreter_jit_is_on(interpreter))
		show(FOUND_LIMITED, "line numbers", "%s PYTHON_JIT=0 turns it off.",
		     JIT_LINES_NOTE);
	examine_tracing(interpreter);
}

static void show_refusal(void *context, const struct failure *reason)
{
	*(bool *)context = true;
	show(FOUND_MISSING, "interpreter", "%s", reason->text);
}

static bool is_whole(const struct profile *profile, uint32_t node)
{
	for (; node != ROOT_NODE; node = profile_node(profile, node)->key.parent) {
		const struct function *function =
			profile_function(profile, profile_node_function(profile, node));

		if (!strcmp(profile_string(profile, function->key.name), FRAME_NAME_UNKNOWN))
			return false;
	}
	return true;
}

static bool try_dump(pid_t pid)
{
	struct snapshot snapshot;
	struct failure failure;
	size_t thread_cnt = 0, whole_cnt = 0;
	bool taken = dump_take(&(struct pid_list){ { &pid, 1, 1 } }, NULL,
			       (struct snapshot_parts){ 0 }, &snapshot, &failure);

	vec_for_each(process, &snapshot.processes) {
		thread_cnt += process->threads.count;
		vec_for_each(thread, &process->threads)
			whole_cnt += is_whole(snapshot.profile, thread->node);
	}
	snapshot_free(&snapshot);
	if (!taken)
		return show(FOUND_MISSING, "dump", "%s", failure.text);
	return show(whole_cnt == thread_cnt ? FOUND_OK : FOUND_LIMITED, "dump",
		    "read the stacks of %zu of %zu %s", whole_cnt, thread_cnt,
		    text_plural(thread_cnt, "thread", "threads"));
}

static bool try_recording(pid_t pid)
{
	struct recorder_options options = RECORDER_DEFAULT_OPTIONS;
	struct failure failure;
	struct recorder *recorder = recorder_new(&options, &failure);

	if (!recorder || !recorder_attach(recorder, pid, &failure)) {
		recorder_free(recorder);
		return show(FOUND_MISSING, "record", "%s", failure.text);
	}
	recorder_run(recorder, monotonic_ns() + TRIAL_RECORDING_NS, -1);

	struct profile *profile = recorder_close_window(recorder);
	bool measures_gc = false;

	recorder_free(recorder);
	table_for_each(const struct process, process, &profile->processes)
		measures_gc |= process->gc_source == GC_SOURCE_PROBES;
	show(FOUND_OK, "record", "followed %u %s for %s, with GC %s", profile->threads.count,
	     text_plural(profile->threads.count, "thread", "threads"),
	     duration_format(profile->duration_ns).text, measures_gc ? "measured" : "estimated");
	profile_free(profile);
	return true;
}

static bool examine_process(pid_t pid, bool kernel_is_usable)
{
	bool explained = false;
	struct family_visitor visitor = { examine_interpreter, show_refusal, &explained };
	struct py_binary_cache binaries;
	struct failure failure;

	printf("\nProcess %d\n", pid);
	py_binary_cache_init(&binaries);

	bool found = proc_check_process(pid, &failure) &&
		     family_visit_python(pid, &binaries, &visitor, &failure);

	py_binary_cache_free(&binaries);
	if (!found && !explained)
		show(FOUND_MISSING, "interpreter", "%s", failure.text);
	if (!found || !try_dump(pid))
		return false;
	return kernel_is_usable ? try_recording(pid)
				: show(FOUND_UNTRIED, "record", "needs what is missing above");
}

int command_doctor(int argc, char **argv)
{
	uint32_t pid = 0;
	const struct option_spec options[] = {
		{ 'p', "pid", "PID", "also try this process", read_number, &pid, 1, INT32_MAX },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper doctor [-p PID]\n\n"
			 "Tries what pitviper needs of this kernel, these privileges and that "
			 "process's\n"
			 "interpreter, and says how to fix what is missing. Exits with 1 if record "
			 "can't work.\n",
		.examples = "  sudo pitviper doctor\n  sudo pitviper doctor -p 1234\n",
		.options = options,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (status != OPTIONS_READ)
		return status;
	if (words.count) {
		failure_set(&failure, "name a process with -p: pitviper doctor -p PID.");
		return say_wrong_usage(argv[0], &failure);
	}

	pid_t target = (pid_t)pid;

	sudo_offer_if_needed((struct privilege_needs){
		.samples = true, .pids = &(struct pid_list){ { &target, !!pid, 1 } } });

	bool usable = examine_kernel();
	bool process_is_usable = !pid || examine_process(target, usable);

	printf("\npitviper record %s.\n", !usable ? "won't work here"
					  : process_is_usable
						  ? "will work here"
						  : "will work here, but not on that process");
	return finish_stdout(usable && process_is_usable ? STATUS_DONE : STATUS_FAILED);
}
