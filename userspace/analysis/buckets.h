/* A view's time by component: by the user's rules, or else by top-level package. */
#pragma once

#include "analysis/figures.h"
#include "analysis/regex.h"
#include "analysis/view.h"

#define BUCKET_OTHER "other"

struct bucket_rule {
	char *name;
	struct regex *regex;
	unsigned line;
	bool has_decided; /* set by buckets_sum(): some time is in the bucket because of it */
};

typedef VEC(struct bucket_rule) bucket_rules;

struct bucket {
	char *name;
	struct clock_times times;
};

/* gc and idle, then the rest by most CPU, then other. */
typedef VEC(struct bucket) bucket_list;

/* With no rules, by package. */
bucket_list buckets_sum(const struct profile *profile, const struct view *view,
			bucket_rules *rules);
void buckets_free(bucket_list *buckets);
void bucket_rules_free(bucket_rules *rules);
