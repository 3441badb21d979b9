#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/signals.h"
#include "cli/sudo_offer.h"
#include "formats/census_report.h"
#include "heap/heap.h"
#include "util/duration.h"
#include "util/say.h"

#include <unistd.h>

#define DEFAULT_TOP_CNT 20
#define TOP_NOT_GIVEN UINT32_MAX

struct heap_request {
	struct pid_list pids;
	struct scope_request scope;
	struct heap_options options;
	uint64_t duration_ns;
	uint32_t top_cnt;
	bool as_json;
};

static bool wait_for_second_look(uint64_t until_ns, struct failure *failure)
{
	sigset_t original_mask;
	struct pollfd signals = { signals_catch(NULL, &original_mask, failure), POLLIN };
	struct signalfd_siginfo caught;

	if (signals.fd < 0)
		return false;
	say("Looking again in %s, or at Ctrl-C.",
	    duration_format(until_ns - min_u64(monotonic_ns(), until_ns)).text);
	while (monotonic_ns() < until_ns &&
	       !(read(signals.fd, &caught, sizeof(caught)) > 0 && signals_asks_to_stop(&caught)))
		wait_until(&signals, 1, until_ns);
	close(signals.fd);
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
	return true;
}

static bool look_again(const struct heap_request *request, const struct scope *scope,
		       struct census *census, struct failure *failure)
{
	size_t earlier_cnt = census->processes.count;
	struct pid_list living = { 0 };
	struct failure reason;

	if (!wait_for_second_look(census->processes.items->taken_ns + request->duration_ns,
				  failure))
		return false;
	vec_for_each(pid, &request->pids.pids) {
		if (proc_check_process(*pid, &reason))
			vec_push(&living.pids, *pid);
	}
	/* What the first look found is worth having, even if nothing is left for the second. */
	if (living.pids.count || !request->pids.pids.count)
		heap_take_census(&living, scope, &request->options, census, &reason);
	census_compare_looks(census, earlier_cnt);
	free(living.pids.items);
	return true;
}

static bool check_holders(const struct census *census, const char *type_name,
			  struct failure *failure)
{
	vec_for_each(process, &census->processes) {
		if (process->holders.count)
			return true;
	}
	return !type_name || fail(failure,
				  "no live object has the type '%s'. Without --holders, and with "
				  "--top 0, heap lists every type.",
				  type_name);
}

static int take_census(const struct heap_request *request)
{
	struct census_layout layout = { request->top_cnt, request->options.holders_of };
	struct scope scope = { 0 };
	struct census census;
	struct failure failure;

	sudo_offer_if_needed(
		(struct privilege_needs){ .pids = &request->pids, .scope = &request->scope });
	if (layout.top_cnt == TOP_NOT_GIVEN)
		layout.top_cnt = request->as_json ? 0 : DEFAULT_TOP_CNT;
	census_init(&census);

	bool taken =
		(request->pids.pids.count || scope_open(&request->scope, &scope, &failure)) &&
		heap_take_census(&request->pids, &scope, &request->options, &census, &failure) &&
		(!request->duration_ns || look_again(request, &scope, &census, &failure)) &&
		check_holders(&census, layout.holders_of, &failure);

	scope_close(&scope);
	if (taken && request->as_json)
		census_write_json(stdout, &census, layout);
	else if (taken)
		census_write_text(stdout, &census, layout);
	census_free(&census);
	return taken ? finish_stdout(STATUS_DONE) : say_failure(&failure);
}

int command_heap(int argc, char **argv)
{
	struct heap_request request = { .options.most_read_bytes = HEAP_DEFAULT_MOST_READ_BYTES,
					.top_cnt = TOP_NOT_GIVEN };
	const struct option_spec options[] = {
		{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids,
		  &request.pids },
		SCOPE_REQUEST_OPTIONS(&request.scope),
		{ 'd', "duration", "TIME", "look twice, this far apart, and sort by growth",
		  read_duration, &request.duration_ns },
		{ 0, "holders", "TYPE", "show which variables keep that type's objects alive",
		  read_text, &request.options.holders_of },
		{ 0, "top", "N", "rows for each process; 0 for all (default 20, or all in JSON)",
		  read_number, &request.top_cnt, 0, INT32_MAX },
		{ 0, "max-read", "SIZE", "sample small objects if they take more (default 2G)",
		  read_size, &request.options.most_read_bytes },
		{ 0, "json", NULL, "print JSON", read_flag, &request.as_json },
		{ 0 },
	};
	const struct command_spec command = {
		.usage =
			"Usage: pitviper heap [OPTIONS] -p PID[,PID] | --cgroup PATH | "
			"--container ID | --all\n\n"
			"Counts live objects and their bytes by type, without pausing or changing\n"
			"the process. It needs ptrace rights, and no BPF.\n",
		.examples = "  sudo pitviper heap -p 1234\n"
			    "  sudo pitviper heap -p 1234 -d 60s\n"
			    "  sudo pitviper heap -p 1234 --holders Session\n",
		.options = options,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (status == OPTIONS_READ &&
	    (words.count || !!request.pids.pids.count + scope_request_cnt(&request.scope) != 1)) {
		failure_set(&failure, "name a running process: pitviper heap -p PID. Or give one "
				      "of --cgroup, --container and --all.");
		status = say_wrong_usage(argv[0], &failure);
	}
	if (status == OPTIONS_READ)
		status = take_census(&request);
	free(request.pids.pids.items);
	return status;
}
