#include "agent/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Linux's own number for nobody, so that an image needs no passwd file. */
#define NOBODY_ID 65534

static bool become(struct identity identity)
{
	return !setgroups(0, NULL) && !setresgid(identity.gid, identity.gid, identity.gid) &&
	       !setresuid(identity.uid, identity.uid, identity.uid);
}

/* Capabilities, a user namespace and a seccomp filter can each forbid it, so a child tries. */
static bool can_become(struct identity identity)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(!become(identity));
	/* In doubt, the real attempt is made, and its failure is fatal. */
	return pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || !status;
}

struct identity privileges_choose_identity(void)
{
	struct identity nobody = { NOBODY_ID, NOBODY_ID };

	return !geteuid() && can_become(nobody) ? nobody
						: (struct identity){ geteuid(), getegid() };
}

bool privileges_drop(struct identity identity, struct failure *failure)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	int capability = 0;

	/* This needs CAP_SETPCAP. Without it, no_new_privs still keeps an exec from gaining any. */
	while (!prctl(PR_CAPBSET_DROP, capability, 0, 0, 0))
		capability++;
	/* Not dumpable, so that the user's other processes can't read its secrets. */
	if ((identity.uid != geteuid() && !become(identity)) ||
	    syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		return fail(
			failure,
			"the network half can't give up its privileges: %s. Allow it capset and "
			"prctl, or run without --push and --listen.",
			strerror(errno));
	return true;
}

void privileges_drop_unneeded(bool needs_admin, bool needs_syslog)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);

	uint64_t held = sets[0].permitted | (uint64_t)sets[1].permitted << 32;
	uint64_t replacements = 1ULL << CAP_BPF | 1ULL << CAP_PERFMON;
	bool can_spare_admin = !needs_admin && (held & replacements) == replacements;
	uint64_t spare = held & ((uint64_t)can_spare_admin << CAP_SYS_ADMIN |
				 (uint64_t)!needs_syslog << CAP_SYSLOG);

	/* Whoever may write all of root's files can take anything back. */
	if (!spare || held & 1ULL << CAP_DAC_OVERRIDE)
		return;
	for (int word = 0; word < _LINUX_CAPABILITY_U32S_3; word++) {
		uint32_t kept = ~(uint32_t)(spare >> 32 * word);

		sets[word].effective &= kept;
		sets[word].permitted &= kept;
		sets[word].inheritable &= kept;
	}
	syscall(SYS_capset, &header, sets);
}
