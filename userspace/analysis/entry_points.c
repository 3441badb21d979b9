/*
 * The outermost of the application's frames is often a poor name for its work: main() or a
 * middleware has everything under it. So each stack is reduced to the application's own frames,
 * which make a tree of steps, and the entry is the first step that does more than lead to others.
 *
 * Where a framework is known to call a handler, the tree starts again, and whatever led there is
 * left out. Elsewhere a step is passed over by its name, or because it has all the work and shares
 * it out among several others.
 */
#include "analysis/entry_points.h"

#include "analysis/application.h"
#include "util/text.h"

#include <string.h>

/* Of the application's time. A smaller step doesn't make its caller a fork in the road. */
#define STEP_MIN_PERCENT 1
#define MAIN_PASSES_ON_PERCENT 50
#define JOB_HAS_ALL_PERCENT 80

/* Who called the application. These are the tree's first steps too, as its roots. */
enum caller {
	CALLER_INTERPRETER, /* as a script, or as a thread's or a process's function */
	CALLER_SERVER,	    /* or an event loop, either of which may call a middleware */
	CALLER_POOL,
	CALLER_DISPATCHER, /* calls a view, a task or a test itself */
	CALLER_CNT,
	NO_CALLER = CALLER_CNT,
	/* No caller either: a framework's function that does the work of a view that has no code.
	 */
	STAND_IN,
};

struct step {
	struct step_key {
		uint32_t parent;
		uint32_t function;
	} key;
	enum caller caller;
	uint64_t total_ns;
	uint64_t children_ns;
	uint32_t large_child_cnt;
	bool is_stand_in;
	bool leads_to_fork;
	bool is_passed_over;
	uint32_t entry; /* a function */
};

static const char *unqualified(const struct profile *profile, uint32_t function)
{
	const char *name = profile_string(profile, profile_function(profile, function)->key.name);
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static enum caller caller_of(const struct profile *profile, uint32_t function)
{
	static const struct {
		const char *file_ending;
		const char *name;
		enum caller caller;
	} callers[] = {
		{ "multiprocessing/process.py", "_bootstrap", CALLER_INTERPRETER },
		{ "billiard/process.py", "_bootstrap", CALLER_INTERPRETER },
		{ "asyncio/base_events.py", "_run_once", CALLER_SERVER },
		{ "asyncio/runners.py", "run", CALLER_SERVER },
		{ "concurrent/futures/thread.py", "run", CALLER_POOL },
		{ "concurrent/futures/process.py", "_process_worker", CALLER_POOL },
		{ "multiprocessing/pool.py", "worker", CALLER_POOL },
		{ "loky/process_executor.py", "_process_worker", CALLER_POOL },
		{ "socketserver.py", "finish_request", CALLER_SERVER },
		{ "socketserver.py", "serve_forever", CALLER_SERVER },
		{ "gunicorn/workers/base.py", "init_process", CALLER_SERVER },
		{ "django/core/handlers/base.py", "_get_response", CALLER_DISPATCHER },
		{ "django/core/handlers/base.py", "_get_response_async", CALLER_DISPATCHER },
		{ "django/template/response.py", "render", STAND_IN },
		{ "django/views/generic/list.py", "get", STAND_IN },
		{ "django/views/generic/detail.py", "get", STAND_IN },
		{ "django/views/generic/edit.py", "post", STAND_IN },
		{ "django/contrib/admin/sites.py", "inner", STAND_IN },
		{ "rest_framework/views.py", "dispatch", STAND_IN },
		{ "flask/app.py", "dispatch_request", CALLER_DISPATCHER },
		{ "starlette/routing.py", "handle", CALLER_DISPATCHER },
		{ "anyio/_backends/_asyncio.py", "run", CALLER_DISPATCHER },
		{ "celery/app/trace.py", "trace_task", CALLER_DISPATCHER },
		{ "_pytest/runner.py", "pytest_runtest_call", CALLER_DISPATCHER },
		{ "_pytest/fixtures.py", "call_fixture_func", CALLER_DISPATCHER },
		{ "unittest/case.py", "_callTestMethod", CALLER_DISPATCHER },
		{ "unittest/case.py", "_callSetUp", CALLER_DISPATCHER },
	};
	const char *file = profile_string(profile, profile_function(profile, function)->key.file);
	const char *name = unqualified(profile, function);

	for (size_t i = 0; i < ARRAY_LEN(callers); i++) {
		if (!strcmp(name, callers[i].name) && text_ends_with(file, callers[i].file_ending))
			return callers[i].caller;
	}
	return NO_CALLER;
}

static bool is_module(const struct profile *profile, const struct step *step)
{
	return !strcmp(unqualified(profile, step->key.function), "<module>");
}

static bool is_comprehension(const struct profile *profile, uint32_t function)
{
	const char *name = unqualified(profile, function);

	return !strcmp(name, "<genexpr>") || text_ends_with(name, "comp>");
}

static bool is_named_as_wrapper(const struct profile *profile, const struct step *step)
{
	static const char *const starts[] = { "<lambda>",  "wrap",     "inner",
					      "decorated", "dispatch", "__call__" };
	/* These may be a handler's own name. */
	static const char *const names[] = { "main", "run" };
	const char *qualified =
		profile_string(profile, profile_function(profile, step->key.function)->key.name);
	const char *name = unqualified(profile, step->key.function);
	const char *bare = name + (name[0] == '_' && name[1] != '_');

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		if (text_starts_with(bare, starts[i]))
			return true;
	}
	for (size_t i = 0; step->caller != CALLER_DISPATCHER && i < ARRAY_LEN(names); i++) {
		if (!strcmp(bare, names[i]))
			return true;
	}
	return strcasestr(qualified, "middleware") ||
	       text_ends_with(qualified, "as_view.<locals>.view");
}

static bool is_part(uint64_t part_ns, int percent, uint64_t whole_ns)
{
	return (double)part_ns * 100 >= (double)whole_ns * percent;
}

static bool only_shares_out(const struct step *steps, const struct step *step)
{
	if (step->caller == CALLER_SERVER || step->caller == CALLER_POOL)
		return step->leads_to_fork &&
		       is_part(step->total_ns, JOB_HAS_ALL_PERCENT, steps[step->caller].total_ns) &&
		       is_part(step->children_ns, JOB_HAS_ALL_PERCENT, step->total_ns);
	return step->caller == CALLER_INTERPRETER && step->leads_to_fork &&
	       (step->key.parent == CALLER_INTERPRETER ||
		steps[step->key.parent].large_child_cnt == 1) &&
	       is_part(step->children_ns, MAIN_PASSES_ON_PERCENT, step->total_ns);
}

static uint32_t add_step(struct table *steps, uint32_t parent, uint32_t function,
			 enum caller caller)
{
	uint32_t step = table_intern(steps, &(struct step_key){ parent, function });

	((struct step *)table_at(steps, step))->caller = caller;
	return step;
}

/* Returns each node's step, and sets its frame. */
static uint32_t *grow_steps(const struct profile *profile, const uint8_t *owners,
			    struct table *steps, struct stack_entry *entries)
{
	uint32_t *step_of_node = alloc_zeroed(profile->nodes.count, sizeof(*step_of_node));
	uint8_t *callers = alloc_zeroed(profile->functions.count, sizeof(*callers));

	for (uint32_t i = 0; i < profile->functions.count; i++)
		callers[i] = owners[i] == OWNER_LIBRARY ? caller_of(profile, i) : NO_CALLER;
	for (uint32_t root = 0; root < CALLER_CNT; root++) {
		struct step *step = table_upsert(steps, &(struct step_key){ root, NO_FUNCTION });

		*step = (struct step){ step->key, root, .is_passed_over = true,
				       .entry = NO_FUNCTION };
	}
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		const struct node_key *key = &profile_node(profile, node)->key;
		uint32_t function = profile_node_function(profile, node),
			 step = step_of_node[key->parent];
		enum caller caller = ((struct step *)table_at(steps, step))->caller;

		entries[node].frame = entries[key->parent].frame;
		if (callers[function] == STAND_IN) {
			/* The application's own view may come above it, or under it. */
			if (step == CALLER_DISPATCHER) {
				step = add_step(steps, step, function, caller);
				((struct step *)table_at(steps, step))->is_stand_in = true;
				entries[node].frame = key->frame;
			}
		} else if (owners[function] == OWNER_APPLICATION) {
			bool is_inline = step >= CALLER_CNT && is_comprehension(profile, function);

			if (!is_inline)
				step = add_step(steps, step, function, caller);
			if (!is_inline ||
			    profile_frame(profile, key->frame)->key.line !=
				    profile_frame(profile, entries[node].frame)->key.line)
				entries[node].frame = key->frame;
		} else if (callers[function] == CALLER_INTERPRETER ||
			   (callers[function] != NO_CALLER && caller != CALLER_DISPATCHER)) {
			/* A test may run a loop or call a view, and stays the entry. */
			step = callers[function];
		}
		step_of_node[node] = step;
	}
	free(callers);
	return step_of_node;
}

static void choose_entries(const struct profile *profile, struct step *steps, uint32_t step_cnt)
{
	uint64_t all_ns = 0;

	for (uint32_t i = step_cnt - 1; i >= CALLER_CNT; i--) {
		steps[steps[i].key.parent].total_ns += steps[i].total_ns;
		steps[steps[i].key.parent].children_ns += steps[i].total_ns;
	}
	for (uint32_t root = 0; root < CALLER_CNT; root++)
		all_ns += steps[root].total_ns;
	for (uint32_t i = step_cnt - 1; i >= CALLER_CNT; i--) {
		struct step *parent = &steps[steps[i].key.parent];

		if (is_part(steps[i].total_ns, STEP_MIN_PERCENT, all_ns) &&
		    !is_module(profile, &steps[i]))
			parent->leads_to_fork |=
				++parent->large_child_cnt > 1 || steps[i].leads_to_fork;
	}
	for (struct step *step = steps + CALLER_CNT; step < steps + step_cnt; step++) {
		const struct step *parent = &steps[step->key.parent];

		step->entry = parent->is_passed_over ? step->key.function : parent->entry;
		step->is_passed_over =
			parent->is_passed_over &&
			(step->is_stand_in || is_module(profile, step) ||
			 is_named_as_wrapper(profile, step) || only_shares_out(steps, step));
	}
}

struct stack_entry *entry_points_find(const struct profile *profile, const uint8_t *owners,
				      const uint64_t *self_ns)
{
	struct stack_entry *entries = alloc_zeroed(profile->nodes.count, sizeof(*entries));
	struct table table = TABLE_OF(struct step);
	uint32_t *step_of_node = grow_steps(profile, owners, &table, entries);
	struct step *steps = table.entries;

	for (uint32_t node = ROOT_NODE; node < profile->nodes.count; node++) {
		if (step_of_node[node] >= CALLER_CNT)
			steps[step_of_node[node]].total_ns += self_ns[node];
	}
	choose_entries(profile, steps, table.count);
	for (uint32_t node = ROOT_NODE; node < profile->nodes.count; node++) {
		entries[node].function = steps[step_of_node[node]].entry;
		entries[node].is_remainder = steps[step_of_node[node]].is_passed_over &&
					     !steps[step_of_node[node]].is_stand_in;
	}
	table_clear(&table);
	free(step_of_node);
	return entries;
}
