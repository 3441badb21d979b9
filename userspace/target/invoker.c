#include "target/invoker.h"

#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, unsigned int *out_id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text || *text < '0' || *text > '9')
		return false;

	unsigned long id = strtoul(text, &end, 10);

	*out_id = id;
	return !*end && id < UINT32_MAX;
}

struct invoker invoker_find(void)
{
	struct invoker invoker = { 0 };

	invoker.via_sudo = !geteuid() && read_id("SUDO_UID", &invoker.uid) &&
			   read_id("SUDO_GID", &invoker.gid);
	return invoker;
}

bool invoker_become(const struct invoker *invoker)
{
	if (!invoker->via_sudo || !invoker->uid)
		return true;

	const struct passwd *user = getpwuid(invoker->uid);

	if (user && (setenv("HOME", user->pw_dir, true) || setenv("USER", user->pw_name, true) ||
		     setenv("LOGNAME", user->pw_name, true)))
		return false;
	if (user ? initgroups(user->pw_name, invoker->gid) : setgroups(0, NULL))
		return false;
	return !setgid(invoker->gid) && !setuid(invoker->uid);
}
