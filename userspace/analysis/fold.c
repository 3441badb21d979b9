#include "analysis/fold.h"

#include "analysis/application.h"
#include "analysis/function_tree.h"
#include "analysis/reshape.h"
#include "util/text.h"

#include <string.h>

#define LINK_PASSES_ON_PERCENT 98

bool fold_is_plumbing(const struct profile *profile, const struct function *function)
{
	static const struct {
		const char *file_start;
		const char *name; /* unqualified; NULL for all in the file */
	} plumbing[] = {
		{ "<frozen importlib.", NULL },
		{ "<frozen zipimport>", NULL },
		{ "importlib/__init__.py", "import_module" },
		{ "<frozen runpy>", NULL },
		{ "runpy.py", NULL },
		{ "threading.py", "_bootstrap" },
		{ "threading.py", "_bootstrap_inner" },
		{ "threading.py", "run" },
		{ "multiprocessing/process.py", "_bootstrap" },
		{ "multiprocessing/process.py", "run" },
		{ "multiprocessing/spawn.py", "spawn_main" },
		{ "multiprocessing/spawn.py", "_main" },
	};
	const char *file = profile_string(profile, function->short_file);
	const char *name = profile_string(profile, function->key.name);
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; i < ARRAY_LEN(plumbing); i++) {
		if (text_starts_with(file, plumbing[i].file_start) &&
		    (!plumbing[i].name || !strcmp(dot ? dot + 1 : name, plumbing[i].name)))
			return true;
	}
	return function->hides_traceback ||
	       (function->key.kind == FRAME_NAMED && !strcmp(name, FRAME_NAME_NATIVE));
}

static void fold_plumbing(struct profile *profile)
{
	bool *is_hidden = alloc_zeroed(profile->functions.count, sizeof(*is_hidden));
	uint8_t *fates = alloc_zeroed(profile->nodes.count, sizeof(*fates));

	for (uint32_t i = 0; i < profile->functions.count; i++)
		is_hidden[i] = fold_is_plumbing(profile, profile_function(profile, i));
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		fates[node] =
			is_hidden[profile_node_function(profile, node)] ? NODE_SKIPPED : NODE_KEPT;
	reshape(profile, &(struct reshaping){ .fates = fates });
	free(fates);
	free(is_hidden);
}

/* <GC>, tasks and named frames stay however small, or their time would pass for their parent's. */
static void fold_small_nodes(struct profile *profile, const struct view *view)
{
	struct function_tree *tree = function_tree_new(profile, view);
	uint8_t *fates = alloc_zeroed(profile->nodes.count, sizeof(*fates));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		const struct branch *branch = function_tree_at(tree, tree->branch_of_node[node]);
		enum frame_kind kind = profile_function(profile, branch->key.function)->key.kind;

		if (function_tree_is_small(tree, branch) && kind != FRAME_GC &&
		    kind != FRAME_NAMED && kind != FRAME_TASK)
			fates[node] = NODE_SKIPPED;
	}
	function_tree_free(tree);
	reshape(profile, &(struct reshaping){ .fates = fates });
	free(fates);
}

static bool has_nearly_all(struct clock_times part, struct clock_times whole)
{
	return part.view_ns >= whole.view_ns / 100 * LINK_PASSES_ON_PERCENT &&
	       part.cpu_ns >= whole.cpu_ns / 100 * LINK_PASSES_ON_PERCENT;
}

static bool is_library_branch(const struct branch *branch, const uint8_t *owners)
{
	return branch->key.function != NO_FUNCTION && owners[branch->key.function] == OWNER_LIBRARY;
}

/* Of a chain of library frames that only call one another, the first and the last stay. */
static void fold_chains(struct profile *profile, const struct view *view, const char *packages)
{
	uint8_t *owners = application_find_owners(profile, packages);
	struct function_tree *tree = function_tree_new(profile, view);
	bool *is_link = alloc_zeroed(tree->branches.count, sizeof(*is_link));
	uint8_t *fates = alloc_zeroed(profile->nodes.count, sizeof(*fates));

	for (uint32_t i = 1; i < tree->branches.count; i++) {
		const struct branch *child = function_tree_at(tree, i);
		const struct branch *link = function_tree_at(tree, child->key.parent);

		is_link[child->key.parent] |=
			is_library_branch(child, owners) && is_library_branch(link, owners) &&
			is_library_branch(function_tree_at(tree, link->key.parent), owners) &&
			has_nearly_all(child->nested, link->nested);
	}
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		fates[node] = is_link[tree->branch_of_node[node]] ? NODE_SKIPPED : NODE_KEPT;
	function_tree_free(tree);
	reshape(profile, &(struct reshaping){ .fates = fates });
	free(fates);
	free(is_link);
	free(owners);
}

/* In this order, since stacks that differed only in plumbing may be large together. */
void fold(struct profile *profile, const struct view *view, const char *packages)
{
	fold_plumbing(profile);
	/* Other profilers cut off the folders that tell a library. */
	if (profile->kind != PROFILE_IMPORTED || packages)
		fold_chains(profile, view, packages);
	fold_small_nodes(profile, view);
}

bool fold_below_depth(struct profile *profile, uint32_t max_depth)
{
	uint32_t *depths = alloc_zeroed(profile->nodes.count, sizeof(*depths));
	uint8_t *fates = alloc_zeroed(profile->nodes.count, sizeof(*fates));
	bool has_deeper = false;

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		depths[node] = depths[profile_node(profile, node)->key.parent] + 1;
		fates[node] = depths[node] > max_depth ? NODE_SKIPPED : NODE_KEPT;
	}
	vec_for_each(segment, &profile->timeline)
		has_deeper |= depths[segment->node] > max_depth;
	if (has_deeper)
		reshape(profile, &(struct reshaping){ .fates = fates });
	free(fates);
	free(depths);
	return has_deeper;
}
