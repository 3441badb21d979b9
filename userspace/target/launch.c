/*
 * The command gets what it would have had if its user had run it alone: the identity, environment,
 * descriptors, limits, umask and signal settings. The child takes on the first three at once, so
 * that it looks for the program with the user's PATH and the user's rights. It then reports what
 * it found, and waits at a gate until the recorder is ready.
 */
#include "target/launch.h"

#include "target/inheritance.h"
#include "target/user_environment.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHEBANG_MAX_BYTES 256
#define STATUS_NOT_STARTED 127

/* What the child sends before it waits. */
struct child_report {
	bool is_ready;
	struct failure failure;
	char program_path[PATH_MAX];
	char interpreter_path[PATH_MAX];
};

static bool is_program(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

char *launch_find_program(const char *name, const char *search_path)
{
	if (strchr(name, '/'))
		return access(name, F_OK) ? NULL : alloc_string(name);
	for (const char *at = search_path ? search_path : "/usr/bin:/bin";; at++) {
		int size = (int)strcspn(at, ":");
		char *path = alloc_format("%.*s%s%s", size, at, size ? "/" : "./", name);

		if (is_program(path))
			return path;
		free(path);
		at += size;
		if (!*at)
			return NULL;
	}
}

static char *find_interpreter(const char *program_path)
{
	char *start = is_program(program_path)
			      ? file_read_start(program_path, SHEBANG_MAX_BYTES, NULL)
			      : NULL;
	char *path = NULL;

	if (start && text_starts_with(start, "#!")) {
		char *rest;

		start[strcspn(start, "\n")] = '\0';

		const char *name = strtok_r(start + 2, " \t", &rest);

		if (name && !strcmp(text_base_name(name), "env"))
			name = strtok_r(NULL, " \t", &rest);
		path = name ? launch_find_program(name, getenv("PATH")) : NULL;
	} else if (start) {
		path = alloc_string(program_path);
	}
	free(start);
	return path;
}

/* As in a shell's NAME=VALUE python app.py. The value may be a secret, so it isn't repeated. */
static bool explain_assignment(const char *word, struct failure *failure)
{
	int name_sz = (int)strcspn(word, "=");

	return fail(
		failure,
		"can't find the command %.*s=***. To set a variable for the command, use env: -- "
		"env %.*s=VALUE COMMAND",
		name_sz, word, name_sz, word);
}

static bool find_program(const char *name, struct child_report *report)
{
	char *path = launch_find_program(name, getenv("PATH"));

	if (!path && strchr(name, '='))
		return explain_assignment(name, &report->failure);
	if (!path && errno == EACCES && strchr(name, '/'))
		return fail(
			&report->failure,
			"can't run %s: user %u, who runs the command, may not enter its folder. "
			"Give that user access.",
			name, getuid());
	if (!path && text_ends_with(name, ".py"))
		return fail(&report->failure,
			    "can't find the command %s. To run a script, name its interpreter: -- "
			    "python %s",
			    name, name);
	if (!path)
		return fail(&report->failure, "can't find the command %s. Check its name%s.", name,
			    strchr(name, '/') ? "" : " and PATH, or give its whole path");

	char *interpreter_path = find_interpreter(path);

	snprintf(report->program_path, PATH_MAX, "%s", path);
	snprintf(report->interpreter_path, PATH_MAX, "%s", interpreter_path ?: "");
	free(interpreter_path);
	free(path);
	return true;
}

static bool prepend_python_path(const char *entry)
{
	const char *rest = getenv("PYTHONPATH");
	char *path = alloc_format("%s%s%s", entry, rest && *rest ? ":" : "", rest ? rest : "");
	bool is_set = !setenv("PYTHONPATH", path, true);

	free(path);
	return is_set;
}

/* Streams that the user has redirected stay as they are. */
static bool leave_terminal(int output_fd)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd) && dup2(fd == STDIN_FILENO ? null_fd : output_fd, fd) < 0)
			return false;
	}
	return setsid() >= 0;
}

static bool redirect_streams(const struct launch_options *options)
{
	return (!options->stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) &&
	       (!options->detached_output_fd || leave_terminal(*options->detached_output_fd));
}

static struct inheritance choose_inheritance(const struct sudo_call *call)
{
	struct inheritance inheritance = inheritance_own();

	/* sudo has reset these, also in its own process. */
	if (call->stand_in_pid || call->caller_pid)
		inheritance_copy_limits_and_umask(&inheritance,
						  call->stand_in_pid ?: call->caller_pid);
	if (call->stand_in_pid)
		inheritance_copy_signal_mask(&inheritance, call->stand_in_pid);
	return inheritance;
}

static bool become_user(const struct launch_options *options, const struct invoker *invoker,
			const struct sudo_call *call, int *gate_fd, struct failure *failure)
{
	char **environment = invoker->via_sudo ? user_environment_build(invoker, call) : NULL;

	if (!redirect_streams(options) ||
	    (call->stand_in_pid && !inheritance_take_descriptors(call->stand_in_pid, gate_fd)))
		return fail(failure,
			    "can't give the command its descriptors: %s. Start it yourself, and "
			    "attach with -p.",
			    strerror(errno));
	if (!invoker_become(invoker))
		return fail(failure,
			    "can't run the command as user %u, who ran sudo: %s. That needs "
			    "CAP_SETUID and CAP_SETGID.",
			    invoker->uid, strerror(errno));
	if (environment)
		environ = environment;
	for (const char *const *name = options->secret_variables; name && *name; name++)
		unsetenv(*name);
	return !options->python_path_entry || prepend_python_path(options->python_path_entry) ||
	       fail(failure, "can't start the command: %s.", strerror(errno));
}

static _Noreturn void run_child(const struct launch_options *options, const struct invoker *invoker,
				const struct sudo_call *call, int gate_fd)
{
	struct inheritance inheritance = choose_inheritance(call);
	struct child_report report = { 0 };
	char go;

	inheritance_raise_hard_limits(&inheritance);
	report.is_ready = become_user(options, invoker, call, &gate_fd, &report.failure) &&
			  find_program(options->argv[0], &report);
	if (!file_write_fully(gate_fd, &report, sizeof(report)) || !report.is_ready ||
	    file_read_fully(gate_fd, &go, sizeof(go)) != sizeof(go))
		_exit(STATUS_NOT_STARTED);
	inheritance_apply(&inheritance);
	execvp(report.program_path, options->argv);

	int error = errno;

	file_write_fully(gate_fd, &error, sizeof(error));
	_exit(STATUS_NOT_STARTED);
}

static bool await_report(struct launch *launch, struct failure *failure)
{
	struct child_report report;

	if (file_read_fully(launch->gate_fd, &report, sizeof(report)) != sizeof(report))
		return fail(failure, "can't start the command: its process was killed. Look in the "
				     "kernel's log for a lack of memory.");
	memcpy(launch->program_path, report.program_path, PATH_MAX);
	memcpy(launch->interpreter_path, report.interpreter_path, PATH_MAX);
	*failure = report.failure;
	return report.is_ready;
}

bool launch_prepare(struct launch *launch, const struct launch_options *options,
		    struct failure *failure)
{
	struct invoker invoker = invoker_find();
	struct sudo_call call = sudo_call_find(&invoker);
	int gate[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return fail(failure, "can't start the command: %s.", strerror(errno));
	launch->pid = fork();
	if (!launch->pid) {
		close(gate[0]);
		run_child(options, &invoker, &call, gate[1]);
	}

	int error = errno;

	close(gate[1]);
	launch->gate_fd = gate[0];
	if (launch->pid < 0) {
		close(gate[0]);
		return fail(failure, "can't start the command: %s. Check the limit on processes.",
			    strerror(error));
	}
	if (await_report(launch, failure))
		return true;
	launch_abandon(launch);
	return false;
}

bool launch_release(struct launch *launch, struct failure *failure)
{
	int error = 0;

	/* The child's end closes when its exec succeeds. */
	if (send(launch->gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    file_read_fully(launch->gate_fd, &error, sizeof(error)) < 0)
		error = errno;
	if (!error) {
		close(launch->gate_fd);
		return true;
	}
	return fail(failure, "can't run %s: %s. %s", launch->program_path, strerror(error),
		    error == ENOENT
			    ? "Check the interpreter on its #! line."
			    : "Make it executable, or name its interpreter: -- python FILE.");
}

void launch_abandon(struct launch *launch)
{
	close(launch->gate_fd);
	launch_reap(launch);
}

bool launch_has_exited(const struct launch *launch)
{
	siginfo_t exit = { 0 };

	return !waitid(P_PID, launch->pid, &exit, WEXITED | WNOHANG | WNOWAIT) && exit.si_pid;
}

int launch_reap(const struct launch *launch)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
