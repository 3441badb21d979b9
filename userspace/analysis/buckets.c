#include "analysis/buckets.h"

#include "analysis/native_pools.h"
#include "analysis/pattern.h"
#include "profile/short_file.h"
#include "util/text.h"

#include <string.h>

#define APPLICATION "application"
#define FROZEN_PREFIX "<frozen "

/* These are interned first, and 0 is the empty string. */
enum {
	UNDECIDED,
	BUCKET_OF_GC,
	BUCKET_OF_IDLE,
	BUCKET_OF_OTHER,
	FIRST_NAMED_BUCKET,
};

struct verdict {
	uint32_t bucket;
	struct bucket_rule *rule; /* NULL if none gave it */
};

struct sorter {
	const struct profile *profile;
	bucket_rules *rules;
	struct string_pool names;
};

/* Other profilers cut off the folder that would tell. */
static bool may_be_installed(const struct profile *profile, const char *file)
{
	return (profile->kind == PROFILE_IMPORTED && *file != '/') || short_file_is_installed(file);
}

/* Collapsed stacks spell a native frame like any other, and only its file tells. */
static bool is_native(const struct profile *profile, const struct function *function)
{
	const char *file = profile_string(profile, function->key.file);

	return frame_kind_is_native(function->key.kind) ||
	       (profile->kind == PROFILE_IMPORTED && *file != '<' && !text_ends_with(file, ".py"));
}

/* Generated and native code, builtins and regions have no package: they are their caller's. */
static uint32_t package_of(struct sorter *sorter, const struct function *function)
{
	const char *file = profile_string(sorter->profile, function->key.file);
	const char *start = profile_string(sorter->profile, function->short_file);

	if (function->key.kind == FRAME_NAMED) {
		const char *name = profile_string(sorter->profile, function->key.name);

		/* A program that isn't Python is spelled [nginx]. */
		return *name == '[' || !strcmp(name, FRAME_NAME_OVERHEAD)
			       ? string_pool_intern(&sorter->names, name)
			       : UNDECIDED;
	}
	if (is_native(sorter->profile, function))
		return UNDECIDED;
	if (text_starts_with(file, FROZEN_PREFIX))
		start = file + strlen(FROZEN_PREFIX);
	else if (!*file || *file == '<')
		return UNDECIDED;
	else if (!may_be_installed(sorter->profile, file))
		start = APPLICATION;

	char *name = alloc_format("%.*s", (int)strcspn(start, "/.>"), start);
	uint32_t bucket = string_pool_intern(&sorter->names, name);

	free(name);
	/* A package may have the name of one of the fixed buckets. */
	return bucket < FIRST_NAMED_BUCKET ? BUCKET_OF_OTHER : bucket;
}

/* A frame has two spellings, and the earliest rule that matches either wins. */
struct rule_search {
	bucket_rules *rules;
	size_t best;
};

static bool find_earlier_rule(void *context, const char *spelled)
{
	struct rule_search *search = context;

	for (size_t i = 0; i < search->best; i++) {
		if (regex_finds(search->rules->items[i].regex, spelled))
			search->best = i;
	}
	return false;
}

static struct verdict verdict_of(struct sorter *sorter, const struct rule_search *search)
{
	if (search->best == sorter->rules->count)
		return (struct verdict){ UNDECIDED };

	struct bucket_rule *rule = &sorter->rules->items[search->best];

	return (struct verdict){ string_pool_intern(&sorter->names, rule->name), rule };
}

static struct verdict judge_frame(struct sorter *sorter, uint32_t frame)
{
	const struct profile *profile = sorter->profile;
	struct rule_search search = { sorter->rules, sorter->rules->count };

	if (!sorter->rules->count)
		return (struct verdict){ package_of(
			sorter,
			profile_function(profile, profile_frame(profile, frame)->key.function)) };
	pattern_test_frame(profile, frame, find_earlier_rule, &search);
	return verdict_of(sorter, &search);
}

static struct verdict judge_state(struct sorter *sorter, enum thread_state state)
{
	struct rule_search search = { sorter->rules, sorter->rules->count };

	if (state == STATE_GC || state == STATE_IDLE)
		return (struct verdict){ state == STATE_GC ? BUCKET_OF_GC : BUCKET_OF_IDLE };
	if (state_names[state].frame)
		find_earlier_rule(&search, state_names[state].frame);
	return verdict_of(sorter, &search);
}

/* The frame nearest to the leaf that has a verdict decides. */
static struct verdict *judge_nodes(struct sorter *sorter)
{
	const struct profile *profile = sorter->profile;
	struct verdict *frames = alloc_zeroed(profile->frames.count, sizeof(*frames));
	struct verdict *nodes = alloc_zeroed(profile->nodes.count, sizeof(*nodes));

	for (uint32_t i = 0; i < profile->frames.count; i++)
		frames[i] = judge_frame(sorter, i);
	nodes[ROOT_NODE].bucket = BUCKET_OF_OTHER;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		const struct node_key *key = &profile_node(profile, node)->key;

		nodes[node] = frames[key->frame].bucket ? frames[key->frame] : nodes[key->parent];
	}
	free(frames);
	return nodes;
}

/* For each thread: that of its library, if it is a native pool's. Rules see its frames instead. */
static uint32_t *find_pool_buckets(struct sorter *sorter, const struct view *view)
{
	const struct profile *profile = sorter->profile;
	uint32_t *buckets = alloc_zeroed(profile->threads.count, sizeof(*buckets));
	struct native_pools pools = native_pools_find(profile, view);

	for (uint32_t i = 0; !sorter->rules->count && i < profile->threads.count; i++) {
		uint32_t bucket = string_pool_intern(
			&sorter->names,
			string_pool_at(&pools.libraries, pools.library_of_thread[i]));

		buckets[i] = bucket < FIRST_NAMED_BUCKET ? UNDECIDED : bucket;
	}
	native_pools_free(&pools);
	return buckets;
}

static int most_cpu_first(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;
	int by_time = compare_numbers(b->times.cpu_ns, a->times.cpu_ns)
			      ?: compare_numbers(b->times.view_ns, a->times.view_ns);

	return by_time ?: strcmp(a->name, b->name);
}

static bucket_list list_buckets(const struct sorter *sorter, const struct clock_times *times)
{
	bucket_list list = { 0 };

	for (uint32_t i = BUCKET_OF_GC; i < sorter->names.entries.count; i++) {
		/* Scripts can count on the fixed buckets and on those of their rules. */
		if (i != BUCKET_OF_OTHER &&
		    (i < FIRST_NAMED_BUCKET || sorter->rules->count || times[i].view_ns))
			vec_push(&list,
				 (struct bucket){ alloc_string(string_pool_at(&sorter->names, i)),
						  times[i] });
	}
	if (list.count > BUCKET_OF_IDLE)
		qsort(list.items + BUCKET_OF_IDLE, list.count - BUCKET_OF_IDLE, sizeof(*list.items),
		      most_cpu_first);
	vec_push(&list, (struct bucket){ alloc_string(BUCKET_OTHER), times[BUCKET_OF_OTHER] });
	return list;
}

bucket_list buckets_sum(const struct profile *profile, const struct view *view, bucket_rules *rules)
{
	struct sorter sorter = { profile, rules };
	struct verdict states[SAMPLE_STATE_CNT];

	string_pool_init(&sorter.names);
	string_pool_intern(&sorter.names, state_names[STATE_GC].key);
	string_pool_intern(&sorter.names, state_names[STATE_IDLE].key);
	string_pool_intern(&sorter.names, BUCKET_OTHER);
	vec_for_each(rule, rules)
		string_pool_intern(&sorter.names, rule->name);
	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		states[state] = judge_state(&sorter, state);

	struct verdict *nodes = judge_nodes(&sorter);
	uint32_t *pool_buckets = find_pool_buckets(&sorter, view);
	struct clock_times *times = alloc_zeroed(sorter.names.entries.count, sizeof(*times));

	table_for_each(const struct sample, sample, &profile->samples) {
		struct verdict verdict = states[sample->key.state].bucket
						 ? states[sample->key.state]
						 : nodes[sample->key.node];

		if (verdict.bucket == BUCKET_OF_OTHER && pool_buckets[sample->key.thread])
			verdict.bucket = pool_buckets[sample->key.thread];
		if (!sample->time_ns || !view_has_sample(view, profile, sample))
			continue;
		clock_times_add(&times[verdict.bucket], sample_times(sample));
		if (verdict.rule)
			verdict.rule->has_decided = true;
	}

	bucket_list list = list_buckets(&sorter, times);

	free(times);
	free(pool_buckets);
	free(nodes);
	string_pool_free(&sorter.names);
	return list;
}

void buckets_free(bucket_list *buckets)
{
	vec_for_each(bucket, buckets)
		free(bucket->name);
	free(buckets->items);
}

void bucket_rules_free(bucket_rules *rules)
{
	vec_for_each(rule, rules) {
		free(rule->name);
		regex_free(rule->regex);
	}
	free(rules->items);
}
