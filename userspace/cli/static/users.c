/*
 * In place of glibc's getpwuid() and initgroups(). Those load the host's NSS modules, and with them
 * a second libc, which crashes a static program unless it is the same release. These read the
 * files, and ask the host's getent about users and groups from elsewhere, such as LDAP.
 */
#include "util/alloc.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define GETENT_PATH "/usr/bin/getent"

typedef VEC(gid_t) group_list;

/* Returns its output, or NULL. Not a pipe, since fgetpwent() reads only what can seek. */
static FILE *ask_getent(const char *database, const char *key)
{
	const char *argv[] = { "getent", "--", database, key, NULL };
	posix_spawn_file_actions_t actions;
	int fd = memfd_create("getent", MFD_CLOEXEC);
	pid_t pid;

	if (fd < 0)
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	if (!posix_spawn(&pid, GETENT_PATH, &actions, NULL, (char **)argv, (char *[]){ NULL }))
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	posix_spawn_file_actions_destroy(&actions);
	lseek(fd, 0, SEEK_SET);
	return fdopen(fd, "r");
}

/* Closes the entries, which may be NULL. */
static struct passwd *find_user(FILE *entries, uid_t uid)
{
	struct passwd *user;

	if (!entries)
		return NULL;
	while ((user = fgetpwent(entries)) && user->pw_uid != uid)
		;
	fclose(entries);
	return user;
}

struct passwd *getpwuid(uid_t uid)
{
	struct passwd *user = find_user(fopen("/etc/passwd", "re"), uid);
	char key[16];

	snprintf(key, sizeof(key), "%u", uid);
	return user ?: find_user(ask_getent("passwd", key), uid);
}

static void add_group(group_list *groups, gid_t gid)
{
	vec_for_each(known, groups) {
		if (*known == gid)
			return;
	}
	vec_push(groups, gid);
}

static void add_groups_from_file(group_list *groups, const char *name)
{
	FILE *entries = fopen("/etc/group", "re");

	if (!entries)
		return;
	for (const struct group *group; (group = fgetgrent(entries));) {
		for (char **member = group->gr_mem; *member; member++) {
			if (!strcmp(*member, name))
				add_group(groups, group->gr_gid);
		}
	}
	fclose(entries);
}

/* The answer is the name, which may have spaces, and then the ids. */
static void add_groups_from_getent(group_list *groups, const char *name)
{
	FILE *answer = ask_getent("initgroups", name);
	char *line = NULL;

	if (!answer)
		return;
	if (getline(&line, &(size_t){ 0 }, answer) > (ssize_t)strlen(name)) {
		for (char *at = line + strlen(name), *end;; at = end) {
			gid_t gid = strtoul(at, &end, 10);

			if (end == at)
				break;
			add_group(groups, gid);
		}
	}
	free(line);
	fclose(answer);
}

int initgroups(const char *name, gid_t gid)
{
	group_list groups = { 0 };

	add_group(&groups, gid);
	add_groups_from_file(&groups, name);
	add_groups_from_getent(&groups, name);

	int result = setgroups(groups.count, groups.items);

	free(groups.items);
	return result;
}
