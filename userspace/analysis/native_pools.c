/*
 * A pool's thread never has a Python frame. Its library is the outermost one in its native stacks,
 * or without those the package that its name starts with, as in polars-3.
 *
 * Nothing records whose job a pool is working on. So its CPU time is shared among the stacks of
 * its process that waited on a lock in that library, by how long they waited. If none did, as with
 * OpenBLAS, the callers work alongside it, and their CPU time in the library decides.
 */
#include "analysis/native_pools.h"

#include "profile/short_file.h"
#include "util/split.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

struct node_library {
	uint32_t library;
	bool has_python;
};

struct thread_facts {
	bool has_python;
	uint64_t most_ns; /* at one stack whose library is known */
};

struct pool {
	struct pool_key {
		uint32_t process;
		uint32_t library;
	} key;
	uint64_t cpu_ns;
	struct split by_wait;
	struct split by_cpu;
};

/* polars has its code in _polars_runtime_32, and numpy its BLAS in numpy.libs. */
static uint32_t intern_library(struct string_pool *libraries, const char *path)
{
	const char *start = path + strspn(path, "_");
	char *name = alloc_format("%.*s", (int)strcspn(start, "/.-"), start);
	char *suffix = strstr(name, "_runtime");

	if (suffix)
		*suffix = '\0';

	uint32_t library = string_pool_intern(libraries, name);

	free(name);
	return library;
}

static uint32_t library_of(const struct profile *profile, const struct function *function,
			   struct string_pool *libraries)
{
	static const char *const runtimes[] = { "libc.",  "libc-", "libpthread", "libstdc++",
						"libgcc", "libm.", "ld-",	 "[" };
	const struct mapping *mapping = profile_mapping_of(profile, function);
	const char *path =
		profile_string(profile, mapping ? mapping->key.path : function->key.file);

	if (short_file_is_of_package(path))
		return intern_library(libraries, short_file_after_usual_root(path));
	if (!mapping || mapping->is_interpreter)
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++) {
		if (text_starts_with(text_base_name(path), runtimes[i]))
			return 0;
	}
	return intern_library(libraries, text_base_name(path));
}

/* Under a Python frame it is the innermost library, and elsewhere the outermost. */
static struct node_library *find_libraries(const struct profile *profile,
					   struct string_pool *libraries)
{
	struct node_library *nodes = alloc_zeroed(profile->nodes.count, sizeof(*nodes));
	uint32_t *of_function = alloc_zeroed(profile->functions.count, sizeof(*of_function));

	for (uint32_t i = 0; i < profile->functions.count; i++)
		of_function[i] = library_of(profile, profile_function(profile, i), libraries);
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		uint32_t function = profile_node_function(profile, node),
			 own = of_function[function];

		nodes[node] = nodes[profile_node(profile, node)->key.parent];
		if (profile_function(profile, function)->key.kind == FRAME_PYTHON)
			nodes[node] = (struct node_library){ own, true };
		else if (own && (nodes[node].has_python || !nodes[node].library))
			nodes[node].library = own;
	}
	free(of_function);
	return nodes;
}

static uint32_t library_by_name(const struct string_pool *libraries, const char *thread_name)
{
	char *name = alloc_string(thread_name);
	size_t size = strcspn(name, "-: ");

	while (size && (isdigit((unsigned char)name[size - 1]) || name[size - 1] == '_'))
		size--;
	name[size] = '\0';

	uint32_t library = string_pool_find(libraries, name);

	free(name);
	return library;
}

/* Returns whether each thread is a pool's. */
static bool *find_threads(const struct profile *profile, const struct node_library *nodes,
			  struct native_pools *pools)
{
	struct thread_facts *facts = alloc_zeroed(profile->threads.count, sizeof(*facts));
	bool *are_pooled = alloc_zeroed(profile->threads.count, sizeof(*are_pooled));

	table_for_each(const struct sample, sample, &profile->samples) {
		struct thread_facts *thread = &facts[sample->key.thread];

		thread->has_python |= nodes[sample->key.node].has_python;
		if (nodes[sample->key.node].library && sample->time_ns > thread->most_ns) {
			thread->most_ns = sample->time_ns;
			pools->library_of_thread[sample->key.thread] =
				nodes[sample->key.node].library;
		}
	}
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = profile_thread(profile, i);
		const struct process *process = profile_process(profile, thread->key.process);
		uint32_t *library = &pools->library_of_thread[i];

		are_pooled[i] = !facts[i].has_python && process->python &&
				thread->key.tid != process->key.pid;
		*library = !are_pooled[i] ? 0 : *library ?: library_by_name(&pools->libraries, profile_string(profile, thread->name));
	}
	free(facts);
	return are_pooled;
}

static struct split *split_for(struct pool *pool, enum thread_state state)
{
	return !pool			  ? NULL
	       : state == STATE_LOCK_WAIT ? &pool->by_wait
	       : state == STATE_CPU	  ? &pool->by_cpu
					  : NULL;
}

static struct pool *pool_called(const struct profile *profile, const struct table *table,
				const struct node_library *nodes, const struct sample *sample)
{
	struct pool_key key = { profile_thread(profile, sample->key.thread)->key.process,
				nodes[sample->key.node].library };

	return key.library && nodes[sample->key.node].has_python ? table_find(table, &key) : NULL;
}

static void share_out(const struct profile *profile, const struct view *view,
		      const struct node_library *nodes, struct table *table,
		      struct native_pools *pools)
{
	table_for_each(const struct sample, sample, &profile->samples) {
		struct split *split =
			split_for(pool_called(profile, table, nodes, sample), sample->key.state);

		if (split && view_has_thread(view, profile, sample->key.thread))
			split->weight_sum += sample->time_ns;
	}
	table_for_each(const struct sample, sample, &profile->samples) {
		struct pool *pool = pool_called(profile, table, nodes, sample);
		struct split *split = split_for(pool, sample->key.state);

		if (split && view_has_thread(view, profile, sample->key.thread) &&
		    (split == &pool->by_wait || !pool->by_wait.weight_sum))
			vec_push(&pools->shares,
				 (struct pool_share){
					 sample->key.node, pool->key.library,
					 split_take(split, pool->cpu_ns, sample->time_ns) });
	}
	table_for_each(const struct pool, pool, table)
		pools->unshared_cpu_ns +=
			pool->cpu_ns - pool->by_wait.given_ns - pool->by_cpu.given_ns;
}

struct native_pools native_pools_find(const struct profile *profile, const struct view *view)
{
	struct native_pools pools = { .library_of_thread = alloc_zeroed(profile->threads.count,
									sizeof(uint32_t)) };
	struct table table = TABLE_OF(struct pool);

	string_pool_init(&pools.libraries);

	struct node_library *nodes = find_libraries(profile, &pools.libraries);
	bool *are_pooled = find_threads(profile, nodes, &pools);

	table_for_each(const struct sample, sample, &profile->samples) {
		struct pool_key key = { profile_thread(profile, sample->key.thread)->key.process,
					pools.library_of_thread[sample->key.thread] };

		if (are_pooled[sample->key.thread] && sample->key.state == STATE_CPU &&
		    view_has_sample(view, profile, sample))
			((struct pool *)table_upsert(&table, &key))->cpu_ns += sample->time_ns;
	}
	if (table.count)
		share_out(profile, view, nodes, &table, &pools);
	table_clear(&table);
	free(are_pooled);
	free(nodes);
	return pools;
}

void native_pools_free(struct native_pools *pools)
{
	string_pool_free(&pools->libraries);
	free(pools->library_of_thread);
	free(pools->shares.items);
}
