/*
 * Small objects are counted pool by pool. Large ones are in malloc's memory, whose layout depends
 * on the allocator, so they are found by pointers: from any block of a pool, from other large
 * objects and buffers, from the roots, and along the garbage collector's lists.
 *
 * Of a large heap, one pool in every few is read, and stands for the others. A single container
 * may hold much of the memory, and must not be left to chance. So what lies near the roots is
 * counted first, exactly, and the pools then pass over it.
 */
#include "heap/counting.h"

#include "heap/object_parts.h"
#include "heap/pools.h"
#include "heap/roots.h"
#include "heap/traversal.h"
#include "walk/objects.h"

#include <math.h>

#define NEAR_ROOTS_MAX_CNT 1000000
#define NEAR_ROOTS_FAN_OUT 256
#define LINKS_SZ 16
#define MARGIN_ERROR_CNT 3

struct amounts {
	double count;
	double bytes;
};

struct type_tally {
	struct amounts total;
	double resident_bytes;
	/* Each pool stands for its neighbours, so the variance is that from one pool to the next.
	 */
	uint64_t pool_serial;
	struct amounts in_pool;
	struct amounts in_previous_pool;
	struct amounts largest_pool;
	struct amounts variance;
};

struct counter {
	struct heap_view *view;
	struct traversal traversal;
	VEC(struct type_tally) tallies; /* by a type's index */
	bool is_sampled;
	uint64_t near_roots_left_cnt;
	uint64_t pool_serial;
	double pool_chance;
	double used_pool_bytes;
};

struct counted_object {
	struct counter *counter;
	double chance;
	bool is_in_scanned_pool;
	uint64_t bytes;
	uint64_t resident_bytes;
};

static void follow(struct counter *counter, uint64_t addr, uint64_t word_cnt, double chance)
{
	struct heap_view *view = counter->view;
	uint64_t near_cnt = NEAR_ROOTS_FAN_OUT;

	for (uint64_t at = addr; at - addr < word_cnt * WORD_BYTES; at += WORD_BYTES) {
		uint64_t target_addr = traversal_address_in(view, heap_word(view, at));
		uint32_t use = heap_map_page_use(&view->map, target_addr);

		if (use > PAGE_OF_MALLOC && near_cnt && counter->near_roots_left_cnt &&
		    !heap_map_is_marked(&view->map, target_addr)) {
			near_cnt--;
			counter->near_roots_left_cnt--;
		} else if (use != PAGE_OF_MALLOC) {
			continue;
		}
		traversal_reach(&counter->traversal, target_addr, (union traversal_tag){ chance });
	}
}

static void count_part(void *context, const struct object_part *part)
{
	struct counted_object *object = context;
	struct counter *counter = object->counter;
	struct heap_map *map = &counter->view->map;
	bool is_in_pool = heap_map_block_size(map, part->addr);
	uint64_t resident_bytes = is_in_pool && part->size <= HEAP_PAGE_SZ
					  ? part->size
					  : heap_map_resident_bytes(map, part->addr, part->size);

	object->bytes += part->size;
	object->resident_bytes += resident_bytes;
	/* Without the GIL every object is in a pool. */
	if (!counter->near_roots_left_cnt &&
	    (counter->view->is_free_threaded || (is_in_pool && object->is_in_scanned_pool)))
		return;
	follow(counter, part->references_addr,
	       part->size ? min_u64(part->reference_cnt, resident_bytes / WORD_BYTES)
			  : part->reference_cnt,
	       object->chance);
}

static void close_pool(struct type_tally *tally)
{
	tally->variance.count += pow(tally->in_pool.count - tally->in_previous_pool.count, 2) / 2;
	tally->variance.bytes += pow(tally->in_pool.bytes - tally->in_previous_pool.bytes, 2) / 2;
	tally->largest_pool.count = fmax(tally->largest_pool.count, tally->in_pool.count);
	tally->largest_pool.bytes = fmax(tally->largest_pool.bytes, tally->in_pool.bytes);
	tally->in_previous_pool = tally->in_pool;
	tally->in_pool = (struct amounts){ 0 };
}

/* The pools that are passed over had none of the type. */
static void move_to_pool(struct type_tally *tally, uint64_t serial)
{
	if (serial > tally->pool_serial)
		close_pool(tally);
	if (serial > tally->pool_serial + 1)
		close_pool(tally);
	tally->pool_serial = serial;
}

static void count_object(struct counter *counter, const struct heap_object *object, double chance,
			 bool is_in_scanned_pool)
{
	struct counted_object counted = { counter, chance, is_in_scanned_pool };
	double weight = 1 / chance;

	object_visit_parts(counter->view, object,
			   &(struct part_visitor){ count_part, &counted, is_in_scanned_pool });
	while (counter->tallies.count <= object->type->index)
		vec_push(&counter->tallies, (struct type_tally){ 0 });

	struct type_tally *tally = &counter->tallies.items[object->type->index];

	tally->total.count += weight;
	tally->total.bytes += weight * (double)counted.bytes;
	tally->resident_bytes += weight * (double)counted.resident_bytes;
	if (chance < 1) {
		double spread = weight * sqrt(1 - chance);

		move_to_pool(tally, counter->pool_serial);
		tally->in_pool.count += spread;
		tally->in_pool.bytes += spread * (double)counted.bytes;
	}
}

/* An object that only C code or a running expression holds is still in the collector's list. */
static void follow_collector(struct counter *counter, const struct heap_object *object)
{
	uint64_t next_addr = object->type->is_collected && !counter->is_sampled
				     ? heap_word(counter->view, object->addr - LINKS_SZ) + LINKS_SZ
				     : 0;

	if (heap_map_page_use(&counter->view->map, next_addr) == PAGE_OF_MALLOC)
		traversal_reach(&counter->traversal, next_addr, (union traversal_tag){ 1 });
}

static void count_reached(void *context, const struct heap_object *object, union traversal_tag tag)
{
	struct counter *counter = context;
	/* Each reference to it was a chance to find it. */
	double reference_cnt = counter->view->is_free_threaded
				       ? 1
				       : (uint32_t)heap_word(counter->view, object->addr);

	count_object(counter, object,
		     tag.chance < 1 ? 1 - pow(1 - tag.chance, fmax(reference_cnt, 1)) : 1, false);
	follow_collector(counter, object);
}

static void count_block(void *context, const struct pool *pool, uint64_t addr)
{
	struct counter *counter = context;
	struct heap_view *view = counter->view;
	struct heap_object object;
	bool is_object =
		pool->may_have_objects &&
		heap_object_in_block(counter->traversal.types, addr, pool->block_sz, &object);

	counter->used_pool_bytes +=
		(double)(pool->block_sz <= HEAP_PAGE_SZ
				 ? pool->block_sz
				 : heap_map_resident_bytes(&view->map, addr, pool->block_sz)) /
		counter->pool_chance;
	if (is_object && counter->is_sampled && heap_map_is_marked(&view->map, object.addr))
		return;
	if (is_object) {
		count_object(counter, &object, counter->pool_chance, true);
		follow_collector(counter, &object);
	}
	if (!view->is_free_threaded &&
	    !(is_object && object.type->shape >= SHAPE_NUMBER &&
	      object.type->shape <= SHAPE_BYTES && !object.type->has_attributes))
		follow(counter, addr, pool->block_sz / WORD_BYTES, counter->pool_chance);
}

static void reach_root(void *context, const char *owner, uint64_t name_addr, uint64_t value_addr)
{
	struct counter *counter = context;

	if (counter->is_sampled ||
	    heap_map_page_use(&counter->view->map, value_addr) == PAGE_OF_MALLOC)
		traversal_reach(&counter->traversal, value_addr, (union traversal_tag){ 1 });
}

static void count_piece(struct counter *counter, struct pool_piece piece, double chance)
{
	counter->pool_serial++;
	counter->pool_chance = chance;
	pool_visit_blocks(counter->view, piece, count_block, counter);
	traversal_run(&counter->traversal);
}

static void count_pools(struct counter *counter, const address_list *pools, uint64_t group_cnt,
			uint64_t seed)
{
	uint32_t piece_cnt = pool_piece_cnt(counter->view);
	uint64_t place = 0;

	vec_for_each(header_addr, pools) {
		if (group_cnt == 1 || pool_has_large_blocks(counter->view, *header_addr)) {
			count_piece(counter, (struct pool_piece){ *header_addr, 0, 1 }, 1);
			continue;
		}
		for (uint32_t i = 0; i < piece_cnt; i++, place++) {
			if (hash_pair(seed, place / group_cnt) % group_cnt == place % group_cnt)
				count_piece(counter,
					    (struct pool_piece){ *header_addr, i, piece_cnt },
					    1.0 / (double)group_cnt);
		}
	}
}

/*
 * A sample that met a type in few pools has too low a variance just when it has too low a total.
 * So the errors are taken at the margin's far end, as in a score interval for a count of pools.
 */
static uint64_t add_margins(uint64_t margin, double variance, double largest_pool)
{
	double shift = MARGIN_ERROR_CNT * largest_pool / 2;

	return llround(
		hypot((double)margin, MARGIN_ERROR_CNT * (shift + sqrt(variance + shift * shift))));
}

/* Classes that are made anew share a name. Returns the objects' resident bytes. */
static uint64_t export_types(struct counter *counter, struct census_process *out)
{
	uint64_t resident_bytes = 0;

	for (uint32_t i = 0; i < counter->tallies.count; i++) {
		const struct heap_type_entry *entry = table_at(&counter->traversal.types->known, i);
		struct type_tally *tally = &counter->tallies.items[i];

		if (tally->total.count == 0)
			continue;

		struct census_row *row = table_upsert(&out->types, &entry->type->name);

		move_to_pool(tally, UINT64_MAX);
		row->count += llround(tally->total.count);
		row->bytes += llround(tally->total.bytes);
		row->resident_bytes += llround(tally->resident_bytes);
		row->count_margin = add_margins(row->count_margin, tally->variance.count,
						tally->largest_pool.count);
		row->bytes_margin = add_margins(row->bytes_margin, tally->variance.bytes,
						tally->largest_pool.bytes);
		resident_bytes += llround(tally->resident_bytes);
	}
	return resident_bytes;
}

void count_objects(struct heap_types *types, const address_list *pools, uint64_t most_read_bytes,
		   uint64_t seed, struct census_process *out)
{
	const struct heap_map *map = &types->view->map;
	uint64_t group_cnt = max_u64((map->pool_bytes + most_read_bytes - 1) / most_read_bytes, 1);
	struct counter counter = {
		.view = types->view,
		.traversal = { types, count_reached, &counter },
		.is_sampled = group_cnt > 1,
		.near_roots_left_cnt = group_cnt > 1 ? NEAR_ROOTS_MAX_CNT : 0,
	};

	roots_visit_globals(counter.view, reach_root, &counter);
	roots_visit_threads(counter.view, reach_root, &counter);
	traversal_run(&counter.traversal);
	counter.near_roots_left_cnt = 0;
	count_pools(&counter, pools, group_cnt, seed);

	/* Parts are read at different moments, or are estimates, and may not quite fit the whole.
	 */
	uint64_t free_bytes =
		map->pool_bytes - min_u64(llround(counter.used_pool_bytes), map->pool_bytes);
	uint64_t object_bytes =
		min_u64(export_types(&counter, out), map->resident_bytes - free_bytes);

	out->sampled_one_in = group_cnt;
	out->accounted_bytes[MEMORY_OBJECTS] = object_bytes;
	out->accounted_bytes[MEMORY_POOL_FREE] = free_bytes;
	out->accounted_bytes[MEMORY_OTHER_ALLOCATIONS] =
		map->resident_bytes - free_bytes - object_bytes;
	free(counter.tallies.items);
}
