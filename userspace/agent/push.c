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
#define NEVER UINT64_MAX

struct pusher {
	struct push_endpoint endpoint;
	char host[HOST_NAME_MAX + 1];
	struct push_client *client; /* NULL until it starts */
	pthread_t sender;
	_Atomic uint64_t deadline_ns;
	/* For the rest. It is never held across the network. */
	pthread_mutex_t lock;
	struct spool spool;
	struct push_counts counts;
	struct push_log log;
	uint64_t backoff_ns;
	uint64_t next_attempt_ns;
};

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

static void drop_expired(struct pusher *pusher)
{
	uint64_t now_ns = unix_ns();
	size_t old_cnt = pusher->spool.entries.count;

	for (size_t i = old_cnt; i--;) {
		struct spool_entry *entry = &pusher->spool.entries.items[i];

		if (excess_u64(now_ns, entry->time_unix_ns) > MAX_AGE_NS ||
		    excess_u64(entry->time_unix_ns, now_ns) > MAX_LEAD_NS)
			spool_remove(&pusher->spool, entry);
	}
	count_drops(pusher, PUSH_DROP_EXPIRED, old_cnt - pusher->spool.entries.count, "");
}

/* The oldest of those that failed least, so that one which the server can't take holds up none. */
static struct spool_entry *choose_next(const struct spool *spool)
{
	struct spool_entry *best = NULL;

	vec_for_each(entry, &spool->entries) {
		if (!best || entry->attempts.failed_cnt < best->attempts.failed_cnt)
			best = entry;
	}
	return best;
}

static void back_off(struct pusher *pusher, uint64_t at_least_ns)
{
	uint64_t now_ns = monotonic_ns();

	pusher->backoff_ns = min_u64(2 * pusher->backoff_ns ?: FIRST_BACKOFF_NS, MAX_BACKOFF_NS);

	/* Or a fleet's agents would all come back at once. */
	uint64_t jitter_ns = hash_pair(getpid(), now_ns) % (pusher->backoff_ns / 2);

	pusher->next_attempt_ns = now_ns + max_u64(pusher->backoff_ns - jitter_ns, at_least_ns);
}

/* In an outage all fail, and only their age ends that. */
static bool is_hopeless(struct spool_attempts *attempts, uint64_t sent_cnt)
{
	attempts->overtaken_cnt += attempts->failed_cnt++ && attempts->sent_cnt != sent_cnt;
	attempts->sent_cnt = sent_cnt;
	return attempts->overtaken_cnt >= MAX_OVERTAKEN_CNT;
}

static void settle(struct pusher *pusher, struct spool_entry *entry,
		   const struct push_answer *answer)
{
	pusher->counts.is_failing = answer->outcome != PUSH_ACCEPTED;
	if (answer->outcome == PUSH_ACCEPTED) {
		spool_remove(&pusher->spool, entry);
		pusher->counts.sent_cnt++;
		pusher->counts.last_success_unix_ns = unix_ns();
		pusher->backoff_ns = 0;
		push_log_success(&pusher->log);
		return;
	}
	pusher->counts.failed_attempt_cnt++;
	if (answer->outcome == PUSH_REJECTED) {
		drop(pusher, entry, PUSH_DROP_REJECTED, answer->failure.text);
		return;
	}
	push_log_failure(&pusher->log, answer->outcome == PUSH_TURNED_AWAY, answer->failure.text);
	back_off(pusher, answer->retry_after_ns);
	if (is_hopeless(&entry->attempts, pusher->counts.sent_cnt))
		drop(pusher, entry, PUSH_DROP_RETRIES, answer->failure.text);
}

/* It lets go of the lock meanwhile. */
static void attempt(struct pusher *pusher, struct spool_entry *entry)
{
	uint8_t *bytes = spool_read(&pusher->spool, entry);
	uint64_t id = entry->id;
	size_t size = entry->size;

	if (!bytes) {
		drop(pusher, entry, PUSH_DROP_DAMAGED, "");
		return;
	}
	pusher->spool.busy_id = id;
	pthread_mutex_unlock(&pusher->lock);

	struct push_answer answer =
		push_client_send(pusher->client, bytes, size, &pusher->deadline_ns);

	free(bytes);
	pthread_mutex_lock(&pusher->lock);
	pusher->spool.busy_id = 0;
	settle(pusher, spool_find(&pusher->spool, id), &answer);
}

static void *run_sender(void *context)
{
	struct pusher *pusher = context;
	bool is_stopping = false;

	pthread_mutex_lock(&pusher->lock);
	while (monotonic_ns() < pusher->deadline_ns) {
		/* The server may be back, and this is the last chance. */
		if (!is_stopping && pusher->deadline_ns != NEVER) {
			is_stopping = true;
			pusher->backoff_ns = pusher->next_attempt_ns = 0;
		}
		drop_expired(pusher);

		struct spool_entry *entry = choose_next(&pusher->spool);
		uint64_t wake_ns = entry ? pusher->next_attempt_ns : NEVER;

		if (is_stopping && wake_ns >= pusher->deadline_ns)
			break;
		if (entry && wake_ns <= monotonic_ns()) {
			attempt(pusher, entry);
			continue;
		}
		pthread_mutex_unlock(&pusher->lock);
		push_client_sleep(pusher->client, wake_ns);
		pthread_mutex_lock(&pusher->lock);
	}
	pthread_mutex_unlock(&pusher->lock);
	return NULL;
}

struct pusher *push_prepare(const struct push_options *options, uid_t uid, gid_t gid,
			    struct failure *failure)
{
	struct pusher *pusher = alloc_zeroed(1, sizeof(*pusher));
	struct spool *spool = &pusher->spool;

	pthread_mutex_init(&pusher->lock, NULL);
	gethostname(pusher->host, sizeof(pusher->host) - 1);
	pusher->deadline_ns = NEVER;
	spool->folder_fd = -1;
	spool->max_disk_bytes = options->max_spool_bytes ?: DEFAULT_SPOOL_BYTES;
	spool->max_memory_bytes = min_u64(spool->max_disk_bytes, MAX_MEMORY_BYTES);

	bool is_ready = push_endpoint_read(&pusher->endpoint, options, failure);

	if (is_ready && options->spool_path) {
		spool->folder_fd = spool_make_folder(options->spool_path, uid, gid, failure);
		is_ready = spool->folder_fd >= 0;
	}
	pusher->log.server = pusher->endpoint.name;
	if (is_ready)
		return pusher;
	push_stop(pusher, 0);
	return NULL;
}

/* With 0, for a write that worked. */
static void count_spool_error(struct pusher *pusher, int error)
{
	pusher->counts.spool_error_cnt += error != 0;
	push_log_spool(&pusher->log, error);
}

void push_start(struct pusher *pusher)
{
	sigset_t all, old;

	if (!spool_load(&pusher->spool))
		count_spool_error(pusher, errno);
	push_log_start(&pusher->log, pusher->endpoint.exposes_secret, pusher->spool.entries.count);
	count_drops(pusher, PUSH_DROP_OVERFLOW, spool_trim(&pusher->spool), "");
	pusher->client = push_client_new(&pusher->endpoint);
	/* Signals are for the caller's thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (pthread_create(&pusher->sender, NULL, run_sender, pusher))
		abort();
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void add_request(void *context, uint64_t time_unix_ns, uint8_t *bytes, size_t size)
{
	struct pusher *pusher = context;

	pthread_mutex_lock(&pusher->lock);
	count_spool_error(pusher, spool_add(&pusher->spool, time_unix_ns, bytes, size));
	count_drops(pusher, PUSH_DROP_OVERFLOW, spool_trim(&pusher->spool), "");
	pthread_mutex_unlock(&pusher->lock);
	push_client_wake(pusher->client);
}

void push_add(struct pusher *pusher, struct profile *profile)
{
	scaling_apply_to_all(profile);

	struct push_series_set set = push_series_sort(profile, pusher->host);

	pthread_mutex_lock(&pusher->lock);
	push_log_cuts(&pusher->log, &set);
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

void push_stop(struct pusher *pusher, uint64_t deadline_ns)
{
	if (!pusher)
		return;
	if (pusher->client) {
		pusher->deadline_ns = min_u64(deadline_ns, NEVER - 1);
		push_client_wake(pusher->client);
		pthread_join(pusher->sender, NULL);
		push_client_free(pusher->client);
	}

	size_t unsent_cnt = pusher->spool.entries.count, lost_cnt = spool_close(&pusher->spool);

	push_log_stop(&pusher->log, unsent_cnt - lost_cnt, lost_cnt);
	push_endpoint_free(&pusher->endpoint);
	pthread_mutex_destroy(&pusher->lock);
	free(pusher);
}
