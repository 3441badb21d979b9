/* The walker that BPF runs, from memory to named frames, on every layout. */
#include "unit.h"

#include "fake_interpreter.h"
#include "stacks/catalog.h"
#include "util/alloc.h"
#include "util/text.h"
#include "walk/identity.h"
#include "walk/objects.h"
#include "walk/threads.h"

#include <limits.h>

#define UNKNOWN FRAME_NAME_UNKNOWN
#define MAX_PATCH_RELEASE 30

struct reading {
	char *stack; /* spelled like FAKE_STACK */
	bool counted_as_lost;
};

static char *spell(const struct profile *profile, uint32_t leaf)
{
	char *text = alloc_string("");

	for (uint32_t node = leaf; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent) {
		const struct frame_key *frame =
			&profile_frame(profile, profile_node(profile, node)->key.frame)->key;
		const struct function_key *function =
			&profile_function(profile, frame->function)->key;
		const char *name = profile_string(profile, function->name);
		const char *separator = *text ? ";" : "";
		char *longer = function->kind == FRAME_PYTHON
				       ? alloc_format("%s:%s:%d%s%s",
						      profile_string(profile, function->file), name,
						      frame->line, separator, text)
				       : alloc_format("%s%s%s", name, separator, text);

		free(text);
		text = longer;
	}
	return text;
}

static struct reading read_stack(struct walk *walk, struct fake_interpreter *fake)
{
	struct profile *profile = profile_new();
	struct exported_stack exported;
	struct import_roots roots;
	struct catalog catalog;

	catalog_init(&catalog);
	import_roots_init(&roots);
	fake->read_cnt = 0;
	walker_read_stack(walk, &(struct walker_request){ &fake->reader, &fake->runtime,
							  FAKE_THREAD_POINTER, .infers_gc = true });

	/* Made first, since a recording's stacks go on arriving while a window is exported. */
	struct catalog_export *export = catalog_export_new(&catalog, &roots, profile);

	catalog_name_walked_functions(&catalog, walk);
	catalog_add_stack(&catalog, &walk->stack);
	assert_true(catalog_export_stack(export, walk->stack.stack_id, &exported));

	struct reading reading = { spell(profile, exported.node), exported.loss };

	catalog_export_free(export);
	catalog_free(&catalog);
	import_roots_free(&roots);
	profile_free(profile);
	return reading;
}

/* From the leaf up, each frame is the true one or <unknown>; and a stack cut short says so. */
static void assert_right_or_unknown(const struct reading *reading)
{
	char *truth = alloc_string(FAKE_STACK), *seen = alloc_string(reading->stack);

	assert_int_equal(reading->counted_as_lost, strcmp(seen, truth) != 0);
	for (char *end = strrchr(seen, ';'), *true_end; end; end = strrchr(seen, ';')) {
		true_end = strrchr(truth, ';');
		if (strcmp(end + 1, UNKNOWN) != 0)
			assert_string_equal(end + 1, true_end ? true_end + 1 : truth);
		*end = '\0';
		*(true_end ? true_end : truth) = '\0';
	}
	if (strcmp(seen, UNKNOWN) != 0)
		assert_string_equal(seen, truth);
	free(truth);
	free(seen);
}

static void on_every_layout(void (*check)(struct walk *walk, struct fake_interpreter *fake))
{
	struct walk *walk = walker_new();
	int layout_cnt = 0;

	for (unsigned variant = 0; variant < 2 * 32 * MAX_PATCH_RELEASE; variant++) {
		unsigned micro = variant % MAX_PATCH_RELEASE,
			 minor = variant / MAX_PATCH_RELEASE / 2;
		const struct py_release_layout *release =
			py_layout_find(minor, micro, variant / MAX_PATCH_RELEASE % 2);

		if (!release || release->first_micro != micro)
			continue;

		struct fake_interpreter *fake = fake_interpreter_new(release);

		check(walk, fake);
		free(fake);
		layout_cnt++;
	}
	assert_true(layout_cnt >= 10);
	walker_free(walk);
}

static void check_whole(struct walk *walk, struct fake_interpreter *fake)
{
	struct reading reading = read_stack(walk, fake);

	assert_string_equal(reading.stack, FAKE_STACK);
	assert_false(reading.counted_as_lost);
	free(reading.stack);
}

static void check_faults(struct walk *walk, struct fake_interpreter *fake)
{
	unsigned lost_cnt = 0;

	check_whole(walk, fake);
	for (unsigned step = 0, step_cnt = fake->read_cnt; step < 2 * step_cnt; step++) {
		/* One read fails; then that one and all after it, as when the process exits. */
		fake->first_fault = step < step_cnt ? step : step - step_cnt;
		fake->last_fault = step < step_cnt ? step : UINT_MAX;

		struct reading reading = read_stack(walk, fake);

		assert_right_or_unknown(&reading);
		lost_cnt += reading.counted_as_lost;
		free(reading.stack);
	}
	assert_true(lost_cnt > 50);
}

static void check_cycle(struct walk *walk, struct fake_interpreter *fake)
{
	fake_interpreter_put(fake, fake->root_frame_addr, fake->runtime.layout.frame_previous,
			     fake->leaf_frame_addr);

	struct reading reading = read_stack(walk, fake);

	assert_true(text_starts_with(reading.stack, FRAME_NAME_TRUNCATED ";"));
	assert_true(text_ends_with(reading.stack, FAKE_STACK));
	free(reading.stack);
}

static void check_not_code(struct walk *walk, struct fake_interpreter *fake)
{
	fake_interpreter_put(fake, fake->root_frame_addr, fake->runtime.layout.frame_code,
			     fake->runtime.runtime_addr);

	struct reading reading = read_stack(walk, fake);

	assert_true(text_starts_with(reading.stack, UNKNOWN ";lib.py"));
	assert_right_or_unknown(&reading);
	free(reading.stack);
}

/* Names may then be garbage. The sanitizers check the reads; this, that the walk ends. */
static void check_garbage(struct walk *walk, struct fake_interpreter *fake)
{
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		struct fake_interpreter *broken = alloc_copy(fake, sizeof(*fake));

		for (int i = 0; i < 100; i++)
			broken->memory[rand_r(&seed) % fake->used_sz] ^= 1 << rand_r(&seed) % 8;

		struct reading reading = read_stack(walk, broken);

		assert_in_range(walk->stack.frame_cnt, 0, STACK_MAX_FRAMES);
		assert_true(*reading.stack);
		free(reading.stack);
		free(broken);
	}
}

static void hidden_frames_are_skipped_and_the_rest_are_named(void **state)
{
	on_every_layout(check_whole);
}

static void a_fault_at_any_read_gives_a_named_frame_never_a_wrong_one(void **state)
{
	on_every_layout(check_faults);
}

static void a_cycle_of_frames_is_truncated(void **state)
{
	on_every_layout(check_cycle);
}

static void a_frame_whose_code_is_not_code_is_unknown(void **state)
{
	on_every_layout(check_not_code);
}

static void corrupt_memory_is_survived(void **state)
{
	on_every_layout(check_garbage);
}

#define OTHER_IDENT 0x7f0000002000ULL
#define CROWD_CNT 50

struct seeker {
	struct walk *walk;
	struct fake_interpreter *fake;
	__u64 ident;
	struct py_thread place;
};

/* Checks what the thread finds, and returns how many reads that took. */
static unsigned seek(struct seeker *seeker, __u64 state_addr, __u64 frame_addr)
{
	struct walk *walk = seeker->walk;

	walk->memory = &seeker->fake->reader;
	walk->runtime = seeker->fake->runtime;
	walk->thread_pointer = seeker->ident;
	walk->thread = seeker->place;
	seeker->fake->read_cnt = 0;
	assert_int_equal(walk_find_thread(walk), STACK_COMPLETE);
	assert_int_equal(walk->thread.state_addr, state_addr);
	assert_int_equal(walk->top_frame_addr, frame_addr);
	seeker->place = walk->thread;
	return seeker->fake->read_cnt;
}

static void add_crowd(struct fake_interpreter *fake, __u64 interp_addr)
{
	for (int i = 0; i < CROWD_CNT; i++)
		fake_state_new_bound(fake, interp_addr, 2 + i, fake->root_frame_addr);
}

/* A thread with no state, among many that have one. */
static struct seeker join_crowd(struct walk *walk, struct fake_interpreter *fake)
{
	fake_state_bind(fake, fake->unbound_state_addr, 1);
	add_crowd(fake, fake->interp_addr);
	return (struct seeker){ walk, fake, OTHER_IDENT };
}

/* Once it has seen them, more states in that interpreter cost a search nothing. */
static void assert_steady(struct seeker *seeker, __u64 interp_addr, __u64 state_addr,
			  __u64 frame_addr)
{
	seek(seeker, state_addr, frame_addr);

	unsigned read_cnt = seek(seeker, state_addr, frame_addr);

	assert_in_range(read_cnt, 1, CROWD_CNT / 2);
	add_crowd(seeker->fake, interp_addr);
	assert_in_range(seek(seeker, state_addr, frame_addr), read_cnt, read_cnt + CROWD_CNT);
	assert_int_equal(seek(seeker, state_addr, frame_addr), read_cnt);
}

static void check_native_thread(struct walk *walk, struct fake_interpreter *fake)
{
	struct seeker seeker = join_crowd(walk, fake);
	__u64 addr = 0;

	assert_steady(&seeker, fake->interp_addr, 0, 0);
	assert_int_equal(seek(&seeker, 0, 0), 7);
	/* Each call into Python has a new state, at a new address or at the last one. */
	for (int call = 0; call < 6; call++) {
		addr = fake_state_new(fake, fake->interp_addr, OTHER_IDENT, call % 2 ? addr : 0);
		fake_state_bind(fake, addr, OTHER_IDENT);
		assert_in_range(seek(&seeker, addr, 0), 1, 14);
		fake_state_set_frame(fake, addr, fake->leaf_frame_addr);
		assert_in_range(seek(&seeker, addr, fake->leaf_frame_addr), 2, 3);
		fake_state_free(fake, addr);
		if (call % 3)
			assert_in_range(seek(&seeker, 0, 0), 1, 12);
	}
}

static void check_frameless_thread(struct walk *walk, struct fake_interpreter *fake)
{
	struct seeker seeker = join_crowd(walk, fake);

	seeker.ident = FAKE_THREAD_POINTER;
	fake_state_set_frame(fake, fake->state_addr, 0);
	assert_steady(&seeker, fake->interp_addr, fake->state_addr, 0);
	fake_state_set_frame(fake, fake->state_addr, fake->leaf_frame_addr);
	seek(&seeker, fake->state_addr, fake->leaf_frame_addr);
	fake_state_free(fake, fake->state_addr);
	seek(&seeker, 0, 0);
}

static void check_subinterpreters(struct walk *walk, struct fake_interpreter *fake)
{
	struct seeker seeker = join_crowd(walk, fake);
	__u64 own_addr =
		fake_state_new_bound(fake, fake->interp_addr, OTHER_IDENT, fake->leaf_frame_addr);
	__u64 sub_addr = fake_interpreter_add_interp(fake);
	__u64 sub_state_addr = fake_state_new_bound(fake, sub_addr, OTHER_IDENT, 0);

	add_crowd(fake, sub_addr);
	fake_interpreter_add_interp(fake);
	assert_steady(&seeker, fake->interp_addr, own_addr, fake->leaf_frame_addr);
	assert_steady(&seeker, sub_addr, own_addr, fake->leaf_frame_addr);
	/* It enters the subinterpreter by its old state there, and then by a new one. */
	fake_state_set_frame(fake, sub_state_addr, fake->root_frame_addr);
	assert_steady(&seeker, sub_addr, sub_state_addr, fake->root_frame_addr);
	fake_state_free(fake, sub_state_addr);
	seek(&seeker, own_addr, fake->leaf_frame_addr);
	sub_state_addr = fake_state_new_bound(fake, sub_addr, OTHER_IDENT, fake->root_frame_addr);
	seek(&seeker, sub_state_addr, fake->root_frame_addr);
}

static void check_new_thread(struct walk *walk, struct fake_interpreter *fake)
{
	struct seeker earlier = join_crowd(walk, fake), seeker = earlier;
	__u64 addr = fake_state_new(fake, fake->interp_addr, FAKE_THREAD_POINTER, 0);

	earlier.ident = OTHER_IDENT + 1;
	fake_state_new_bound(fake, fake->interp_addr, 1, 0);
	seek(&earlier, 0, 0);
	share_searched_list(&seeker.place.lists[0], &earlier.place);
	assert_int_equal(seek(&seeker, 0, 0), 9);
	fake_state_bind(fake, addr, OTHER_IDENT);
	assert_in_range(seek(&seeker, addr, 0), 9, 11);
}

static void check_restart(struct walk *walk, struct fake_interpreter *fake)
{
	const struct py_layout *layout = &fake->runtime.layout;
	struct seeker seeker = join_crowd(walk, fake);

	/* Each of these gives it away: a new sys module, a new interpreter id, or fewer states. */
	const __s32 changed[] = { layout->interp_sys_dict, layout->interp_serial, PY_ABSENT };

	for (size_t i = 0; i < ARRAY_LEN(changed); i++) {
		seek(&seeker, 0, 0);
		fake_interpreter_put(fake, fake->interp_addr, layout->interp_threads, 0);
		fake_interpreter_put(fake, fake->interp_addr, layout->interp_last_state_serial, 0);
		fake_interpreter_put(fake, fake->interp_addr, changed[i], 1);

		__u64 addr = fake_state_new_bound(fake, fake->interp_addr, OTHER_IDENT,
						  fake->leaf_frame_addr);

		for (int crowd = 0; changed[i] != PY_ABSENT && crowd < 2; crowd++)
			add_crowd(fake, fake->interp_addr);
		seek(&seeker, addr, fake->leaf_frame_addr);
		fake_state_free(fake, addr);
	}
}

/* States are made, bound, run and freed at random, in more and more interpreters. */
static void check_any_history(struct walk *walk, struct fake_interpreter *fake)
{
	__u64 interp_addrs[6] = { fake->interp_addr }, addrs[24] = { 0 };
	enum {
		FREED,
		UNBOUND,
		BOUND,
		RUNNING
	} phases[ARRAY_LEN(addrs)] = { FREED };
	struct seeker seeker = { walk, fake, OTHER_IDENT };
	__u64 *own_running = NULL;
	bool is_own[ARRAY_LEN(addrs)];
	unsigned seed = 1, interp_cnt = 1;

	fake_state_free(fake, fake->unbound_state_addr);
	for (unsigned step = 1; step < 12000; step++) {
		unsigned i = rand_r(&seed) % ARRAY_LEN(addrs);

		if (step % 2000 == 0)
			interp_addrs[interp_cnt++] = fake_interpreter_add_interp(fake);
		if (phases[i] == FREED) {
			addrs[i] = fake_state_new(fake, interp_addrs[rand_r(&seed) % interp_cnt],
						  rand_r(&seed) % 2 ? OTHER_IDENT : 1, addrs[i]);
			phases[i] = UNBOUND;
		} else if (phases[i] == UNBOUND) {
			is_own[i] = rand_r(&seed) % 4 == 0;
			fake_state_bind(fake, addrs[i], is_own[i] ? OTHER_IDENT : 1);
			phases[i] = BOUND;
		} else if (phases[i] == RUNNING) {
			fake_state_set_frame(fake, addrs[i], 0);
			own_running = is_own[i] ? NULL : own_running;
			phases[i] = BOUND;
		} else if (rand_r(&seed) % 4 == 0) {
			fake_state_free(fake, addrs[i]);
			phases[i] = FREED;
		} else if (!is_own[i] || !own_running) {
			fake_state_set_frame(fake, addrs[i], fake->leaf_frame_addr);
			own_running = is_own[i] ? &addrs[i] : own_running;
			phases[i] = RUNNING;
		}
		if (rand_r(&seed) % 3)
			continue;
		if (own_running) {
			seek(&seeker, *own_running, fake->leaf_frame_addr);
			continue;
		}
		walker_read_stack(walk, &(struct walker_request){ &fake->reader, &fake->runtime,
								  OTHER_IDENT, seeker.place });
		seeker.place = walk->thread;
		assert_int_equal(walk->stack.end, STACK_COMPLETE);
		assert_int_equal(walk->stack.frame_cnt, 0);
		for (i = 0; i < ARRAY_LEN(addrs) && walk->thread.state_addr; i++)
			assert_false(addrs[i] == walk->thread.state_addr && phases[i] == FREED);
	}
}

/* FAKE_THREAD_POINTER collects, with the GIL, and OTHER_IDENT stands by. */
struct collection {
	struct walk *walk;
	struct fake_interpreter *fake;
	__u64 gc_addr;
	__u64 bystander_addr;
	struct py_collector collector;
};

static void give_gil(const struct collection *collection, __u64 state_addr)
{
	struct fake_interpreter *fake = collection->fake;

	fake_interpreter_put(fake, find_gil(&fake->reader, &fake->runtime, fake->interp_addr),
			     fake->runtime.layout.gil_holder, state_addr);
	/* What a free-threaded build goes by. */
	fake_interpreter_put(fake, fake->interp_addr, fake->runtime.layout.interp_world_stopper,
			     state_addr);
}

static struct collection start_collection(struct walk *walk, struct fake_interpreter *fake)
{
	const struct py_layout *layout = &fake->runtime.layout;
	struct collection collection = {
		walk,
		fake,
		layout->runtime_gc != PY_ABSENT ? fake->runtime.runtime_addr + layout->runtime_gc
						: fake->interp_addr + layout->interp_gc,
		fake_state_new_bound(fake, fake->interp_addr, OTHER_IDENT, fake->root_frame_addr),
	};

	fake_interpreter_put(fake, collection.gc_addr, layout->gc_collecting, 1);
	give_gil(&collection, fake->state_addr);
	return collection;
}

static bool is_seen_collecting(struct collection *collection, __u64 ident)
{
	struct fake_interpreter *fake = collection->fake;

	walker_read_stack(collection->walk,
			  &(struct walker_request){ &fake->reader, &fake->runtime, ident,
						    .collector = collection->collector,
						    .infers_gc = true });
	collection->collector = collection->walk->collector;
	return collection->walk->in_gc;
}

static void check_waiter_names_collector(struct walk *walk, struct fake_interpreter *fake)
{
	struct collection collection = start_collection(walk, fake);

	assert_false(is_seen_collecting(&collection, OTHER_IDENT));
	give_gil(&collection, collection.bystander_addr);
	assert_false(is_seen_collecting(&collection, OTHER_IDENT));
	assert_true(is_seen_collecting(&collection, FAKE_THREAD_POINTER));
}

static void check_handover_in_callback(struct walk *walk, struct fake_interpreter *fake)
{
	for (int is_method = 0; is_method < 2; is_method++) {
		struct collection collection = start_collection(walk, fake);

		fake_interpreter_add_gc_callback(fake, collection.gc_addr, fake->leaf_frame_addr,
						 is_method);
		give_gil(&collection, collection.bystander_addr);
		assert_true(is_seen_collecting(&collection, FAKE_THREAD_POINTER));
		assert_int_equal(walk->stack.frames_in_gc, 1);
		assert_false(is_seen_collecting(&collection, OTHER_IDENT));
	}
}

static void a_waiter_s_look_keeps_gc_with_the_collector_after_a_handover(void **state)
{
	on_every_layout(check_waiter_names_collector);
}

static void an_unseen_handover_in_a_gc_callback_keeps_gc_with_the_collector(void **state)
{
	on_every_layout(check_handover_in_callback);
}

static void a_native_thread_reads_only_new_states(void **state)
{
	on_every_layout(check_native_thread);
}

static void a_thread_without_frames_reads_only_new_states(void **state)
{
	on_every_layout(check_frameless_thread);
}

static void beside_subinterpreters_a_thread_reads_only_new_states(void **state)
{
	on_every_layout(check_subinterpreters);
}

static void a_new_thread_skips_older_states_but_finds_the_one_made_for_it(void **state)
{
	on_every_layout(check_new_thread);
}

static void a_restarted_interpreter_is_searched_anew(void **state)
{
	on_every_layout(check_restart);
}

static void no_history_of_states_hides_the_running_one_or_gives_a_freed_one(void **state)
{
	on_every_layout(check_any_history);
}

static bool read_zeros(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	memset(out, 0, size);
	return true;
}

/* Forked siblings have the same addresses and generation, and both of these only count up. */
static void no_two_images_or_seconds_share_a_code_stamp(void **state)
{
	struct walk *walk = alloc_zeroed(1, sizeof(*walk));
	struct key_only {
		__u64 key;
	};
	struct table stamps = TABLE_OF(struct key_only);

	walk->memory = &(struct memory_reader){ read_zeros };
	walk->runtime = (struct py_runtime){ .code_generation_off = 8, .static_end_addr = 1 };
	for (__u64 image_id = 1; image_id <= 64; image_id++) {
		walk->runtime.image_id = image_id;
		for (__u64 second = 0; second < 64; second++)
			table_upsert(&stamps, &(__u64){ walk_code_stamp(walk, second * NS_PER_S) });
	}
	assert_int_equal(stamps.count, 64 * 64);
	table_clear(&stamps);
	free(walk);
}

static void any_index_from_a_target_is_defined_behaviour(void **state)
{
	struct py_heap heap = { .memory = &(struct memory_reader){ read_zeros } };
	struct py_entries entries = { .first_addr = 8, .word_cnt = 3 };

	assert_int_equal(py_entry_key(&heap, &entries, INT64_MAX / 4), 0);
	assert_int_equal(py_entry_value(&heap, &entries, INT64_MAX / 4), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hidden_frames_are_skipped_and_the_rest_are_named),
		cmocka_unit_test(a_fault_at_any_read_gives_a_named_frame_never_a_wrong_one),
		cmocka_unit_test(a_cycle_of_frames_is_truncated),
		cmocka_unit_test(a_frame_whose_code_is_not_code_is_unknown),
		cmocka_unit_test(corrupt_memory_is_survived),
		cmocka_unit_test(a_native_thread_reads_only_new_states),
		cmocka_unit_test(a_thread_without_frames_reads_only_new_states),
		cmocka_unit_test(beside_subinterpreters_a_thread_reads_only_new_states),
		cmocka_unit_test(a_new_thread_skips_older_states_but_finds_the_one_made_for_it),
		cmocka_unit_test(a_restarted_interpreter_is_searched_anew),
		cmocka_unit_test(no_history_of_states_hides_the_running_one_or_gives_a_freed_one),
		cmocka_unit_test(a_waiter_s_look_keeps_gc_with_the_collector_after_a_handover),
		cmocka_unit_test(an_unseen_handover_in_a_gc_callback_keeps_gc_with_the_collector),
		cmocka_unit_test(no_two_images_or_seconds_share_a_code_stamp),
		cmocka_unit_test(any_index_from_a_target_is_defined_behaviour),
	};

	return cmocka_run_group_tests_name("walker", tests, NULL, NULL);
}
