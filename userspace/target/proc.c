#include "target/proc.h"

#include "profile/command_line.h"
#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENVIRONMENT_MAX_BYTES (256UL * 1024)
#define CHILDREN_MAX_BYTES (256UL * 1024)
#define STATUS_MAX_BYTES 8192
#define STAT_NAME_FIELD 2
#define STAT_START_FIELD 22
/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE_INODE 0xEFFFFFFDU

struct proc_path proc_path(pid_t pid, const char *file)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
	return path;
}

bool proc_explain_errno(pid_t pid, struct failure *failure)
{
	int error = errno;

	if (error == ENOENT || error == ESRCH)
		failure_set(failure,
			    "process %d has exited, or never ran. Check the PID with ps; in a "
			    "container, use the PID that pitviper's own namespace sees.",
			    pid);
	else if ((error == EACCES || error == EPERM) && proc_is_in_user_namespace())
		failure_set(
			failure,
			"not allowed to read process %d from a user namespace, whose capabilities "
			"count only inside it. Run pitviper on the host with sudo.",
			pid);
	else if (error == EACCES || error == EPERM)
		failure_set(
			failure,
			"not allowed to read process %d: that needs ptrace rights over it. Run "
			"pitviper with sudo, or give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.",
			pid);
	else
		failure_set(failure, "can't read process %d: %s.", pid, strerror(error));
	errno = error;
	return false;
}

bool proc_check_mount(struct failure *failure)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return true;
	return fail(failure, "/proc is missing, or shows another PID namespace than pitviper's. "
			     "Mount this namespace's own: mount -t proc proc /proc.");
}

/* Returns the last number on a line of a status file. */
static pid_t status_number(const char *status, const char *label)
{
	const char *at = strstr(status, label);
	long number = 0;

	if (!at)
		return 0;
	for (at += strlen(label); *at == '\t';) {
		char *end;

		number = strtol(at + 1, &end, 10);
		at = end;
	}
	return (pid_t)number;
}

bool proc_read_status(pid_t tid, struct proc_status *out)
{
	char *status = file_read_start(proc_path(tid, "status").text, STATUS_MAX_BYTES, NULL);
	const char *state = status ? strstr(status, "\nState:\t") : NULL;

	if (state) {
		const char *name = status + strlen("Name:\t");

		snprintf(out->name, sizeof(out->name), "%.*s", (int)strcspn(name, "\n"), name);
		out->state = state[strlen("\nState:\t")];
		out->process_id = status_number(status, "\nTgid:");
		out->parent_pid = status_number(status, "\nPPid:");
		out->innermost_id = status_number(status, "\nNSpid:");
		if (!out->innermost_id)
			out->innermost_id = tid;
	} else if (status) {
		errno = ESRCH;
	}
	free(status);
	return state;
}

bool proc_check_process(pid_t pid, struct failure *failure)
{
	struct proc_status status;

	if (!proc_check_mount(failure))
		return false;
	if (!proc_read_status(pid, &status))
		return proc_explain_errno(pid, failure);
	if (status.process_id != pid)
		return fail(failure, "%d is a thread of process %d. Give -p %d.", pid,
			    status.process_id, status.process_id);
	return true;
}

enum thread_activity proc_read_blocking_call(pid_t tid, struct blocking_call *out)
{
	char *line = file_read_start(proc_path(tid, "syscall").text, 256, NULL);

	if (!line)
		return errno == EACCES || errno == EPERM ? THREAD_IS_HIDDEN : THREAD_RUNS;

	bool blocked = *line && !text_starts_with(line, "running");

	if (blocked) {
		char *at;

		out->number = strtoll(line, &at, 10);
		for (size_t i = 0; i < ARRAY_LEN(out->args); i++)
			out->args[i] = strtoull(at, &at, 16);
	}
	free(line);
	return blocked ? THREAD_IS_BLOCKED : THREAD_RUNS;
}

uint64_t proc_read_stack_pointer(pid_t tid)
{
	char *line = file_read_start(proc_path(tid, "syscall").text, 256, NULL);
	/* The line ends in the stack pointer and the program counter. */
	char *last = line ? strrchr(line, ' ') : NULL;
	const char *before = last ? memrchr(line, ' ', last - line) : NULL;
	uint64_t addr = before ? strtoull(before, NULL, 16) : 0;

	free(line);
	return addr;
}

char *proc_command_line(pid_t pid)
{
	size_t size;
	char *words =
		file_read_start(proc_path(pid, "cmdline").text, COMMAND_LINE_MAX_BYTES, &size);

	/* A first thread that has exited has none. */
	if (words && !size) {
		free(words);
		words = file_read_start(proc_path(proc_live_thread(pid), "cmdline").text,
					COMMAND_LINE_MAX_BYTES, &size);
	}

	char *line = words ? command_line_of_arguments(words, size, size == COMMAND_LINE_MAX_BYTES)
			   : NULL;

	free(words);
	return line;
}

struct proc_words proc_read_environment(pid_t pid)
{
	struct proc_words words = { 0 };

	words.bytes =
		file_read_start(proc_path(pid, "environ").text, ENVIRONMENT_MAX_BYTES, &words.size);
	return words;
}

const char *proc_find_variable(struct proc_words environment, const char *name)
{
	for (char *at = environment.bytes; at && at < environment.bytes + environment.size;
	     at += strlen(at) + 1) {
		if (text_starts_with(at, name) && at[strlen(name)] == '=')
			return at + strlen(name) + 1;
	}
	return NULL;
}

char *proc_environment_value(pid_t pid, const char *name)
{
	struct proc_words environment = proc_read_environment(pid);
	const char *value = proc_find_variable(environment, name);
	char *copy = value ? alloc_string(value) : NULL;

	free(environment.bytes);
	return copy;
}

static void list_numbered_entries(const char *path, struct pid_list *out)
{
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);

		if (number > 0)
			vec_push(&out->pids, number);
	}
	if (folder)
		closedir(folder);
}

void proc_list_processes(struct pid_list *out)
{
	list_numbered_entries("/proc", out);
}

void proc_list_threads(pid_t pid, struct pid_list *out)
{
	list_numbered_entries(proc_path(pid, "task").text, out);
}

void proc_list_descriptors(pid_t pid, struct pid_list *out)
{
	list_numbered_entries(proc_path(pid, "fd").text, out);
}

static bool is_alive(pid_t tid)
{
	struct proc_status status;

	return proc_read_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

bool proc_is_gone(pid_t pid)
{
	return getpgid(pid) < 0 && errno == ESRCH;
}

uint64_t proc_start_ticks(pid_t pid)
{
	char *line = file_read_start(proc_path(pid, "stat").text, STATUS_MAX_BYTES, NULL);
	/* The name, which is in brackets, may have any character. */
	const char *at = line ? strrchr(line, ')') : NULL;
	bool is_gone = !at || at[1] != ' ' || at[2] == 'Z' || at[2] == 'X';

	for (int field = STAT_NAME_FIELD; !is_gone && at && field < STAT_START_FIELD; field++)
		at = strchr(at + 1, ' ');

	uint64_t ticks = is_gone || !at ? 0 : strtoull(at, NULL, 10) + 1;

	free(line);
	return ticks;
}

pid_t proc_live_thread(pid_t pid)
{
	struct pid_list threads = { 0 };
	pid_t live = pid;

	if (!is_alive(pid))
		proc_list_threads(pid, &threads);
	vec_for_each(tid, &threads.pids) {
		if (live == pid && is_alive(*tid))
			live = *tid;
	}
	free(threads.pids.items);
	return live;
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	vec_for_each(listed, &list->pids) {
		if (*listed == pid)
			return true;
	}
	return false;
}

static void append_child(struct pid_list *list, pid_t child)
{
	if (child != getpid() && !pid_list_has(list, child))
		vec_push(&list->pids, child);
}

static void append_thread_children(pid_t pid, pid_t tid, struct pid_list *list)
{
	char file[48];

	snprintf(file, sizeof(file), "task/%d/children", tid);

	char *children = file_read_start(proc_path(pid, file).text, CHILDREN_MAX_BYTES, NULL);
	pid_t child;

	for (char *at = children; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
		append_child(list, child);
	free(children);
}

void proc_append_children(pid_t pid, struct pid_list *list)
{
	struct pid_list candidates = { 0 };
	struct proc_status status;

	if (!access("/proc/thread-self/children", R_OK)) {
		proc_list_threads(pid, &candidates);
		vec_for_each(tid, &candidates.pids)
			append_thread_children(pid, *tid, list);
	} else {
		/* A kernel without CONFIG_PROC_CHILDREN only tells each process's parent. */
		proc_list_processes(&candidates);
		vec_for_each(other, &candidates.pids) {
			if (proc_read_status(*other, &status) && status.parent_pid == pid)
				append_child(list, *other);
		}
	}
	free(candidates.pids.items);
}

int proc_find_in_root(pid_t pid, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int root_fd = open(proc_path(pid, "root").text, O_PATH | O_CLOEXEC);

	if (root_fd < 0)
		return -1;

	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	close(root_fd);
	return fd;
}

char *proc_read_in_root(pid_t pid, const char *path, size_t max_sz)
{
	int path_fd = proc_find_in_root(pid, path);
	struct stat status;
	char own_path[32];
	char *text = NULL;

	if (path_fd < 0)
		return NULL;
	/* A device or a pipe in its place is never opened. One of /proc's has no size. */
	snprintf(own_path, sizeof(own_path), "/proc/self/fd/%d", path_fd);
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) && status.st_size)
		text = file_read_start_unless_leased(own_path, max_sz);
	close(path_fd);
	return text;
}

bool proc_read_status_field(pid_t pid, const char *label, int base, unsigned long long *out)
{
	char *status = file_read_start(proc_path(pid, "status").text, STATUS_MAX_BYTES, NULL);
	const char *line = status ? strstr(status, label) : NULL;

	*out = line ? strtoull(line + strlen(label), NULL, base) : 0;
	free(status);
	return line;
}

static unsigned long long read_status_field(pid_t pid, const char *label, int base)
{
	unsigned long long value;

	proc_read_status_field(pid, label, base, &value);
	return value;
}

bool proc_takes_signal(pid_t pid, int signal_number)
{
	return read_status_field(pid, "\nSigCgt:", 16) >> (signal_number - 1) & 1;
}

uint64_t proc_own_private_bytes(void)
{
	return 1024 * (read_status_field(getpid(), "\nRssAnon:", 10) +
		       read_status_field(getpid(), "\nRssShmem:", 10));
}

bool proc_is_in_user_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/user", &status) && status.st_ino != FIRST_USER_NAMESPACE_INODE;
}
