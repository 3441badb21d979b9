#include "dump/dump_greenlets.h"

#include "cpython/greenlets.h"
#include "util/table.h"

#define GREENLET_READ_TRIES 8

struct stack_count {
	uint64_t key; /* a stack's id */
	uint32_t count;
};

static const char *const listing_notes[] = {
	[TRACKED_CHANGING] = "Some greenlets may be missing, since the process kept making or "
			     "collecting objects. Dump it again.",
	[TRACKED_TOO_MANY] = "Some greenlets may be missing, since only 2 million of the process's "
			     "objects are searched.",
	[TRACKED_IN_NO_LIST] = "Suspended greenlets can't be found in a free-threaded build.",
};

/* One that is resumed meanwhile has a torn stack, so it counts only if two reads in a row agree. */
static bool read_steadily(const struct interpreter *interpreter, struct walk *walk, uint64_t addr,
			  bool *is_any_unread)
{
	uint64_t stack_id = 0;

	for (int try = 0; try < GREENLET_READ_TRIES; try++) {
		if (!py_read_suspended_greenlet(interpreter, walk, addr))
			return false;
		if (walk->stack.stack_id == stack_id && walk->stack.end <= STACK_TRUNCATED)
			return true;
		stack_id = walk->stack.stack_id;
	}
	*is_any_unread = true;
	return false;
}

static int most_first(const void *left, const void *right)
{
	const struct snapshot_greenlets *a = left, *b = right;

	return compare_numbers(b->count, a->count) ?: compare_numbers(a->key, b->key);
}

/* Stacks that differ only in their instructions have the same lines, and so the same node. */
static void export_stacks(const struct table *stacks, struct catalog_export *export,
			  struct snapshot_process *process)
{
	struct table nodes = TABLE_OF(struct snapshot_greenlets);
	struct exported_stack stack;

	table_for_each(const struct stack_count, counted, stacks) {
		catalog_export_stack(export, counted->key, &stack);
		((struct snapshot_greenlets *)table_upsert(&nodes, &stack.node))->count +=
			counted->count;
	}
	table_for_each(const struct snapshot_greenlets, alike, &nodes)
		vec_push(&process->greenlets, *alike);
	vec_sort(&process->greenlets, most_first);
	table_clear(&nodes);
}

void dump_greenlets(const struct interpreter *interpreter, struct walk *walk,
		    struct import_roots *roots, struct profile *profile,
		    struct snapshot_process *process)
{
	struct table addrs = SET_OF(uint64_t), stacks = TABLE_OF(struct stack_count);
	enum tracked_listing listing = py_find_greenlets(interpreter, &addrs);
	uint64_t type_addr = addrs.count ? py_greenlet_type(interpreter) : 0;
	bool is_any_unread = false;
	struct catalog catalog;

	catalog_init(&catalog);
	table_for_each(const uint64_t, addr, &addrs) {
		/* One may have ended since the search, and another object have its address. */
		if (!read_steadily(interpreter, walk, *addr, &is_any_unread) ||
		    !py_is_greenlet(&interpreter->heap, type_addr, *addr))
			continue;
		catalog_name_walked_functions(&catalog, walk);
		catalog_add_stack(&catalog, &walk->stack);
		((struct stack_count *)table_upsert(&stacks, &walk->stack.stack_id))->count++;
	}

	struct catalog_export *export = catalog_export_new(&catalog, roots, profile);

	export_stacks(&stacks, export, process);
	if (listing != TRACKED_WHOLE)
		profile_add_remark(profile, &profile->notes, listing_notes[listing]);
	if (is_any_unread)
		profile_add_remark(profile, &profile->notes,
				   "A greenlet whose stack kept changing is left out.");
	catalog_export_free(export);
	catalog_free(&catalog);
	table_clear(&stacks);
	table_clear(&addrs);
}
