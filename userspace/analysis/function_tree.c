#include "analysis/function_tree.h"

#define SMALL_PERCENT 1

static uint32_t add_branch(struct function_tree *tree, struct branch_key key)
{
	uint32_t depth = tree->branches.count ? function_tree_at(tree, key.parent)->depth + 1 : 0;
	uint32_t index = table_intern(&tree->branches, &key);

	((struct branch *)table_at(&tree->branches, index))->depth = depth;
	return index;
}

static void add_sample(struct function_tree *tree, const struct view *view,
		       const struct sample *sample)
{
	uint32_t index = tree->branch_of_node[sample->key.node];
	struct branch *branch = table_at(&tree->branches, index);

	branch->call_cnt += sample->call_cnt;
	branch->resume_cnt += sample->resume_cnt;
	branch->spawned_ns += view_spawned_ns(view, sample);
	if (!view_has_state(view, sample->key.state))
		return;
	if (state_names[sample->key.state].frame)
		index = add_branch(tree,
				   (struct branch_key){ index, NO_FUNCTION, sample->key.state });
	branch = table_at(&tree->branches, index);
	clock_times_add(&branch->total, sample_times(sample));
	branch->nested = branch->total;
}

static void roll_up(struct function_tree *tree, const struct view *view)
{
	struct branch *branches = table_at(&tree->branches, 0);

	for (uint32_t index = tree->branches.count - 1; index; index--) {
		struct branch *branch = &branches[index];
		bool begins_stack =
			view->clock == VIEW_CLOCK_TASK && branch->key.function != NO_FUNCTION &&
			profile_function(tree->profile, branch->key.function)->key.kind ==
				FRAME_TASK;

		clock_times_add(&branches[branch->key.parent].nested, branch->nested);
		clock_times_add(&branches[begins_stack ? 0 : branch->key.parent].total,
				branch->total);
		branch->total.view_ns += branch->spawned_ns;
	}
}

struct function_tree *function_tree_new(const struct profile *profile, const struct view *view)
{
	struct function_tree *tree = alloc_zeroed(1, sizeof(*tree));

	tree->profile = profile;
	tree->branches = TABLE_OF(struct branch);
	tree->branch_of_node = alloc_zeroed(profile->nodes.count, sizeof(uint32_t));
	add_branch(tree, (struct branch_key){ UINT32_MAX, NO_FUNCTION });
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		tree->branch_of_node[node] = add_branch(
			tree, (struct branch_key){
				      tree->branch_of_node[profile_node(profile, node)->key.parent],
				      profile_node_function(profile, node) });
	table_for_each(const struct sample, sample, &profile->samples) {
		if (view_has_thread(view, profile, sample->key.thread))
			add_sample(tree, view, sample);
	}
	roll_up(tree, view);
	return tree;
}

void function_tree_free(struct function_tree *tree)
{
	if (!tree)
		return;
	table_clear(&tree->branches);
	free(tree->branch_of_node);
	free(tree);
}

static bool is_small_part(uint64_t part_ns, uint64_t whole_ns)
{
	return !part_ns ||
	       (unsigned __int128)part_ns * 100 < (unsigned __int128)whole_ns * SMALL_PERCENT;
}

bool function_tree_is_small(const struct function_tree *tree, const struct branch *branch)
{
	struct clock_times whole = function_tree_at(tree, 0)->total;

	return is_small_part(branch->nested.view_ns, whole.view_ns) &&
	       is_small_part(branch->nested.cpu_ns, whole.cpu_ns);
}

static int by_parent_then_least_time(const void *left, const void *right)
{
	const struct branch *a = *(const struct branch *const *)left;
	const struct branch *b = *(const struct branch *const *)right;
	int by_time = compare_numbers(a->nested.cpu_ns, b->nested.cpu_ns)
			      ?: compare_numbers(a->nested.view_ns, b->nested.view_ns);

	return compare_numbers(a->key.parent, b->key.parent) ?: by_time ?: compare_numbers(b, a);
}

/* A branch with neither time nor counts is listed for the sake of one below it that has counts. */
static branch_list list_used(const struct function_tree *tree)
{
	bool *is_used = alloc_zeroed(tree->branches.count, sizeof(*is_used));
	branch_list used = { 0 };

	for (uint32_t index = tree->branches.count - 1; index; index--) {
		const struct branch *branch = function_tree_at(tree, index);

		if (is_used[index] || branch->total.view_ns || branch->call_cnt ||
		    branch->resume_cnt) {
			is_used[branch->key.parent] = true;
			vec_push(&used, branch);
		}
	}
	free(is_used);
	return used;
}

branch_list function_tree_list(const struct function_tree *tree)
{
	branch_list sorted = list_used(tree), pending = { 0 }, listed = { 0 };
	size_t *first_children = alloc_zeroed(tree->branches.count, sizeof(*first_children));

	vec_sort(&sorted, by_parent_then_least_time);
	for (size_t i = sorted.count; i--;)
		first_children[sorted.items[i]->key.parent] = i;
	for (uint32_t index = 0;;) {
		for (size_t i = first_children[index];
		     i < sorted.count && sorted.items[i]->key.parent == index; i++)
			vec_push(&pending, sorted.items[i]);
		if (!pending.count)
			break;

		const struct branch *next = pending.items[--pending.count];

		vec_push(&listed, next);
		index = next - function_tree_at(tree, 0);
	}
	free(first_children);
	free(pending.items);
	free(sorted.items);
	return listed;
}
