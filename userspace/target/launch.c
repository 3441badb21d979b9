#include "target/launch.h"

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

char *launch_find_interpreter(const char *program_path)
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

static bool stat_folder(const char *path, struct stat *out)
{
	char *folder = alloc_format("%.*s.", (int)(text_base_name(path) - path), path);
	bool found = !stat(folder, out);

	free(folder);
	return found;
}

bool launch_is_same_program(const char *path, const char *other_path)
{
	struct stat folder, other;

	return stat_folder(path, &folder) && stat_folder(other_path, &other) &&
	       folder.st_dev == other.st_dev && folder.st_ino == other.st_ino;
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

static _Noreturn void run_child(const struct launch_options *options, int gate_fd)
{
	char go;

	if (file_read_fully(gate_fd, &go, sizeof(go)) != sizeof(go))
		_exit(STATUS_NOT_STARTED);
	if ((!options->stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) &&
	    (!options->detached_output_fd || leave_terminal(*options->detached_output_fd)) &&
	    (!options->python_path_entry || prepend_python_path(options->python_path_entry)) &&
	    invoker_become(options->invoker) &&
	    !sigprocmask(SIG_SETMASK, options->signal_mask, NULL))
		execvp(options->program_path, options->argv);

	int error = errno;

	file_write_fully(gate_fd, &error, sizeof(error));
	_exit(STATUS_NOT_STARTED);
}

bool launch_prepare(struct launch *launch, const struct launch_options *options,
		    struct failure *failure)
{
	int gate[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return fail(failure, "can't start the command: %s.", strerror(errno));
	launch->pid = fork();
	if (!launch->pid) {
		close(gate[0]);
		run_child(options, gate[1]);
	}

	int error = errno;

	close(gate[1]);
	launch->gate_fd = gate[0];
	if (launch->pid > 0)
		return true;
	close(gate[0]);
	return fail(failure, "can't start the command: %s. Check the limit on processes.",
		    strerror(error));
}

bool launch_release(struct launch *launch, const char *program_path, struct failure *failure)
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
	launch_abandon(launch);
	return fail(failure, "can't run %s: %s. %s", program_path, strerror(error),
		    error == ENOENT
			    ? "Check the interpreter on its #! line."
			    : "Make it executable, or name its interpreter: -- python FILE.");
}

void launch_abandon(struct launch *launch)
{
	int status;

	close(launch->gate_fd);
	launch_reap(launch, true, &status);
}

bool launch_reap(const struct launch *launch, bool wait, int *out_status)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, wait ? 0 : WNOHANG)) != launch->pid)
		return false;
	*out_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}
