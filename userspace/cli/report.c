#include "cli/commands.h"

#include "analysis/application.h"
#include "analysis/fold.h"
#include "analysis/reshape.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/page.h"
#include "cli/report_over_time.h"
#include "formats/report.h"
#include "formats/rules.h"
#include "profile/requests.h"

#define FUNCTION_KEYS "name, calls, total, self, average, longest or cpu"
#define THREAD_KEYS "name, id, function, total, cpu or scheduled"

struct request {
	struct input_request input;
	uint32_t row_limit;
	struct order order;
	bool by_thread;
	bool by_time;
	bool wants_incidents;
	const char *by; /* for any other --by, or NULL */
	const char *patterns[DIRECTION_CNT];
	bool by_line;
	bool wants_waits;
	uint32_t slowest_cnt;
	bool wants_buckets;
	const char *rules_path;
	bucket_rules rules;
	bool wants_tree;
	bool shows_all;
	bool as_json;
	bool opens_page;
};

static bool read_grouping(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct request *request = spec->out;

	request->by_thread = !strcmp(text, "thread");
	request->by_time = !strcmp(text, "time");
	request->by = request->by_thread || request->by_time ? NULL : text;
	request->input.grouping = strcmp(text, GROUPS_BY_PROCESS) ? request->by : NULL;
	return *text || fail(failure, "thread, process, endpoint, time or a label");
}

static bool read_order_key(const struct option_spec *spec, const char *text,
			   struct failure *failure)
{
	for (int key = ORDER_DEFAULT + 1; key < ORDER_KEY_CNT; key++) {
		if (!strcmp(text, order_key_names[key])) {
			*(enum order_key *)spec->out = key;
			return true;
		}
	}
	return fail(failure, FUNCTION_KEYS " (with --by thread: " THREAD_KEYS ")");
}

static bool is_over_time(const struct request *request)
{
	return request->by_time || request->wants_incidents;
}

static bool asks_for_other_tables(const struct request *request)
{
	return request->by || request->by_thread || request->order.key ||
	       request->order.is_reversed || request->patterns[DIRECTION_CALLERS] ||
	       request->patterns[DIRECTION_CHILDREN] || request->by_line || request->wants_waits ||
	       request->slowest_cnt || request->wants_buckets || request->rules_path ||
	       request->wants_tree;
}

static bool check_request(const struct request *request, struct failure *failure)
{
	enum order_key key = request->order.key;

	if (request->opens_page &&
	    (asks_for_other_tables(request) || is_over_time(request) || request->as_json ||
	     request->shows_all || request->row_limit != ROWS_NOT_GIVEN))
		return fail(failure, "--open takes only filters and --app. Tables and their orders "
				     "are chosen on the page.");
	if (is_over_time(request) && (asks_for_other_tables(request) || request->input.packages))
		return fail(failure,
			    "--by time and --incidents go with no other table or order. Find the "
			    "time with them, and then report it with --from and --to.");
	if (request->by_thread &&
	    (request->patterns[DIRECTION_CALLERS] || request->patterns[DIRECTION_CHILDREN]))
		return fail(failure,
			    "--by thread lists no functions, so it can't go with --callers "
			    "or --children. Choose a thread with --thread.");
	if (request->by &&
	    (request->patterns[DIRECTION_CALLERS] || request->patterns[DIRECTION_CHILDREN]))
		return fail(failure,
			    "--by %s lists no functions, so it can't go with --callers or "
			    "--children. Choose processes with --where.",
			    request->by);
	if (request->by && !groups_suit_order(request->by, key))
		return fail(failure,
			    "--by %s can't sort by %s. It sorts by name, total or cpu, and "
			    "processes also by id.",
			    request->by, order_key_names[key]);
	if (request->input.shows_memory && (request->wants_waits || request->slowest_cnt))
		return fail(failure, "--waits and --slowest are about time. Leave out --memory.");
	if (request->shows_all && !request->wants_tree)
		return fail(
			failure,
			"--show-all is for --tree. For all the rows of the tables, give --top 0.");
	if (request->by_thread && !order_suits_threads(key))
		return fail(failure, "--sort %s is for functions. Threads sort by " THREAD_KEYS ".",
			    order_key_names[key]);
	if (!request->by_thread && !request->by && !order_suits_functions(key))
		return fail(failure,
			    "--sort %s is for --by thread. Functions sort by " FUNCTION_KEYS ".",
			    order_key_names[key]);
	return true;
}

/* These orders need a trace only where they are for functions. */
static bool sorts_waits(const struct request *request)
{
	return request->wants_waits && !request->by_thread && order_needs_trace(request->order.key);
}

static bool check_order(enum order_key key, const struct profile *profile, struct failure *failure)
{
	if (profile->coverage.is_cut && (order_needs_trace(key) || key == ORDER_SCHEDULED))
		return fail(failure,
			    "can't sort by %s: a timeline has only times. Sort by total, or leave "
			    "out --from and --to.",
			    order_key_names[key]);
	return profile->kind == PROFILE_TRACED || !order_needs_trace(key) ||
	       fail(failure,
		    "can't sort by %s: this capture is sampled, so it has no %s. Sort by total, "
		    "or make a capture with 'pitviper trace'.",
		    order_key_names[key], key == ORDER_FUNCTION ? "last functions" : "call counts");
}

static bool check_lines(const struct request *request, const struct profile *profile,
			struct failure *failure)
{
	return !request->by_line || profile->kind != PROFILE_TRACED ||
	       fail(failure, "a trace has functions and no lines. For --lines, make a capture with "
			     "'pitviper record'.");
}

static bool check_slowest(const struct request *request, const struct profile *profile,
			  struct failure *failure)
{
	if (!request->slowest_cnt || profile->has_requests)
		return true;
	if (profile->coverage.is_cut)
		return fail(failure, "--slowest can't go with a range that is cut from a timeline, "
				     "which has no requests. Leave out --from and --to.");
	return fail(failure,
		    "--slowest needs the start and the end of each request, and this "
		    "capture has none. Make one with 'pitviper %s --requests'.",
		    profile_is_from_agent(profile) ? "agent" : "record");
}

static bool sum_buckets(struct request *request, const struct profile *profile, bucket_list *out,
			struct failure *failure)
{
	if (!request->wants_buckets && !request->rules_path)
		return true;
	*out = buckets_sum(profile, &request->input.view, &request->rules);
	vec_for_each(rule, &request->rules) {
		if (!regex_check_searches(rule->regex, failure))
			return false;
		if (!rule->has_decided)
			say("warning: %s, line %u: the rule for %s gets no time. It matches no "
			    "frame, or other rules win.",
			    request->rules_path, rule->line, rule->name);
	}
	return true;
}

/* Returns the profile that the tree is of, if that is a copy: the tables must not be folded. */
static struct profile *grow_tree(const struct request *request, struct report *report)
{
	const struct profile *profile = report->summary->profile;
	struct profile *copy = NULL;

	if (request->wants_tree && !request->shows_all) {
		profile = copy = profile_new();
		profile_merge(copy, report->summary->profile);
		fold(copy, &request->input.view, request->input.packages);
		report->is_folded = true;
	}
	if (request->wants_tree)
		report->tree = function_tree_new(profile, &request->input.view);
	return copy;
}

static bool write_report(struct request *request, struct profile *profile, struct failure *failure)
{
	bucket_list buckets = { 0 };
	uint8_t *owners = application_find_owners(profile, request->input.packages);
	bool has_own_functions = memchr(owners, OWNER_APPLICATION, profile->functions.count);
	bool found = sum_buckets(request, profile, &buckets, failure);
	struct own_code own_code = own_code_sum(profile, &request->input.view, owners);
	line_bytes_list own_lines = { 0 };
	task_rows tasks = { 0 };
	wait_rows waits = { 0 };

	if (profile->counts_bytes)
		own_lines = memory_view_sum_lines(profile, &request->input.view, owners);
	if (request->wants_waits)
		waits = waits_sum(profile, &request->input.view, owners, request->order);
	if (profile->is_by_task)
		tasks = task_table_sum(profile, &request->input.view);
	/* Only now, since entries, rules and tasks go by a function's first line. */
	if (request->by_line)
		reshape_by_line(profile);

	struct summary *summary = summary_new(profile, &request->input.view);
	struct report report = { summary,
				 choose_row_limit(request->row_limit, request->as_json),
				 request->order,
				 request->by_thread,
				 .buckets = buckets,
				 .tasks = tasks,
				 .own_code = own_code,
				 .own_lines = own_lines,
				 .has_waits = request->wants_waits,
				 .waits = waits,
				 .has_slowest = request->slowest_cnt,
				 .slowest = request_list_slowest(profile, &request->input.view,
								 request->slowest_cnt),
				 .owners = request->by_line ? NULL : owners,
				 .has_own_functions = has_own_functions,
				 .has_row_limit = request->row_limit != ROWS_NOT_GIVEN,
				 .by_line = request->by_line };
	struct profile *folded = grow_tree(request, &report);

	if (request->by)
		report.groups = groups_sum(summary, request->by, request->order);
	for (int direction = 0; found && direction < DIRECTION_CNT; direction++) {
		if (request->patterns[direction])
			found = neighbours_find(summary, request->patterns[direction], direction,
						request->order, &report.neighbours[direction],
						failure);
	}
	if (found && !view_has_figures(summary->view, profile) &&
	    (!view_is_whole(summary->view) || profile->is_filtered_by_stack))
		say("warning: the filters leave no time. Without them, the report shows what there "
		    "is.");
	if (found && report.groups.is_by_endpoint && !profile->is_filtered_by_stack &&
	    !profile_has_endpoints(profile) && !profile->request_buckets.count)
		say("warning: no time is under an endpoint. %s",
		    profile->kind == PROFILE_SAMPLED
			    ? "No known framework served anything meanwhile: see endpoints.md."
			    : "Only record, top and agent find endpoints.");
	if (found)
		(request->as_json ? report_write_json : report_write_text)(stdout, &report);
	for (int direction = 0; direction < DIRECTION_CNT; direction++)
		neighbours_free(&report.neighbours[direction]);
	own_code_free(&report.own_code);
	waits_free(&report.waits);
	free(report.slowest.items);
	free(own_lines.items);
	free(owners);
	groups_free(&report.groups);
	buckets_free(&report.buckets);
	task_table_free(&report.tasks);
	function_tree_free(report.tree);
	profile_free(folded);
	summary_free(summary);
	return found;
}

static int load_and_report(const char *command, struct request *request,
			   const struct operands *paths)
{
	struct profile *profile;
	struct failure failure;

	if (!check_request(request, &failure) || !output_prepare_stdout(paths, &failure))
		return say_wrong_usage(command, &failure);
	if (request->opens_page)
		return page_open(command, paths, &request->input);
	if (is_over_time(request))
		return report_over_time(
			command, paths, &request->input,
			(struct chronicle_report){ NULL, request->by_time, request->wants_incidents,
						   choose_row_limit(request->row_limit, true) },
			request->as_json);
	if (request->rules_path && !rules_read(request->rules_path, &request->rules, &failure))
		return say_failure(&failure);

	int status = input_load(command, paths, &request->input, &profile);

	if (status != OPTIONS_READ)
		return status;

	bool written =
		(sorts_waits(request) || check_order(request->order.key, profile, &failure)) &&
		check_lines(request, profile, &failure) &&
		check_slowest(request, profile, &failure) &&
		write_report(request, profile, &failure);

	profile_free(profile);
	return written ? finish_stdout(STATUS_DONE) : say_failure(&failure);
}

int command_report(int argc, char **argv)
{
	struct request request = { .row_limit = ROWS_NOT_GIVEN };
	const struct option_spec options[] = {
		VIEW_OPTIONS(&request.input),
		TOP_OPTION(&request.row_limit),
		{ 0, "sort", "KEY", FUNCTION_KEYS ";\nwith --by thread: " THREAD_KEYS,
		  read_order_key, &request.order.key },
		{ 0, "reverse", NULL, "the opposite order", read_flag, &request.order.is_reversed },
		{ 0, "by", "thread|process|endpoint|time|LABEL",
		  "a table of each thread, process, endpoint, interval, or value\nof a label",
		  read_grouping, &request },
		{ 0, "incidents", NULL, "list a folder's incidents and suppressed firings",
		  read_flag, &request.wants_incidents },
		{ 0, "waits", NULL, "each wait's line, count, longest, peer and holder", read_flag,
		  &request.wants_waits },
		{ 0, "slowest", "N", "the slowest requests and their causes; after --requests",
		  read_number, &request.slowest_cnt, 1, SLOW_REQUESTS_PER_ENDPOINT },
		{ 0, "callers", "TEXT", "who calls each function with TEXT in its path:name:line",
		  read_text, &request.patterns[DIRECTION_CALLERS] },
		{ 0, "children", "TEXT", "what each such function calls", read_text,
		  &request.patterns[DIRECTION_CHILDREN] },
		APP_OPTION(&request.input),
		{ 0, "lines", NULL, "rows are executing lines, not functions", read_flag,
		  &request.by_line },
		{ 0, "buckets", NULL, "time by top-level package", read_flag,
		  &request.wants_buckets },
		{ 0, "rules", "FILE", "time by the file's name = regex lines", read_text,
		  &request.rules_path },
		{ 0, "tree", NULL, "a call tree, without plumbing or what is under 1%", read_flag,
		  &request.wants_tree },
		{ 0, "show-all", NULL, "with --tree: fold nothing", read_flag, &request.shows_all },
		{ 0, "json", NULL, "print JSON, with times in nanoseconds", read_flag,
		  &request.as_json },
		{ 0, "open", NULL, "write a private page of the viewer, and open it in a browser",
		  read_flag, &request.opens_page },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper report FILE... [OPTIONS]\n\n"
			 "Shows where the time went: by state, in your own code, and by thread "
			 "and\nfunction. FILE is a capture, a directory of them, or another "
			 "profiler's\ncollapsed stacks, pprof or speedscope file.\n",
		.examples =
			"  pitviper report app.pvp\n"
			"  pitviper report app.pvp --open\n"
			"  pitviper report app.pvp --by endpoint\n"
			"  pitviper report app.pvp --where 'endpoint=GET /cart' --waits\n"
			"  pitviper report app.pvp --slowest 3     # after record --requests\n"
			"  pitviper report app.pvp --memory peak   # after record --memory\n"
			"  pitviper report app.pvp --state gc      # what triggers collections\n"
			"  pitviper report app.pvp --root handle_request --tree\n"
			"  pitviper report app.pvp --buckets\n"
			"  pitviper report app.pvp --tasks         # after record --tasks\n"
			"  pitviper report app.pvp --sort calls    # of a trace\n"
			"  pitviper report app.pvp --children Shop.checkout\n"
			"  pitviper report app.pvp --by thread --sort scheduled\n"
			"  pitviper report captures/ --by time --incidents\n"
			"  pitviper report captures/ --from -10m --by service\n"
			"  pitviper report captures/ --where service=shop\n"
			"  pitviper report app.pvp --thread MainThread --json\n",
		.options = options,
	};
	struct operands paths;
	int status = options_read(&command, argc, argv, &paths);

	if (status == OPTIONS_READ)
		status = load_and_report(argv[0], &request, &paths);
	bucket_rules_free(&request.rules);
	input_request_free(&request.input);
	return status;
}
