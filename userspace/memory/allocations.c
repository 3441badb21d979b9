/*
 * A block of S bytes is sampled with the chance 1 - exp(-S / gap), and stands for S over that.
 *
 * To copy every site's sum at each new peak would take too long while a process grows. So peaks
 * are numbered, and a site notes what it had only when it first changes after the latest one.
 */
#include "memory/allocations.h"

#include "stacks/profile_export.h"

#include <math.h>

#define BLOCK_MAX_BYTES (1ULL << 46)
#define DEAD_BLOCKS_MIN_CNT 4096
#define ENDED_THREADS_NAME "<ended threads>"

struct site {
	struct site_key {
		uint64_t stack_id;
		uint64_t thread_id;
	} key;
	uint64_t live_bytes;
	uint64_t allocated_bytes; /* in the open window */
	uint64_t peak_bytes;
	uint64_t peak_serial; /* of the peak that peak_bytes is of */
};

struct block {
	uint64_t key; /* its address */
	struct site_key site;
	uint64_t weight_bytes; /* 0 once it is free */
};

struct process_sums {
	struct table sites;
	struct table blocks;
	uint64_t live_block_cnt;
	uint64_t live_bytes;
	uint64_t peak_bytes;
	uint64_t peak_serial;
	uint64_t image_id;
};

struct allocations {
	struct process_table *table;
	struct stack_store *store;
	struct side_table *processes;
};

static void release_process(void *item)
{
	struct process_sums *sums = item;

	table_clear(&sums->sites);
	table_clear(&sums->blocks);
}

struct allocations *allocations_new(struct process_table *table, struct stack_store *store)
{
	struct allocations allocations = {
		table, store, side_table_new(sizeof(struct process_sums), release_process)
	};

	return alloc_copy(&allocations, sizeof(allocations));
}

void allocations_free(struct allocations *allocations)
{
	if (!allocations)
		return;
	side_table_free(allocations->processes);
	free(allocations);
}

static uint64_t bytes_at_peak(const struct process_sums *sums, const struct site *site)
{
	return site->peak_serial == sums->peak_serial ? site->peak_bytes : site->live_bytes;
}

static struct site *site_to_change(struct process_sums *sums, const struct site_key *key)
{
	struct site *site = table_upsert(&sums->sites, key);

	site->peak_bytes = bytes_at_peak(sums, site);
	site->peak_serial = sums->peak_serial;
	return site;
}

static void end_block(struct process_sums *sums, struct block *block)
{
	if (!block || !block->weight_bytes)
		return;
	site_to_change(sums, &block->site)->live_bytes -= block->weight_bytes;
	sums->live_bytes -= block->weight_bytes;
	sums->live_block_cnt--;
	block->weight_bytes = 0;
}

static void drop_dead_blocks(struct process_sums *sums)
{
	struct table old = sums->blocks;

	sums->blocks = TABLE_OF(struct block);
	table_for_each(const struct block, block, &old) {
		if (block->weight_bytes)
			*(struct block *)table_upsert(&sums->blocks, &block->key) = *block;
	}
	table_clear(&old);
}

static void begin_block(struct process_sums *sums, const struct allocation_record *record)
{
	double size = (double)min_u64(max_u64(record->size, 1), BLOCK_MAX_BYTES);
	struct block block = { record->addr,
			       { record->stack_id, record->thread_id },
			       (uint64_t)(size / -expm1(-size / MEMORY_GAP_BYTES)) };
	struct site *site = site_to_change(sums, &block.site);

	site->allocated_bytes += block.weight_bytes;
	if (record->kind != BLOCK_ALLOCATED)
		return;
	site->live_bytes += block.weight_bytes;
	sums->live_bytes += block.weight_bytes;
	if (sums->live_bytes > sums->peak_bytes) {
		sums->peak_bytes = sums->live_bytes;
		sums->peak_serial++;
	}
	if (sums->blocks.count > 2 * sums->live_block_cnt + DEAD_BLOCKS_MIN_CNT)
		drop_dead_blocks(sums);
	*(struct block *)table_upsert(&sums->blocks, &block.key) = block;
	sums->live_block_cnt++;
}

void allocations_take(struct allocations *allocations, const struct allocation_record *record)
{
	struct process_sums *sums = side_table_get(allocations->processes, record->process_id);

	if (!sums->image_id) {
		sums->sites = TABLE_OF(struct site);
		sums->blocks = TABLE_OF(struct block);
	}
	/* An exec frees everything. */
	if (sums->image_id != record->image_id) {
		table_for_each(struct block, block, &sums->blocks)
			end_block(sums, block);
		sums->image_id = record->image_id;
	}
	/* For an allocation too, in case the end of the last one at that address was lost. */
	end_block(sums, table_find(&sums->blocks, &record->addr));
	if (record->kind != BLOCK_FREED)
		begin_block(sums, record);
}

/* A block may outlive its thread by far. */
static uint32_t export_site_thread(const struct allocations *allocations, const struct site *site,
				   uint32_t process, struct profile *profile)
{
	const struct followed_thread *thread =
		thread_by_id(allocations->table, site->key.thread_id);

	if (thread && !thread->is_retired)
		return export_thread(thread, profile);

	uint32_t name = profile_intern(profile, ENDED_THREADS_NAME);
	uint32_t index =
		table_intern(&profile->threads, &(struct thread_key){ .process = process });

	((struct thread *)table_at(&profile->threads, index))->name = name;
	return index;
}

static void export_process(const struct allocations *allocations,
			   const struct followed_process *source, struct profile *profile,
			   struct catalog_export *export)
{
	const struct process_sums *sums = side_table_find(allocations->processes, source->id);
	const struct process *process = table_find(
		&profile->processes, &(struct process_key){ source->start_time_ns, source->pid });

	if (!sums || !process)
		return;

	uint32_t index = process - profile_process(profile, 0);

	table_for_each(const struct site, site, &sums->sites) {
		const struct task_stack *tasks;
		struct exported_stack stack;

		export_stack(allocations->store, export, profile, source,
			     &(struct counter_key){ site->key.stack_id }, &stack, &tasks);
		profile_add_allocations(
			profile, &(struct sample){
					 { export_site_thread(allocations, site, index, profile),
					   stack.node, .labels.endpoint = stack.labels.endpoint },
					 .bytes = { [MEMORY_LIVE] = site->live_bytes,
						    [MEMORY_PEAK] = bytes_at_peak(sums, site),
						    [MEMORY_ALLOCATED] = site->allocated_bytes } });
	}
}

void allocations_export(const struct allocations *allocations, struct profile *profile,
			struct catalog_export *export)
{
	if (!allocations)
		return;
	profile->has_allocations = true;
	vec_for_each(process, &allocations->table->processes)
		export_process(allocations, *process, profile, export);
}

void allocations_mark_stacks(const struct allocations *allocations)
{
	for (size_t i = 0; allocations && i < allocations->table->processes.count; i++) {
		const struct process_sums *sums = side_table_find(
			allocations->processes, allocations->table->processes.items[i]->id);

		if (!sums)
			continue;
		table_for_each(const struct site, site, &sums->sites)
			stacks_mark_used(allocations->store, site->key.stack_id);
	}
}

/* Each window has a peak of its own, and the highest wins when they are joined. */
static void begin_window(struct process_sums *sums)
{
	struct table old = sums->sites;

	sums->sites = TABLE_OF(struct site);
	sums->peak_bytes = sums->live_bytes;
	sums->peak_serial++;
	table_for_each(const struct site, site, &old) {
		if (site->live_bytes)
			((struct site *)table_upsert(&sums->sites, &site->key))->live_bytes =
				site->live_bytes;
	}
	table_clear(&old);
}

void allocations_end_window(struct allocations *allocations)
{
	if (!allocations)
		return;
	side_table_prune(allocations->processes, &allocations->table->process_ids);
	vec_for_each(process, &allocations->table->processes) {
		struct process_sums *sums = side_table_find(allocations->processes, (*process)->id);

		if (sums)
			begin_window(sums);
	}
}
