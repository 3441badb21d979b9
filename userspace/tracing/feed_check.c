#include "tracing/feed_check.h"

#include "cpython/function_probes.h"
#include "cpython/remote_script.h"
#include "processes/process_tree.h"

#include <errno.h>

struct survey {
	bool uses_hook;
	bool reaches_any;
	struct failure first_obstacle;
};

static void survey_python(void *context, struct interpreter *interpreter)
{
	struct survey *survey = context;
	struct failure obstacle, ignored;

	survey->reaches_any |= survey->uses_hook
				       ? remote_script_route(interpreter, &obstacle) != ROUTE_NONE
				       : function_probes_check(interpreter, &obstacle);
	if (survey->reaches_any || *survey->first_obstacle.text)
		return;
	if (family_member_is_gone(interpreter)) {
		errno = ESRCH;
		proc_explain_errno(interpreter->pid, &survey->first_obstacle);
	} else if (survey->uses_hook && function_probes_check(interpreter, &ignored)) {
		failure_set(&survey->first_obstacle, "%.700s " FUNCTION_PROBES_OFFER,
			    obstacle.text);
	} else {
		survey->first_obstacle = obstacle;
	}
}

bool feed_check_running(const struct pid_list *pids, bool uses_hook, struct failure *failure)
{
	struct survey survey = { uses_hook };
	struct family_visitor visitor = { .visit = survey_python, .context = &survey };
	struct py_binary_cache binaries;
	bool found = proc_check_mount(failure);

	py_binary_cache_init(&binaries);
	vec_for_each(pid, &pids->pids)
		found = found && proc_check_process(*pid, failure) &&
			family_visit_python(*pid, &binaries, &visitor, failure);
	py_binary_cache_free(&binaries);
	return found && (survey.reaches_any || fail(failure, "%s", survey.first_obstacle.text));
}
