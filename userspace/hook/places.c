#include "hook/places.h"

/* Tasks that start one another in ever new ways are cut off after so many generations. */
#define GENERATIONS_MAX 32

static __u32 named_place_cnt;

static __u64 hash_place(__u64 hash, struct place_key key)
{
	return hash_step(hash_step(hash + key.kind, key.function_id), key.name_id);
}

static __u32 *bucket_of(struct place_key key)
{
	return bucket_in(task_area()->buckets.places, hash_place((__u64)key.parent << 2, key));
}

static __u64 link_of(struct place_key key)
{
	const struct task_place *parent = place_at(key.parent);

	return hash_place(parent->key.kind == PLACE_TASK ? 0 : parent->link, key);
}

static __u32 task_at_or_above(__u32 place)
{
	return place_at(place)->key.kind == PLACE_TASK ? place : place_at(place)->task_above;
}

static __u32 find(struct place_key key)
{
	__u32 place = *bucket_of(key);

	while (place && memcmp(&place_at(place)->key, &key, sizeof(key)) != 0)
		place = place_at(place)->next_in_bucket;
	return place;
}

static __u32 add(struct place_key key)
{
	struct task_area *area = task_area();
	__u32 place = area->place_cnt, *bucket = bucket_of(key);
	struct task_place *added = task_new_item(BLOCK_PLACES, place);

	if (!added)
		return FULL_PLACE;
	*added = (struct task_place){ key, link_of(key), task_at_or_above(key.parent), *bucket };
	*bucket = place;
	named_place_cnt += key.name_id != 0;
	__atomic_store_n(&area->place_cnt, place + 1, __ATOMIC_RELEASE);
	return place;
}

static __u32 intern(struct place_key key)
{
	return find(key) ?: add(key);
}

void places_begin(void)
{
	task_area()->place_cnt = task_area()->tally_cnt = 1;
	named_place_cnt = 0;
	place_of_callee(NO_PLACE, TRACE_TREE_FULL);
	place_of_callee(NO_PLACE, TRACE_UNKNOWN);
}

__u32 place_of_callee(__u32 parent, __u64 function_id)
{
	return intern((struct place_key){ function_id, 0, parent, PLACE_CALL });
}

__u32 place_of_executor(__u32 sender)
{
	return intern((struct place_key){ 0, 0, sender, PLACE_EXECUTOR });
}

__u32 place_of_open_call(const struct hook_thread *thread, struct open_call *call)
{
	struct open_call *at = call;

	while (at != thread->bottom && !at->place)
		at--;

	__u32 place = at->place & ~PLACE_HAS_SPAWN;

	/* A task that a finalizer starts is no part of the collection. */
	while (at++ != call)
		at->place = place =
			at->kind == OPEN_COLLECTION ? place : place_of_callee(place, at->id);
	return place;
}

/* A task that is started just as one of its ancestors was takes that one's place. */
__u32 place_of_task(__u32 creator, __u64 coroutine_id, __u64 name_id)
{
	struct place_key key = { coroutine_id, name_id, creator, PLACE_TASK };
	__u64 link = link_of(key);
	int generation_cnt = 0;

	for (__u32 at = task_at_or_above(creator); at; at = place_at(at)->task_above) {
		if (place_at(at)->link == link)
			return at;
		generation_cnt++;
	}
	if (generation_cnt >= GENERATIONS_MAX)
		key.parent = place_of_callee(NO_PLACE, TRACE_TOO_DEEP);
	return intern(key);
}

__u32 place_above_call(__u32 place, __u64 function_id)
{
	for (; place && place_at(place)->key.kind == PLACE_CALL;
	     place = place_at(place)->key.parent) {
		if (place_at(place)->key.function_id == function_id)
			return place_at(place)->key.parent;
	}
	return NO_PLACE;
}

bool places_take_names(void)
{
	return read_once(named_place_cnt) < TASK_MAX_NAMED_PLACES;
}

static __u32 add_tally(struct thread_tasks *own, __u32 place)
{
	struct task_area *area = task_area();
	__u32 tally = area->tally_cnt;

	if (!task_new_item(BLOCK_TALLIES, tally))
		return 0;
	area->tally_cnt++;
	own->first_tally = own->first_tally ?: tally;
	*tally_at(tally) = (struct task_tally){ .place = place, .owner = own->first_tally };
	if (own->last_tally)
		__atomic_store_n(&tally_at(own->last_tally)->next_of_owner, tally,
				 __ATOMIC_RELEASE);
	own->last_tally = tally;
	return tally;
}

__u32 tally_of(struct hook_thread *thread, __u32 place)
{
	struct thread_tasks *own = &thread->tasks;

	if (!own->first_tally && !add_tally(own, NO_PLACE))
		return 0;

	__u32 *bucket = bucket_in(task_area()->buckets.tallies,
				  hash_step(0, (__u64)own->first_tally << 32 | place));
	__u32 tally = *bucket;

	while (tally &&
	       (tally_at(tally)->place != place || tally_at(tally)->owner != own->first_tally))
		tally = tally_at(tally)->next_in_bucket;
	if (!tally && (tally = add_tally(own, place))) {
		tally_at(tally)->next_in_bucket = *bucket;
		*bucket = tally;
	}
	return tally;
}
