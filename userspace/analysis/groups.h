/* A summary's time by process, by the value of a process's label, or by endpoint. */
#pragma once

#include "analysis/order.h"
#include "analysis/request_figures.h"

#define GROUPS_BY_PROCESS "process"

struct group {
	char *value;	  /* empty for the processes that lack the label; by process, the command */
	uint32_t process; /* the first of them */
	uint32_t process_cnt;
	uint32_t thread_cnt;
	uint64_t state_ns[SAMPLE_STATE_CNT];
	struct clock_times times;
	struct request_row requests; /* of an endpoint */
};

struct groups {
	const char *by; /* a label's name, GROUPS_BY_PROCESS, or NULL if none were asked for */
	bool is_by_process;
	bool is_by_endpoint;
	VEC(struct group) rows; /* in any order, those that lack the label come last */
};

bool groups_suit_order(const char *by, enum order_key key);
struct groups groups_sum(const struct summary *summary, const char *by, struct order order);
void group_add(struct group *sum, const struct group *more);
void groups_free(struct groups *groups);

static inline bool group_lacks_label(const struct groups *groups, const struct group *group)
{
	return !groups->is_by_process && !*group->value;
}
