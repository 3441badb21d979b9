/*
 * Kubernetes names a pod after its owner:
 *
 *     Deployment   NAME-HASH-RANDOM
 *     DaemonSet    NAME-RANDOM
 *     Job          NAME-RANDOM, or with indexes NAME-INDEX-RANDOM. Its own NAME may end in -RANDOM
 *     CronJob      as a Job whose name is NAME-MINUTES
 *     StatefulSet  NAME-INDEX
 *
 * What comes before RANDOM is cut at 58 characters, which can take its dash and any part of HASH or
 * MINUTES. An INDEX stays whole.
 */
#include "target/pod_name.h"

#include "util/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define DIGITS "0123456789"
/* Of HASH and RANDOM. */
#define GENERATED_CHARS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_CHARS 5
#define HASH_MAX_CHARS 10
#define MINUTES_CHARS 8
#define PREFIX_MAX_CHARS 58

/* Cuts off a last part that has only these characters, and this many. */
static bool cut_suffix(char *name, const char *chars, size_t min_cnt, size_t max_cnt)
{
	char *dash = strrchr(name, '-');
	size_t count = dash ? strlen(dash + 1) : 0;
	bool is_suffix = dash > name && count >= min_cnt && count <= max_cnt &&
			 strspn(dash + 1, chars) == count;

	if (is_suffix)
		*dash = '\0';
	return is_suffix;
}

/* The prefix of a name that has the greatest length, and so may have been cut. */
static void cut_longest_prefix(char *name)
{
	name[PREFIX_MAX_CHARS - (name[PREFIX_MAX_CHARS - 1] == '-')] = '\0';
	if (!cut_suffix(name, DIGITS, 1, MINUTES_CHARS))
		cut_suffix(name, GENERATED_CHARS, 1, HASH_MAX_CHARS);
	/* That may have been an index. */
	cut_suffix(name, DIGITS, 0, MINUTES_CHARS);
}

char *pod_name_of_owner(const char *pod)
{
	char *name = pod ? alloc_string(pod) : NULL;

	if (!name)
		return NULL;
	if (strlen(name) == PREFIX_MAX_CHARS + RANDOM_CHARS &&
	    strspn(name + PREFIX_MAX_CHARS, GENERATED_CHARS) == RANDOM_CHARS) {
		cut_longest_prefix(name);
	} else if (!cut_suffix(name, GENERATED_CHARS, RANDOM_CHARS, RANDOM_CHARS)) {
		cut_suffix(name, DIGITS, 1, SIZE_MAX);
	} else if (!cut_suffix(name, DIGITS, MINUTES_CHARS, MINUTES_CHARS) &&
		   !cut_suffix(name, GENERATED_CHARS, RANDOM_CHARS + 1, HASH_MAX_CHARS)) {
		cut_suffix(name, DIGITS, 1, SIZE_MAX);
		if (!cut_suffix(name, DIGITS, MINUTES_CHARS, MINUTES_CHARS))
			cut_suffix(name, GENERATED_CHARS, RANDOM_CHARS, RANDOM_CHARS);
	}
	return name;
}
