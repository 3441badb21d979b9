#include "agent/capture_writer.h"

#include "agent/trouble.h"
#include "util/alloc.h"
#include "util/duration.h"
#include "util/say.h"

#include <pthread.h>

#define QUEUE_MAX_CAPTURES 16
#define QUEUE_MAX_BYTES (16U << 20)
#define OVERDUE_MIN_NS (2 * NS_PER_S)
#define OVERDUE_MAX_NS (30 * NS_PER_S)

struct waiting_capture {
	uint64_t start_unix_ns;
	void *bytes;
	size_t size;
};

struct capture_writer {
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
	size_t waiting_bytes;
	uint64_t write_start_ns; /* 0 between writes */
	bool is_stopping;
	struct capture_writer_counts counts;
	struct trouble trouble;
};

struct capture_writer *capture_writer_new(const struct capture_dir_options *options,
					  uint64_t interval_ns, struct failure *failure)
{
	struct capture_dir *dir = capture_dir_open(options, failure);

	if (!dir)
		return NULL;

	struct capture_writer *writer = alloc_zeroed(1, sizeof(*writer));

	*writer = (struct capture_writer){
		.dir = dir,
		.path = options->path,
		.overdue_ns = max_u64(2 * min_u64(interval_ns, OVERDUE_MAX_NS / 2), OVERDUE_MIN_NS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.counts.usage = capture_dir_usage(dir),
	};
	return writer;
}

static void count_write(struct capture_writer *writer, size_t size, const struct failure *failure)
{
	struct capture_writer_counts *counts = &writer->counts;

	counts->usage = capture_dir_usage(writer->dir);
	if (failure) {
		counts->failed_cnt++;
		counts->trouble = *failure;
		trouble_report(&writer->trouble, failure->text);
		return;
	}
	counts->written_cnt++;
	counts->written_bytes += size;
	counts->trouble.text[0] = '\0';
	trouble_end(&writer->trouble, "captures are being written again.");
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

		bool written = capture_dir_add(writer->dir, next.start_unix_ns, next.bytes,
					       next.size, &failure);

		free(next.bytes);
		pthread_mutex_lock(&writer->lock);
		writer->write_start_ns = 0;
		writer->done_cnt++;
		writer->waiting_bytes -= next.size;
		count_write(writer, next.size, written ? NULL : &failure);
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

void capture_writer_add(struct capture_writer *writer, uint64_t start_unix_ns, const void *bytes,
			size_t size)
{
	pthread_mutex_lock(&writer->lock);
	if (writer->added_cnt - writer->done_cnt < QUEUE_MAX_CAPTURES &&
	    writer->waiting_bytes < QUEUE_MAX_BYTES) {
		writer->queue[writer->added_cnt++ % QUEUE_MAX_CAPTURES] =
			(struct waiting_capture){ start_unix_ns, alloc_copy(bytes, size), size };
		writer->waiting_bytes += size;
		pthread_cond_signal(&writer->has_work);
	} else {
		writer->counts.dropped_cnt++;
		failure_set(&writer->counts.trouble,
			    "captures are being dropped: writing to %s is too slow. Check that "
			    "disk, or raise --interval.",
			    writer->path);
		trouble_report(&writer->trouble, writer->counts.trouble.text);
	}
	pthread_mutex_unlock(&writer->lock);
}

void capture_writer_add_oversize(struct capture_writer *writer, const struct failure *failure)
{
	pthread_mutex_lock(&writer->lock);
	writer->counts.oversize_cnt++;
	writer->counts.trouble = *failure;
	trouble_report(&writer->trouble, failure->text);
	pthread_mutex_unlock(&writer->lock);
}

struct capture_writer_counts capture_writer_count(struct capture_writer *writer)
{
	pthread_mutex_lock(&writer->lock);

	struct capture_writer_counts counts = writer->counts;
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

	bool has_worked = !*writer->counts.trouble.text;

	if (!has_worked)
		say("the last capture is lost: %s", writer->counts.trouble.text);
	capture_dir_close(writer->dir);
	free(writer);
	return has_worked;
}
