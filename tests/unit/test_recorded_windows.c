#include "unit.h"

#include "analysis/scaling.h"
#include "analysis/summary.h"
#include "cli/destination.h"
#include "cli/recorded_windows.h"
#include "cli/state_totals.h"
#include "profile/capture.h"
#include "profile/losses.h"
#include "util/duration.h"
#include "util/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define WINDOW_NS (4 * NS_PER_S)
#define PERIOD_NS (10 * NS_PER_MS)
#define MANY_THREADS 2500 /* in each window. Three such windows are too large to stay joined */
#define WINDOW_CNT 4

struct recording {
	struct destination destination;
	struct recorded_windows windows;
	struct profile *truth;
	uint32_t brief_thread_cnt;
	uint32_t window_cnt;
};

static void add_thread(struct profile *profile, uint32_t tid, uint64_t time_ns, unsigned int seed)
{
	uint32_t thread = table_intern(&profile->threads, &(struct thread_key){ .tid = tid });
	uint32_t node = profile_add_named_node(profile, ROOT_NODE, seed % 2 ? "<odd>" : "<even>");
	uint32_t unknown = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNKNOWN);

	for (enum account account = ACCOUNT_CPU; account < ACCOUNT_GC; account++)
		profile_add_sample(
			profile,
			&(struct sample){ { thread, unknown,
					    account <= ACCOUNT_WAKING ? STATE_CPU : STATE_SLEEP, 0,
					    account },
					  time_ns + account });
	/* Only samples tell GC from other CPU time, so the states depend on the scaling. */
	for (int left = (int)(time_ns / PERIOD_NS) + (rand_r(&seed) % 4 == 0); left > 0; left--) {
		enum thread_state state = rand_r(&seed) % (2 + tid % 5) ? STATE_CPU : STATE_GC;

		profile_add_sample(profile,
				   &(struct sample){ { thread, node, state, 0, ACCOUNT_CPU },
						     .sample_cnt = 1,
						     .weight_ns = PERIOD_NS });
	}
}

/* It has a thread that stays, one that is large only over its two windows, and brief ones. */
static struct profile *make_window(uint32_t number, uint32_t brief_thread_cnt)
{
	struct profile *profile = profile_new();
	struct process *process = table_upsert(&profile->processes, &(struct process_key){ 1, 7 });

	process->python = profile_intern(profile, "3.14.0");
	profile->window_cnt = 1;
	profile->sample_hz = NS_PER_S / PERIOD_NS;
	profile->start_unix_ns = NS_PER_S + number * WINDOW_NS;
	profile->duration_ns = WINDOW_NS;
	add_thread(profile, 7, 300 * NS_PER_MS, number);
	add_thread(profile, 10 + number / 2, 100 * NS_PER_MS, number);
	for (uint32_t tid = 1000 + number * brief_thread_cnt, i = 0; i < brief_thread_cnt; i++)
		add_thread(profile, tid + i, 2 * NS_PER_MS + i, tid + i);
	profile_add_loss(profile, LOST_RING_FULL, 3);
	return profile;
}

static struct profile *next_window(struct recording *recording)
{
	struct profile *window = make_window(recording->window_cnt++, recording->brief_thread_cnt);

	profile_append(recording->truth, window);
	return window;
}

static void add_windows(struct recording *recording, int count)
{
	while (count--)
		recorded_windows_add(&recording->windows, next_window(recording));
}

static struct recording start(const char *path, uint32_t brief_thread_cnt)
{
	struct recording recording = { .truth = profile_new(),
				       .brief_thread_cnt = brief_thread_cnt };
	struct failure failure;

	assert_true(destination_reserve(&recording.destination, path, &failure));
	recording.windows = (struct recorded_windows){ recording.destination.part,
						       recording.destination.stream.file };
	return recording;
}

/* As record does. Returns whether the capture is where it was asked for. */
static bool finish(struct recording *recording, const char *fault)
{
	struct profile *whole =
		recorded_windows_finish(&recording->windows, next_window(recording));
	struct failure failure;
	size_t size = 0, thread_cnt;
	uint8_t *bytes = whole ? capture_encode(whole, &size, &failure) : NULL;
	bool is_saved = destination_save(&recording->destination, bytes, size, fault);

	assert_int_equal(whole != NULL, recording->brief_thread_cnt < MANY_THREADS);
	profile_free(whole ?: state_totals_finish(recording->windows.totals, &thread_cnt));
	destination_free(&recording->destination);
	free(bytes);
	return is_saved;
}

static struct profile *read_capture(const char *path)
{
	struct input_stream *stream = input_stream_open(path);
	struct failure failure;

	assert_non_null(stream);

	struct profile *profile = capture_read(stream, &failure);

	input_stream_close(stream);
	assert_non_null(profile);
	return profile;
}

/* Ends the recording's life. */
static void assert_capture_is_whole(const char *path, struct recording *recording)
{
	struct profile *read = read_capture(path), *truth = recording->truth;
	struct stat status;

	assert_int_equal(read->duration_ns, truth->duration_ns);
	assert_int_equal(read->threads.count, truth->threads.count);
	assert_int_equal(read->samples.count, truth->samples.count);
	assert_memory_equal(read->samples.entries, truth->samples.entries,
			    truth->samples.count * sizeof(struct sample));
	assert_int_equal(read->notes.count, 0);
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	profile_free(read);
	profile_free(truth);
}

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Returns the names, each with a space after it, until the next call. */
static const char *list_folder(const char *path, bool removes)
{
	static char names[256];
	struct dirent **entries;
	int count = scandir(path, &entries, is_entry, alphasort), size = 0;

	*names = '\0';
	for (int i = 0; i < count; i++) {
		size += snprintf(names + size, sizeof(names) - size, "%s ", entries[i]->d_name);
		if (removes)
			remove(entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return names;
}

static void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static void assert_text(const char *path, const char *expected)
{
	size_t size;
	char *text = file_read_start(path, 64, &size);

	assert_string_equal(text, expected);
	free(text);
}

static int enter_folder(void **state)
{
	*state = mkdtemp(alloc_string("/tmp/pitviper-test-XXXXXX"));
	return !*state || chdir(*state) || setenv("TMPDIR", *state, true);
}

static int leave_folder(void **state)
{
	list_folder(".", true);

	int status = chdir("/") || rmdir(*state);

	free(*state);
	return status;
}

static void a_small_recording_ends_as_one_chunk(void **state)
{
	struct recording recording = start("a.pvp", 2);
	uint8_t header[CAPTURE_HEADER_BYTES];
	size_t size;

	add_windows(&recording, WINDOW_CNT);
	assert_true(finish(&recording, NULL));

	char *bytes = file_read_start("a.pvp", sizeof(header), &size);

	capture_encode_header(header, 1);
	assert_memory_equal(bytes, header, sizeof(header));
	assert_capture_is_whole("a.pvp", &recording);
	assert_string_equal(list_folder(".", false), "a.pvp ");
	free(bytes);
}

static void a_large_recording_is_its_part_renamed(void **state)
{
	struct recording recording = start("a.pvp", MANY_THREADS);
	struct stat part, capture;

	add_windows(&recording, WINDOW_CNT);
	assert_string_equal(part_file_path(recording.destination.part), "a.pvp.part");

	struct profile *so_far = read_capture("a.pvp.part");

	assert_int_equal(so_far->duration_ns, WINDOW_CNT * WINDOW_NS);
	assert_int_equal(stat("a.pvp.part", &part), 0);
	assert_true(finish(&recording, NULL));
	assert_int_equal(stat("a.pvp", &capture), 0);
	assert_int_equal(capture.st_ino, part.st_ino);
	assert_capture_is_whole("a.pvp", &recording);
	assert_string_equal(list_folder(".", false), "a.pvp ");
	profile_free(so_far);
}

static void a_part_takes_no_other_files_place(void **state)
{
	struct recording recording = start("a.pvp", MANY_THREADS);

	write_text("a.pvp.part", "earlier");
	assert_int_equal(symlink("nowhere", "a.pvp.2.part"), 0);
	add_windows(&recording, WINDOW_CNT);
	assert_string_equal(part_file_path(recording.destination.part), "a.pvp.3.part");
	assert_true(finish(&recording, NULL));
	assert_capture_is_whole("a.pvp", &recording);
	assert_text("a.pvp.part", "earlier");
	assert_string_equal(list_folder(".", false), "a.pvp a.pvp.2.part a.pvp.part ");
}

static void a_file_that_took_the_parts_name_is_left_alone(void **state)
{
	for (uint32_t thread_cnt = 0; thread_cnt <= MANY_THREADS; thread_cnt += MANY_THREADS) {
		struct recording recording = start("a.pvp", thread_cnt);

		add_windows(&recording, WINDOW_CNT);
		assert_int_equal(unlink(part_file_path(recording.destination.part)), 0);
		write_text("a.pvp.part", "other");
		assert_true(finish(&recording, NULL));
		assert_capture_is_whole("a.pvp", &recording);
		assert_text("a.pvp.part", "other");
		assert_string_equal(list_folder(".", true), "a.pvp a.pvp.part ");
	}
}

static void a_failed_recording_goes_beside_an_earlier_capture(void **state)
{
	write_text("a.pvp", "\x89PVP\r\n\x1a\n");

	struct recording recording = start("a.pvp", MANY_THREADS);

	add_windows(&recording, WINDOW_CNT);
	assert_true(finish(&recording, "it failed"));
	assert_capture_is_whole("a.failed.pvp", &recording);
	assert_text("a.pvp", "\x89PVP\r\n\x1a\n");
	assert_string_equal(list_folder(".", false), "a.failed.pvp a.pvp ");
}

static void a_recording_whose_name_was_taken_is_rescued(void **state)
{
	struct recording recording = start("a.pvp", MANY_THREADS);
	char rescued[32];

	add_windows(&recording, WINDOW_CNT);
	write_text("a.pvp", "precious");
	assert_false(finish(&recording, NULL));
	assert_int_equal(sscanf(list_folder(".", false), "a.pvp %31s", rescued), 1);
	assert_capture_is_whole(rescued, &recording);
	assert_text("a.pvp", "precious");
}

static void a_disk_that_was_full_for_a_time_loses_nothing(void **state)
{
	struct recording recording = start("a.pvp", MANY_THREADS);
	struct rlimit limit;
	struct stat part;

	add_windows(&recording, WINDOW_CNT);
	assert_int_equal(stat(part_file_path(recording.destination.part), &part), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ part.st_size + 100, limit.rlim_max });
	add_windows(&recording, 2);

	struct profile *so_far = read_capture(part_file_path(recording.destination.part));

	setrlimit(RLIMIT_FSIZE, &limit);
	assert_int_equal(so_far->duration_ns, WINDOW_CNT * WINDOW_NS);
	assert_true(finish(&recording, NULL));
	assert_capture_is_whole("a.pvp", &recording);
	profile_free(so_far);
}

static void a_part_that_could_never_be_written_loses_nothing(void **state)
{
	char name[NAME_MAX + 1] = { 0 };
	struct recording recording = start(memset(name, 'a', NAME_MAX), MANY_THREADS);

	add_windows(&recording, WINDOW_CNT);
	assert_true(finish(&recording, NULL));
	assert_capture_is_whole(name, &recording);
	assert_int_equal(unlink(name), 0);
}

static void a_large_recording_goes_to_a_stream_whole(void **state)
{
	int saved_fd = dup(STDOUT_FILENO), fd = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	fflush(stdout);
	dup2(fd, STDOUT_FILENO);

	struct recording recording = start("-", MANY_THREADS);

	add_windows(&recording, WINDOW_CNT);

	bool is_saved = finish(&recording, NULL);

	dup2(saved_fd, STDOUT_FILENO);
	close(saved_fd);
	close(fd);
	assert_true(is_saved);
	assert_capture_is_whole("out", &recording);
	assert_string_equal(list_folder(".", false), "out ");
}

static void the_state_totals_are_those_of_the_joined_windows(void **state)
{
	struct recording recording = { .truth = profile_new(), .brief_thread_cnt = 50 };
	struct state_totals *totals = state_totals_new();
	struct view everything = { 0 };
	size_t thread_cnt;

	for (int i = 0; i < WINDOW_CNT; i++) {
		struct profile *window = next_window(&recording);

		state_totals_add(totals, window);
		profile_free(window);
	}
	scaling_apply_to_all(recording.truth);

	struct profile *brief = state_totals_finish(totals, &thread_cnt);
	struct summary *got = summary_new(brief, &everything);
	struct summary *wanted = summary_new(recording.truth, &everything);

	/* Each thread's share is rounded to a nanosecond. */
	for (int i = 0; i < STATE_CNT; i++)
		assert_true((uint64_t)llabs((int64_t)(got->state_ns[i] - wanted->state_ns[i])) <=
			    thread_cnt);
	assert_true(wanted->state_ns[STATE_GC] > 0);
	assert_int_equal(got->total_ns, wanted->total_ns);
	assert_int_equal(got->cpu_sample_cnt, wanted->cpu_sample_cnt);
	assert_int_equal(thread_cnt, wanted->thread_cnt);
	assert_int_equal(brief->duration_ns, WINDOW_CNT * WINDOW_NS);
	assert_int_equal(((struct loss *)brief->losses.entries)->count, 3 * WINDOW_CNT);
	summary_free(got);
	summary_free(wanted);
	profile_free(brief);
	profile_free(recording.truth);
}

static void a_scaled_profile_is_not_encoded(void **state)
{
	struct profile *profile = make_window(0, 1);
	struct failure failure;
	size_t size;

	scaling_apply_to_all(profile);
	assert_null(capture_encode(profile, &size, &failure));
	assert_null(capture_encode_chunk(profile, &size, &failure));
	assert_non_null(strstr(failure.text, "scaled"));
	profile_free(profile);
}

/* Together they are far past the memory that a small file may take, unless they pay for it. */
static void many_chunks_open_however_regular_they_are(void **state)
{
	struct profile *window = make_window(0, 0);
	uint8_t header[CAPTURE_HEADER_BYTES];
	FILE *file = fopen("a.pvp", "w");
	struct failure failure;
	size_t size;

	for (int i = 0; i < 100000; i++)
		vec_push(&window->timeline,
			 (struct segment){ .node = 1,
					   .account = i ? ACCOUNT_NONE : ACCOUNT_CNT - 1,
					   .weight_ns = i ? 0 : 5 });

	uint8_t *chunk = capture_encode_chunk(window, &size, &failure);

	capture_encode_header(header, 12);
	fwrite(header, 1, sizeof(header), file);
	for (int i = 0; i < 12; i++)
		fwrite(chunk, 1, size, file);
	fclose(file);

	struct profile *read = read_capture("a.pvp");

	assert_int_equal(read->timeline.count, 12 * window->timeline.count);
	assert_int_equal(read->timeline.items[0].account, ACCOUNT_CNT - 1);
	assert_int_equal(read->timeline.items[0].weight_ns, 5);
	profile_free(read);
	profile_free(window);
	free(chunk);
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

static void bytes_with_no_stack_are_kept_under_a_stand_in(void **state)
{
	struct profile *profile = profile_new();

	profile_add_allocations(profile, &(struct sample){ .bytes[MEMORY_LIVE] = 4096 });

	const struct sample *row = table_at(&profile->allocations, 0);

	assert_int_equal(row->key.node,
			 profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNKNOWN));
	assert_int_equal(row->bytes[MEMORY_LIVE], 4096);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_with_no_stack_are_kept_under_a_stand_in),
		in_folder(a_small_recording_ends_as_one_chunk),
		in_folder(a_large_recording_is_its_part_renamed),
		in_folder(a_part_takes_no_other_files_place),
		in_folder(a_file_that_took_the_parts_name_is_left_alone),
		in_folder(a_failed_recording_goes_beside_an_earlier_capture),
		in_folder(a_recording_whose_name_was_taken_is_rescued),
		in_folder(a_disk_that_was_full_for_a_time_loses_nothing),
		in_folder(a_part_that_could_never_be_written_loses_nothing),
		in_folder(a_large_recording_goes_to_a_stream_whole),
		in_folder(many_chunks_open_however_regular_they_are),
		cmocka_unit_test(the_state_totals_are_those_of_the_joined_windows),
		cmocka_unit_test(a_scaled_profile_is_not_encoded),
	};

	return cmocka_run_group_tests_name("recorded windows", tests, NULL, NULL);
}
