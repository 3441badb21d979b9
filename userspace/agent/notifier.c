#include "agent/notifier.h"

#include "target/launch.h"
#include "util/alloc.h"
#include "util/duration.h"
#include "util/say.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_RUNNING 4
#define MAX_WAITING 32
#define STOP_PATIENCE_S 5

struct notifier {
	char *program;
	char *folder;
	VEC(char *) environment;
	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t is_idle;
	char *waiting_paths[MAX_WAITING];
	uint64_t added_cnt;
	uint64_t taken_cnt;
	uint32_t thread_cnt;
	struct notifier_counts counts;
	struct say_topic crowding;
};

static char *find_program(const char *name, struct failure *failure)
{
	char *path = launch_find_program(name, getenv("PATH"));
	struct stat status;

	if (path && !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK))
		return path;
	if (path)
		failure_set(failure, "--on-incident can't run %s. Name an executable file.", path);
	else
		failure_set(failure,
			    "--on-incident can't find the program '%s'. Give its whole path. No "
			    "shell reads it, so put any arguments in a script.",
			    name);
	free(path);
	return NULL;
}

/* Under sudo it runs as the invoking user, who may be able to do less than the agent. */
static bool invoker_may_use(const char *path)
{
	struct invoker invoker = invoker_find();
	int status = 0;
	pid_t pid = invoker.via_sudo ? fork() : -1;

	if (!pid)
		_exit(invoker_become(&invoker) && access(path, X_OK) && errno == EACCES);
	return pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !status;
}

/* So that it can't be taken for an option, and holds after a cd. */
static char *make_absolute(const char *path)
{
	char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	char *whole = here ? alloc_format("%s/%s", here, path) : alloc_string(path);

	free(here);
	return whole;
}

struct notifier *notifier_new(const char *program, const char *folder, struct failure *failure)
{
	char *path = find_program(program, failure);

	if (!path)
		return NULL;

	bool may_run = invoker_may_use(path);

	if (!may_run || !invoker_may_use(folder)) {
		failure_set(failure,
			    "--on-incident runs as the user who ran sudo, who has no access to %s. "
			    "Give that user access, or start the agent as a service.",
			    may_run ? folder : path);
		free(path);
		return NULL;
	}

	struct notifier *notifier = alloc_zeroed(1, sizeof(*notifier));

	*notifier = (struct notifier){
		.program = path,
		.folder = make_absolute(folder),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.is_idle = PTHREAD_COND_INITIALIZER,
	};
	/* The agent's settings have secrets, and say where more are. */
	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, "PITVIPER_"))
			vec_push(&notifier->environment, *variable);
	}
	vec_push(&notifier->environment, NULL);
	return notifier;
}

static bool run(const struct notifier *notifier, char *path)
{
	char *argv[] = { "pitviper", NOTIFIER_COMMAND, notifier->program, path, NULL };
	int status = 0;
	pid_t pid;
	int error =
		posix_spawn(&pid, "/proc/self/exe", NULL, NULL, argv, notifier->environment.items);

	if (!error && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		error = errno;
	if (error)
		say("warning: can't run %s for %s: %s. Check the limit on processes.",
		    notifier->program, path, strerror(error));
	else if (status)
		say("warning: %s %s %d, for %s.", notifier->program,
		    WIFSIGNALED(status) ? "was ended by signal" : "exited with status",
		    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), path);
	return !error && !status;
}

static void *run_waiting(void *argument)
{
	struct notifier *notifier = argument;

	pthread_mutex_lock(&notifier->lock);
	while (notifier->taken_cnt < notifier->added_cnt) {
		char *path = notifier->waiting_paths[notifier->taken_cnt++ % MAX_WAITING];

		pthread_mutex_unlock(&notifier->lock);

		bool is_gone = access(path, F_OK) && errno == ENOENT;
		bool has_succeeded = !is_gone && run(notifier, path);

		if (is_gone)
			say("warning: %s is not run for %s, which was deleted while it waited. "
			    "Raise "
			    "--max-incident-size.",
			    notifier->program, path);
		free(path);
		pthread_mutex_lock(&notifier->lock);
		notifier->counts.succeeded_cnt += has_succeeded;
		notifier->counts.skipped_cnt += is_gone;
		notifier->counts.failed_cnt += !has_succeeded && !is_gone;
	}
	if (!--notifier->thread_cnt)
		pthread_cond_signal(&notifier->is_idle);
	pthread_mutex_unlock(&notifier->lock);
	return NULL;
}

void notifier_add(struct notifier *notifier, const char *name)
{
	struct failure failure;
	pthread_t thread;

	pthread_mutex_lock(&notifier->lock);
	if (notifier->thread_cnt < MAX_RUNNING &&
	    !pthread_create(&thread, NULL, run_waiting, notifier)) {
		pthread_detach(thread);
		notifier->thread_cnt++;
	}
	if (notifier->thread_cnt && notifier->added_cnt - notifier->taken_cnt < MAX_WAITING) {
		notifier->waiting_paths[notifier->added_cnt++ % MAX_WAITING] =
			alloc_format("%s/%s", notifier->folder, name);
	} else {
		notifier->counts.skipped_cnt++;
		failure_set(&failure, "%s is not run for %s: %s", notifier->program, name,
			    notifier->thread_cnt
				    ? "too many earlier runs have not ended. Make it quicker."
				    : "no thread can be started. Check the limit on processes.");
		say_trouble(&notifier->crowding, "%s", failure.text);
	}
	pthread_mutex_unlock(&notifier->lock);
}

struct notifier_counts notifier_count(struct notifier *notifier)
{
	pthread_mutex_lock(&notifier->lock);

	struct notifier_counts counts = notifier->counts;

	pthread_mutex_unlock(&notifier->lock);
	return counts;
}

void notifier_stop(struct notifier *notifier)
{
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &end);
	end.tv_sec += STOP_PATIENCE_S;
	pthread_mutex_lock(&notifier->lock);
	while (notifier->thread_cnt &&
	       !pthread_cond_clockwait(&notifier->is_idle, &notifier->lock, CLOCK_MONOTONIC, &end))
		continue;

	uint32_t running_cnt = notifier->thread_cnt;
	unsigned int waiting_cnt = notifier->added_cnt - notifier->taken_cnt;

	notifier->added_cnt = notifier->taken_cnt;
	pthread_mutex_unlock(&notifier->lock);
	/* Their threads may still wake, so nothing is freed. */
	if (running_cnt) {
		say("warning: %s has not ended: %u left running, and %u never started.",
		    notifier->program, running_cnt, waiting_cnt);
		return;
	}
	free(notifier->program);
	free(notifier->folder);
	free(notifier->environment.items);
	free(notifier);
}

void notifier_become_program(char *const *argv, struct failure *failure)
{
	struct invoker invoker = invoker_find();
	sigset_t none;

	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	/* The Ctrl-C that stops the agent is not for it. */
	setsid();
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	/* Not execvp(), which hands a file with no #! line to a shell. */
	if (invoker_become(&invoker))
		execv(argv[0], argv);
	failure_set(failure, "can't run %s: %s. Check its mode and its #! line.", argv[0],
		    strerror(errno));
}
