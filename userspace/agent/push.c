/*
 * Three threads share one queue. The caller's encodes requests and adds them. The sender keeps
 * several open at once. The keeper does all the queue's work on the disk.
 *
 * The sender starts with one open request, allows one more after each success, and goes back to one
 * after a failure. So a server that is down, or coming back, sees one request at a time.
 */
#include "agent/push.h"

#include "analysis/scaling.h"
#include "agent/push_client.h"
#include "agent/push_log.h"
#include "agent/push_request.h"
#include "agent/spool.h"
#include "util/duration.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_SPOOL_BYTES (128 << 20)
#define MAX_MEMORY_BYTES (8 << 20)
#define FIRST_BACKOFF_NS (200 * NS_PER_MS)
#define MAX_BACKOFF_NS (30 * NS_PER_S)
#define MAX_OVERTAKEN_CNT 10
/* The server's window, less the time that a request may take to get there. */
#define MAX_AGE_NS (3570 * NS_PER_S)
#define MAX_LEAD_NS (600 * NS_PER_S)
/* In a row. After one, the server may only have been slow for a moment. */
#define BEHIND_AFTER_RISES 2
#define DISK_PATIENCE_NS NS_PER_S
#define NEVER UINT64_MAX

struct pusher {
	struct push_endpoint endpoint;
	char host[HOST_NAME_MAX + 1];
	struct push_client *client; /* NULL until it starts */
	int folder_fd;		    /* -1 without a spool on disk */
	pthread_t sender;
	pthread_t keeper;
	/* For the rest. It is never held across the network or the disk. */
	pthread_mutex_t lock;
	pthread_cond_t has_chore;
	struct spool spool;
	struct push_counts counts;
	struct push_log log;
	uint64_t deadline_ns;
	bool has_sender_ended;
	size_t open_cnt;
	size_t max_open_cnt;
	uint64_t backoff_ns;
	uint64_t backed_off_ns; /* when it last did */
	uint64_t next_attempt_ns;
	uint64_t unsent_cnt; /* as the latest interval came, with those given up for lack of time */
	uint32_t rise_cnt;
};

static void wake_keeper(struct pusher *pusher)
{
	pusher->counts.awaits_disk = pusher->spool.has_folder;
	pthread_cond_signal(&pusher->has_chore);
}

static void count_drops(struct pusher *pusher, enum push_drop cause, size_t count,
			const char *detail)
{
	pusher->counts.dropped_cnt[cause] += count;
	if (count)
		push_log_drop(&pusher->log, cause, pusher->counts.dropped_cnt[cause], detail);
}

static void drop(struct pusher *pusher, struct spool_entry *entry, enum push_drop cause,
		 const char *detail)
{
	spool_remove(&pusher->spool, entry);
	count_drops(pusher, cause, 1, detail);
}

static bool is_expired(const struct spool_file *file, uint64_t now_unix_ns)
{
	return excess_u64(now_unix_ns, file->time_unix_ns) > MAX_AGE_NS ||
	       excess_u64(file->time_unix_ns, now_unix_ns) > MAX_LEAD_NS;
}

static void drop_expired(struct pusher *pusher)
{
	uint64_t now_unix_ns = unix_ns();
	size_t old_cnt = pusher->spool.entries.count;

	for (size_t i = old_cnt; i--;) {
		struct spool_entry *entry = &pusher->spool.entries.items[i];

		if (!entry->is_being_sent && is_expired(&entry->file, now_unix_ns))
			spool_remove(&pusher->spool, entry);
	}
	count_drops(pusher, PUSH_DROP_EXPIRED, old_cnt - pusher->spool.entries.count, "");
	if (old_cnt > pusher->spool.entries.count)
		wake_keeper(pusher);
}

static void back_off(struct pusher *pusher, const struct push_answer *answer)
{
	uint64_t now_ns = monotonic_ns();

	/* Requests that were open together fail together, which is one failure of the server's. */
	if (answer->started_ns >= pusher->backed_off_ns || !pusher->backoff_ns) {
		pusher->backoff_ns =
			min_u64(2 * pusher->backoff_ns ?: FIRST_BACKOFF_NS, MAX_BACKOFF_NS);
		pusher->backed_off_ns = now_ns;
	}

	/* Or a fleet's agents would all come back at once. */
	uint64_t jitter_ns = hash_pair(getpid(), now_ns) % (pusher->backoff_ns / 2);
	uint64_t pause_ns = max_u64(pusher->backoff_ns - jitter_ns, answer->retry_after_ns);

	pusher->next_attempt_ns = max_u64(pusher->next_attempt_ns, now_ns + pause_ns);
	pusher->max_open_cnt = 1;
}

/* In an outage all fail, and only their age ends that. */
static bool is_hopeless(struct spool_attempts *attempts, uint64_t sent_cnt)
{
	attempts->overtaken_cnt += attempts->failed_cnt++ && attempts->sent_cnt != sent_cnt;
	attempts->sent_cnt = sent_cnt;
	return attempts->overtaken_cnt >= MAX_OVERTAKEN_CNT;
}

static void settle(struct pusher *pusher, const struct push_answer *answer)
{
	struct spool_entry *entry = spool_find(&pusher->spool, answer->id);

	pusher->open_cnt--;
	entry->is_being_sent = false;
	wake_keeper(pusher);
	pusher->counts.is_failing = answer->outcome != PUSH_ACCEPTED;
	if (answer->outcome == PUSH_ACCEPTED) {
		spool_remove(&pusher->spool, entry);
		pusher->counts.sent_cnt++;
		pusher->counts.last_success_unix_ns = unix_ns();
		pusher->backoff_ns = 0;
		pusher->max_open_cnt = min_u64(pusher->max_open_cnt + 1, PUSH_MAX_OPEN_REQUESTS);
		push_log_success(&pusher->log);
		return;
	}
	pusher->counts.failed_attempt_cnt++;
	if (answer->outcome == PUSH_REJECTED) {
		drop(pusher, entry, PUSH_DROP_REJECTED, answer->failure.text);
		return;
	}
	push_log_failure(&pusher->log, answer->outcome == PUSH_TURNED_AWAY, answer->failure.text);
	back_off(pusher, answer);
	if (is_hopeless(&entry->attempts, pusher->counts.sent_cnt))
		drop(pusher, entry, PUSH_DROP_RETRIES, answer->failure.text);
	else
		spool_put_back(&pusher->spool, entry);
}

/* Returns when it could start more, if that is only a matter of time. */
static uint64_t start_requests(struct pusher *pusher)
{
	drop_expired(pusher);
	if (monotonic_ns() < pusher->next_attempt_ns)
		return pusher->next_attempt_ns;
	for (struct spool_entry *entry;
	     pusher->open_cnt < pusher->max_open_cnt && (entry = spool_choose(&pusher->spool));) {
		entry->is_being_sent = true;
		pusher->open_cnt++;
		push_client_start(pusher->client, entry->file.id, entry->bytes, entry->file.size);
	}
	return NEVER;
}

static bool has_time_for_more(const struct pusher *pusher)
{
	if (pusher->deadline_ns == NEVER)
		return true;
	return monotonic_ns() < pusher->deadline_ns && pusher->spool.entries.count &&
	       (pusher->open_cnt || pusher->next_attempt_ns < pusher->deadline_ns);
}

static void *run_sender(void *context)
{
	struct pusher *pusher = context;
	struct push_answer answer;

	pthread_mutex_lock(&pusher->lock);
	while (has_time_for_more(pusher)) {
		uint64_t wake_ns = min_u64(start_requests(pusher), pusher->deadline_ns);

		pthread_mutex_unlock(&pusher->lock);

		bool has_answer = push_client_take_answer(pusher->client, &answer);

		if (!has_answer)
			push_client_sleep(pusher->client, wake_ns);
		pthread_mutex_lock(&pusher->lock);
		if (has_answer)
			settle(pusher, &answer);
	}
	while (push_client_give_up(pusher->client, &answer))
		settle(pusher, &answer);
	pthread_mutex_unlock(&pusher->lock);
	return NULL;
}

/* With 0, for a write that worked. */
static void count_spool_error(struct pusher *pusher, int error)
{
	pusher->counts.spool_error_cnt += error != 0;
	push_log_spool(&pusher->log, error);
}

static void *run_keeper(void *context)
{
	struct pusher *pusher = context;

	pthread_mutex_lock(&pusher->lock);
	for (;;) {
		struct spool_chore chore = spool_next_chore(&pusher->spool);

		if (pusher->has_sender_ended && (!chore.kind || chore.kind == CHORE_READ))
			break;
		if (!chore.kind) {
			pusher->counts.awaits_disk = false;
			pthread_cond_wait(&pusher->has_chore, &pusher->lock);
			continue;
		}
		pthread_mutex_unlock(&pusher->lock);
		spool_do_chore(pusher->folder_fd, &chore);
		pthread_mutex_lock(&pusher->lock);
		if (chore.kind == CHORE_WRITE)
			count_spool_error(pusher, chore.error);
		count_drops(pusher, PUSH_DROP_DAMAGED, !spool_finish_chore(&pusher->spool, &chore),
			    "");
		count_drops(pusher, PUSH_DROP_OVERFLOW, spool_trim(&pusher->spool), "");
		if (chore.kind == CHORE_READ)
			push_client_wake(pusher->client);
	}
	pthread_mutex_unlock(&pusher->lock);
	return NULL;
}

struct pusher *push_prepare(const struct push_options *options, uid_t uid, gid_t gid,
			    struct failure *failure)
{
	struct pusher *pusher = alloc_zeroed(1, sizeof(*pusher));
	struct spool *spool = &pusher->spool;

	*pusher = (struct pusher){ .folder_fd = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_chore = PTHREAD_COND_INITIALIZER,
				   .deadline_ns = NEVER,
				   .max_open_cnt = 1 };
	gethostname(pusher->host, sizeof(pusher->host) - 1);
	spool->max_disk_bytes = options->max_spool_bytes ?: DEFAULT_SPOOL_BYTES;
	spool->max_memory_bytes = min_u64(spool->max_disk_bytes, MAX_MEMORY_BYTES);

	bool is_ready = push_endpoint_read(&pusher->endpoint, options, failure);

	if (is_ready && options->spool_path) {
		pusher->folder_fd = spool_make_folder(options->spool_path, uid, gid, failure);
		is_ready = spool->has_folder = pusher->folder_fd >= 0;
	}
	pusher->log.server = pusher->endpoint.name;
	if (is_ready)
		return pusher;
	push_stop(pusher, 0);
	return NULL;
}

/* Requests in another format stay for a run that has that format, while a server would take them.
 */
static void load_spool(struct pusher *pusher)
{
	spool_file_list files = { 0 };
	size_t foreign_cnt = 0;

	if (!spool_list_files(pusher->folder_fd, &files))
		count_spool_error(pusher, errno);
	vec_for_each(file, &files) {
		if (file->format == pusher->endpoint.format || is_expired(file, unix_ns()))
			spool_add_file(&pusher->spool, file);
		else
			foreign_cnt++;
	}
	push_log_load(&pusher->log, pusher->spool.entries.count, foreign_cnt);
	count_drops(pusher, PUSH_DROP_OVERFLOW, spool_trim(&pusher->spool), "");
	wake_keeper(pusher);
	free(files.items);
}

void push_start(struct pusher *pusher)
{
	sigset_t all, old;

	push_log_start(&pusher->log, pusher->endpoint.exposes_secret);
	if (pusher->spool.has_folder)
		load_spool(pusher);
	pusher->client = push_client_new(&pusher->endpoint);
	/* Signals are for the caller's thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (pthread_create(&pusher->sender, NULL, run_sender, pusher) ||
	    pthread_create(&pusher->keeper, NULL, run_keeper, pusher))
		abort();
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void add_request(void *context, uint64_t time_unix_ns, uint8_t *bytes, size_t size)
{
	struct pusher *pusher = context;

	pthread_mutex_lock(&pusher->lock);
	spool_add(&pusher->spool,
		  (struct spool_file){ 0, time_unix_ns, size, pusher->endpoint.format }, bytes);
	count_drops(pusher, PUSH_DROP_OVERFLOW, spool_trim(&pusher->spool), "");
	wake_keeper(pusher);
	pthread_mutex_unlock(&pusher->lock);
	push_client_wake(pusher->client);
}

/* As an interval comes. A queue that is full stops growing, so what it drops counts too. */
static void judge_backlog(struct pusher *pusher)
{
	const uint64_t *dropped_cnt = pusher->counts.dropped_cnt;
	size_t waiting_cnt = pusher->spool.entries.count - pusher->open_cnt;
	uint64_t unsent_cnt =
		waiting_cnt + dropped_cnt[PUSH_DROP_OVERFLOW] + dropped_cnt[PUSH_DROP_EXPIRED];

	/* An outage has its own lines, and its backlog says nothing of the server's speed. */
	pusher->rise_cnt = unsent_cnt > pusher->unsent_cnt && !pusher->counts.is_failing
				   ? pusher->rise_cnt + 1
				   : 0;
	pusher->unsent_cnt = unsent_cnt;
	pusher->counts.is_behind = pusher->rise_cnt >= BEHIND_AFTER_RISES;
	if (!pusher->counts.is_failing)
		push_log_backlog(&pusher->log, pusher->counts.is_behind, waiting_cnt);
}

void push_add(struct pusher *pusher, struct profile *profile)
{
	scaling_apply_to_all(profile);

	struct push_series_set set =
		push_series_sort(profile, pusher->host, pusher->endpoint.format);

	pthread_mutex_lock(&pusher->lock);
	push_log_cuts(&pusher->log, &set);
	judge_backlog(pusher);
	pthread_mutex_unlock(&pusher->lock);
	push_request_encode(profile, &set, add_request, pusher);
	push_series_free(&set);
}

struct push_counts push_count(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);

	struct push_counts counts = pusher->counts;

	counts.spooled_cnt = pusher->spool.entries.count;
	counts.spooled_bytes = pusher->spool.disk_bytes + pusher->spool.memory_bytes;
	pthread_mutex_unlock(&pusher->lock);
	return counts;
}

/* Returns false if the keeper hangs. */
static bool stop_threads(struct pusher *pusher, uint64_t deadline_ns)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->deadline_ns = min_u64(deadline_ns, NEVER - 1);
	/* The server may be back, and this is the last chance. */
	pusher->backoff_ns = pusher->next_attempt_ns = 0;
	pthread_mutex_unlock(&pusher->lock);
	push_client_wake(pusher->client);
	pthread_join(pusher->sender, NULL);
	pthread_mutex_lock(&pusher->lock);
	pusher->has_sender_ended = true;
	spool_retry_writes(&pusher->spool);
	wake_keeper(pusher);
	pthread_mutex_unlock(&pusher->lock);

	uint64_t end_unix_ns =
		unix_ns() + excess_u64(deadline_ns, monotonic_ns()) + DISK_PATIENCE_NS;
	struct timespec end = { (time_t)(end_unix_ns / NS_PER_S), (long)(end_unix_ns % NS_PER_S) };

	return !pthread_timedjoin_np(pusher->keeper, NULL, &end);
}

void push_stop(struct pusher *pusher, uint64_t deadline_ns)
{
	if (!pusher)
		return;

	bool have_threads_ended = !pusher->client || stop_threads(pusher, deadline_ns);

	pthread_mutex_lock(&pusher->lock);

	size_t saved_cnt = spool_count_on_disk(&pusher->spool);

	push_log_stop(&pusher->log, saved_cnt, pusher->spool.entries.count - saved_cnt);
	pthread_mutex_unlock(&pusher->lock);
	/* The keeper may still wake, so nothing is freed. */
	if (!have_threads_ended)
		return;
	if (pusher->client)
		push_client_free(pusher->client);
	if (pusher->folder_fd >= 0)
		close(pusher->folder_fd);
	spool_free(&pusher->spool);
	push_endpoint_free(&pusher->endpoint);
	free(pusher);
}
