#include "util/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#define RESERVE_CNT 24
#define ADVISED_MIN_LIMIT 4096ULL

void descriptors_raise_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

bool descriptors_check_room(unsigned int wanted_cnt, struct failure *failure)
{
	unsigned int missing_cnt = wanted_cnt + RESERVE_CNT;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	/* The kernel gives out the lowest number, so the free ones are found soonest from the top.
	 */
	for (int fd = (int)limit.rlim_cur - 1; fd >= 0 && missing_cnt; fd--)
		missing_cnt -= fcntl(fd, F_GETFD) < 0;
	if (!missing_cnt)
		return true;

	unsigned long long advised = 4 * (limit.rlim_cur + wanted_cnt);

	failure_set(
		failure,
		"pitviper's limit of %llu open descriptors is too low. Raise it: ulimit -n %llu, "
		"or LimitNOFILE under systemd, or --ulimit nofile for a container.",
		(unsigned long long)limit.rlim_cur,
		advised > ADVISED_MIN_LIMIT ? advised : ADVISED_MIN_LIMIT);
	errno = EMFILE;
	return false;
}
