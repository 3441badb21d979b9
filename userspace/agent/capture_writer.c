#include "agent/capture_writer.h"

#include "profile/capture.h"
#include "util/alloc.h"
#include "util/duration.h"
#include "util/say.h"
#include "util/text.h"

#include <inttypes.h>
#include <pthread.h>

/* Of each category, so that a storm of incidents drops no interval, nor the reverse. */
#define LANE_MAX_CAPTURES 16
#define LANE_MAX_BYTES (16U << 20)
#define QUEUE_MAX_CAPTURES ((size_t)CAPTURE_CATEGORY_CNT * LANE_MAX_CAPTURES)
#define OVERDUE_MIN_NS (2 * NS_PER_S)
#define OVERDUE_MAX_NS (30 * NS_PER_S)

struct waiting_capture {
	struct capture_id id;
	void *bytes;
	size_t size;
};

struct lane {
	uint32_t waiting_cnt;
	size_t waiting_bytes;
	struct capture_writer_counts counts;
	struct say_topic trouble;
};

struct capture_writer {
	struct notifier *notifier;
	struct capture_dir *dir; /* the thread's alone */
	const char *path;
	uint64_t overdue_ns; /* a write that takes longer is a problem */
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_work;
	struct waiting_capture queue[QUEUE_MAX_CAPTURES];
	uint64_t added_cnt;
	uint64_t done_cnt;
	uint64_t write_start_ns; /* 0 between writes */
	bool is_stopping;
	struct lane lanes[CAPTURE_CATEGORY_CNT];
};

struct capture_writer *capture_writer_new(const struct capture_dir_options *options,
					  struct notifier *notifier, uint64_t interval_ns,
					  struct failure *failure)
{
	struct capture_dir *dir = capture_dir_open(options, failure);

	if (!dir)
		return NULL;

	struct capture_writer *writer = alloc_zeroed(1, sizeof(*writer));

	*writer = (struct capture_writer){
		.notifier = notifier,
		.dir = dir,
		.path = options->path,
		.overdue_ns = max_u64(2 * min_u64(interval_ns, OVERDUE_MAX_NS / 2), OVERDUE_MIN_NS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
	};
	for (int category = 0; category < CAPTURE_CATEGORY_CNT; category++)
		writer->lanes[category].counts.usage = capture_dir_usage(dir, category);
	return writer;
}

static void report_loss(struct lane *lane, struct capture_id id, const struct failure *failure)
{
	lane->counts.trouble = *failure;
	if (capture_category_of(id) != CAPTURE_INCIDENT) {
		say_trouble(&lane->trouble, "%s", failure->text);
		return;
	}
	/* Each is named, since each had its own firing in the log. */
	failure_set(&lane->counts.trouble, "%s is lost: %s", capture_name_of(id).text,
		    failure->text);
	say("warning: %s", lane->counts.trouble.text);
}

static void count_write(struct capture_writer *writer, const struct waiting_capture *capture,
			const struct failure *failure)
{
	struct lane *lane = &writer->lanes[capture_category_of(capture->id)];

	lane->waiting_cnt--;
	lane->waiting_bytes -= capture->size;
	for (int category = 0; category < CAPTURE_CATEGORY_CNT; category++)
		writer->lanes[category].counts.usage = capture_dir_usage(writer->dir, category);
	if (failure) {
		lane->counts.failed_cnt++;
		report_loss(lane, capture->id, failure);
		return;
	}
	lane->counts.written_cnt++;
	lane->counts.written_bytes += capture->size;
	lane->counts.trouble.text[0] = '\0';
	if (say_end_trouble(&lane->trouble))
		say("captures are being written again.");
}

static void announce_incident(const struct capture_writer *writer, struct capture_id id,
			      bool written, uint64_t deleted_cnt)
{
	if (deleted_cnt)
		say("deleted %" PRIu64 " old %s, to stay within --max-incident-size.", deleted_cnt,
		    text_plural(deleted_cnt, "incident", "incidents"));
	if (written)
		say("wrote %s/%s", writer->path, capture_name_of(id).text);
	if (written && writer->notifier)
		notifier_add(writer->notifier, capture_name_of(id).text);
}

static void *write_captures(void *argument)
{
	struct capture_writer *writer = argument;
	struct failure failure;

	pthread_mutex_lock(&writer->lock);
	while (writer->done_cnt < writer->added_cnt || !writer->is_stopping) {
		if (writer->done_cnt == writer->added_cnt) {
			pthread_cond_wait(&writer->has_work, &writer->lock);
			continue;
		}

		struct waiting_capture next = writer->queue[writer->done_cnt % QUEUE_MAX_CAPTURES];

		writer->write_start_ns = monotonic_ns();
		pthread_mutex_unlock(&writer->lock);

		const struct capture_dir_usage *incidents =
			&writer->lanes[CAPTURE_INCIDENT].counts.usage;
		uint64_t deleted_before_cnt = incidents->deleted_cnt;
		bool written =
			capture_dir_add(writer->dir, &next.id, next.bytes, next.size, &failure);

		free(next.bytes);
		pthread_mutex_lock(&writer->lock);
		writer->write_start_ns = 0;
		writer->done_cnt++;
		count_write(writer, &next, written ? NULL : &failure);
		if (capture_category_of(next.id) == CAPTURE_INCIDENT)
			announce_incident(writer, next.id, written,
					  incidents->deleted_cnt - deleted_before_cnt);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

bool capture_writer_start(struct capture_writer *writer, struct failure *failure)
{
	int error = pthread_create(&writer->thread, NULL, write_captures, writer);

	writer->has_thread = !error;
	return !error || fail(failure, "can't start a thread: %s. Check the limit on processes.",
			      strerror(error));
}

void capture_writer_add(struct capture_writer *writer, struct capture_id id,
			const struct profile *profile)
{
	struct lane *lane = &writer->lanes[capture_category_of(id)];
	struct failure failure;
	size_t size;
	uint8_t *bytes = capture_encode(profile, &size, &failure);

	pthread_mutex_lock(&writer->lock);
	if (!bytes) {
		lane->counts.oversize_cnt++;
		report_loss(lane, id, &failure);
	} else if (lane->waiting_cnt < LANE_MAX_CAPTURES && lane->waiting_bytes < LANE_MAX_BYTES) {
		/* A copy, since the encoder's block is several times the size. */
		writer->queue[writer->added_cnt++ % QUEUE_MAX_CAPTURES] =
			(struct waiting_capture){ id, alloc_copy(bytes, size), size };
		lane->waiting_cnt++;
		lane->waiting_bytes += size;
		pthread_cond_signal(&writer->has_work);
	} else {
		lane->counts.dropped_cnt++;
		failure_set(&failure,
			    "captures are being dropped: writing to %s is too slow. Check that "
			    "disk, or raise %s.",
			    writer->path, id.kind ? "--cooldown" : "--interval");
		report_loss(lane, id, &failure);
	}
	pthread_mutex_unlock(&writer->lock);
	free(bytes);
}

struct capture_writer_counts capture_writer_count(struct capture_writer *writer,
						  enum capture_category category)
{
	pthread_mutex_lock(&writer->lock);

	struct capture_writer_counts counts = writer->lanes[category].counts;
	bool is_overdue = writer->write_start_ns &&
			  monotonic_ns() - writer->write_start_ns > writer->overdue_ns;

	pthread_mutex_unlock(&writer->lock);
	if (is_overdue && !*counts.trouble.text)
		failure_set(&counts.trouble,
			    "a write to %s has been waiting for over %s. Check that disk.",
			    writer->path, duration_format(writer->overdue_ns).text);
	return counts;
}

bool capture_writer_stop(struct capture_writer *writer, uint64_t patience_ns)
{
	uint64_t end_unix_ns = unix_ns() + patience_ns;
	struct timespec end = { (time_t)(end_unix_ns / NS_PER_S), (long)(end_unix_ns % NS_PER_S) };

	pthread_mutex_lock(&writer->lock);
	writer->is_stopping = true;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
	/* The thread may still wake, so nothing is freed. */
	if (writer->has_thread && pthread_timedjoin_np(writer->thread, NULL, &end)) {
		say("the last captures are lost: writing to %s took over %s. Check that disk.",
		    writer->path, duration_format(patience_ns).text);
		return false;
	}

	const char *trouble = writer->lanes[CAPTURE_INTERVAL].counts.trouble.text;
	const struct capture_writer_counts *incidents = &writer->lanes[CAPTURE_INCIDENT].counts;
	uint64_t lost_cnt =
		incidents->failed_cnt + incidents->dropped_cnt + incidents->oversize_cnt;
	bool has_worked = !*trouble;

	if (lost_cnt)
		say("in all, %" PRIu64 " %s lost.", lost_cnt,
		    text_plural(lost_cnt, "incident was", "incidents were"));
	if (!has_worked)
		say("the last capture is lost: %s", trouble);
	if (writer->notifier)
		notifier_stop(writer->notifier);
	capture_dir_close(writer->dir);
	free(writer);
	return has_worked;
}
