/*
 * sudo resets the environment of what it runs, but its own process keeps the user's, which root can
 * read in /proc. A launched command gets that, and the assignments that the user wrote on sudo's
 * command line. The rest of pitviper's own environment is root's: sudo's settings, PAM and root's
 * shell made it, and may have put secrets in it.
 *
 * Only the child that becomes the command calls this, and it installs the result after it has
 * dropped root's rights. So no variable of the user's can steer pitviper.
 */
#include "target/user_environment.h"

#include "target/proc.h"
#include "util/file.h"
#include "util/say.h"
#include "util/text.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

/* The most that the kernel lets an exec have, for its arguments and environment together. */
#define EXEC_WORDS_MAX_BYTES (6UL << 20)

typedef VEC(char *) variable_list;

static struct proc_words read_words(pid_t pid, const char *file)
{
	struct proc_words words = { 0 };

	words.bytes = file_read_start(proc_path(pid, file).text, EXEC_WORDS_MAX_BYTES, &words.size);
	return words;
}

/* Takes NAME=VALUE, in place of an earlier value. */
static void set_variable(variable_list *list, char *variable)
{
	size_t prefix_sz = strcspn(variable, "=") + 1;

	vec_for_each(known, list) {
		if (!strncmp(*known, variable, prefix_sz)) {
			*known = variable;
			return;
		}
	}
	vec_push(list, variable);
}

static bool starts_with_any(const char *variable, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(variable, *prefixes))
		prefixes++;
	return *prefixes;
}

/* As a whole word, or as a part of one between spaces, which is how sh -c gets its script. */
static bool words_have(struct proc_words words, const char *text)
{
	const char *end = words.bytes + words.size;
	size_t size = strlen(text);

	for (const char *at = words.bytes; at && (at = memmem(at, end - at, text, size)); at++) {
		if ((at == words.bytes || strchr(" ", at[-1])) && strchr(" ;", at[size]))
			return true;
	}
	return false;
}

/* Whether a shell or script between sudo and pitviper set it, other than for its own books. */
static bool was_set_after_sudo(const char *variable, struct proc_words from_sudo)
{
	static const char *const books[] = { "_=", "SHLVL=", "PWD=", "OLDPWD=", NULL };

	return !starts_with_any(variable, books) && !words_have(from_sudo, variable);
}

static void add_name(char **names, const char *variable)
{
	char *more = alloc_format("%s%s%.*s", *names ?: "", *names ? ", " : "",
				  (int)strcspn(variable, "="), variable);

	free(*names);
	*names = more;
}

static void add_own_variables(variable_list *list, uid_t uid, const struct sudo_call *call)
{
	struct proc_words typed = read_words(call->sudo_pid, "cmdline");
	struct proc_words from_sudo = read_words(call->command_pid, "environ");
	char *withheld = NULL;

	for (char **variable = environ; *variable; variable++) {
		bool is_new = from_sudo.bytes && was_set_after_sudo(*variable, from_sudo);

		if (words_have(typed, *variable) || (is_new && !uid))
			set_variable(list, *variable);
		else if (is_new)
			add_name(&withheld, *variable);
	}
	if (withheld)
		say("the command runs as the user who ran sudo, without what root's shell has set: "
		    "%s. To pass one, start the command with env NAME=VALUE.",
		    withheld);
	free(withheld);
	free(typed.bytes);
	free(from_sudo.bytes);
}

/* Root's shell may have changed folders since. */
static void correct_working_folder(variable_list *list, const char *claimed)
{
	struct stat there, here;
	char *path = claimed ? getcwd(NULL, 0) : NULL;

	if (path && !stat(".", &here) &&
	    (stat(claimed, &there) || there.st_dev != here.st_dev || there.st_ino != here.st_ino))
		set_variable(list, alloc_format("PWD=%s", path));
	free(path);
}

static void add_login_variables(variable_list *list, uid_t uid)
{
	static const char *const harmless[] = {
		"PATH=", "HOME=", "TERM=", "COLORTERM=", "LANG=", "LANGUAGE=", "LC_", "TZ=", NULL
	};
	const struct passwd *user = getpwuid(uid);

	for (char **variable = environ; *variable; variable++) {
		if (starts_with_any(*variable, harmless))
			set_variable(list, *variable);
	}
	if (user) {
		set_variable(list, alloc_format("HOME=%s", user->pw_dir));
		set_variable(list, alloc_format("USER=%s", user->pw_name));
		set_variable(list, alloc_format("LOGNAME=%s", user->pw_name));
		set_variable(list, alloc_format("SHELL=%s", user->pw_shell));
	}
	say("can't read the environment that user %u had before sudo, so the command gets only a "
	    "login's. That needs CAP_SYS_PTRACE, and the sudo still running above pitviper. To set "
	    "more, start the command with env NAME=VALUE.",
	    uid);
}

char **user_environment_build(const struct invoker *invoker, const struct sudo_call *call)
{
	struct proc_words users = read_words(call->sudo_pid, "environ");
	variable_list list = { 0 };

	if (!users.bytes && !invoker->uid)
		return environ;
	if (users.bytes) {
		for (size_t at = 0; at < users.size; at += strlen(users.bytes + at) + 1) {
			if (strchr(users.bytes + at, '='))
				vec_push(&list, users.bytes + at);
		}
		add_own_variables(&list, invoker->uid, call);
		correct_working_folder(&list, proc_find_variable(users, "PWD"));
	} else {
		add_login_variables(&list, invoker->uid);
	}
	vec_push(&list, NULL);
	return list.items;
}
