/* What grew and shrank between two profiles. */
#pragma once

#include "analysis/view.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_CNT,
};

/* What each side's times are divided by. */
enum divisor {
	DIVISOR_UNCHOSEN,
	DIVISOR_NONE, /* whole runs are compared */
	DIVISOR_DURATION,
	DIVISOR_TOTAL, /* for an import that has no duration */
};

struct change {
	uint64_t time_ns[SIDE_CNT];
	uint64_t variance_us2[SIDE_CNT]; /* that sampling gives each time */
	double points;			 /* of the total before */
	double noise_points;
};

struct function_change {
	uint32_t key; /* its spelling, a string of the diff */
	uint32_t name;
	uint32_t short_file;
	bool is_named_frame; /* such as <unknown>, which is no code of the program's */
	struct change self;
	struct change judged_self; /* in the states that count against a limit */
	struct change total;
};

struct branch_change {
	struct branch_change_key {
		uint32_t parent; /* always an earlier one; branch 0 is the root */
		uint32_t spelling;
	} key;
	struct change total;
};

/* A function that either side has, as it was before it lost its folders. */
struct diff_function {
	uint32_t key; /* its spelling */
	uint32_t name;
	uint32_t short_file;
	uint32_t file;
	enum frame_kind kind;
	uint8_t owner; /* an enum code_owner */
	bool is_plumbing;
};

struct diff {
	const struct profile *profiles[SIDE_CNT];
	const struct view *view;
	enum divisor divisor;
	struct string_pool strings;
	uint64_t base_ns[SIDE_CNT]; /* the total that points are of */
	struct change total;
	struct change states[SAMPLE_STATE_CNT];
	struct table functions;
	struct table branches;
	struct table known_functions;
};

/* It takes lines and folders out of them, since these differ by release. */
struct diff *diff_new(struct profile *profiles[SIDE_CNT], const struct view *view,
		      enum divisor divisor);
void diff_free(struct diff *diff);

/* An import in microseconds doesn't say how many samples they rest on. */
bool diff_lacks_margins(const struct diff *diff, enum side side);
bool change_is_noise(const struct change *change);
/* Gives seconds, seconds for each second, or a share. */
double diff_normalise(const struct diff *diff, double amount_ns, enum side side);
/* One point, in that unit. */
double diff_point(const struct diff *diff);

struct growth {
	const struct change *change; /* NULL if nothing grew */
	const char *figure;
	const char *owner;
};

/* The growth to hold against a limit, among those that are noise or that are not. */
struct growth diff_find_growth(const struct diff *diff, bool is_noise, double limit_points);

static inline const char *diff_string(const struct diff *diff, uint32_t index)
{
	return string_pool_at(&diff->strings, index);
}
