/*
 * The capture is the chunks in the file, followed by those that are still in memory. A thread moves
 * chunks from memory to the file, so a disk that is slow, hung or full only makes that list longer,
 * and the end of the recording can still save everything elsewhere.
 *
 * The file gets its name only once it has a header and a chunk, and takes no other file's place.
 * Its name is renamed or removed only while that still leads to the file that is open here.
 * Appends are not synced: the page cache outlives a kill, and a sync can hold up the target's I/O.
 */
#include "cli/part_file.h"

#include "cli/messages.h"
#include "portable.h"
#include "profile/capture.h"
#include "util/duration.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define COPY_STEP_BYTES (1U << 20)
#define REST_FACTOR 10

/* An encoded chunk to append, or a profile that replaces all before it. */
struct job {
	uint8_t *bytes;
	size_t size;
	struct profile *replacement;
};

typedef VEC(struct job) job_list;

struct part_file {
	/* The thread's, until it is joined. */
	char *capture_path;
	char *path;
	job_list unwritten;
	uint64_t file_sz;
	int fd;
	uint32_t stored_cnt; /* chunks in the file. With 0, its content is out of date */
	bool has_warned;

	bool has_thread;
	pthread_t thread;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_work;
	job_list jobs;
	uint64_t rested_at_ns;
	uint32_t replacement_cnt;
	bool is_stopping;
};

struct part_file *part_file_new(const char *capture_path)
{
	struct part_file *part = alloc_zeroed(1, sizeof(*part));

	part->capture_path = capture_path ? alloc_string(capture_path) : NULL;
	part->fd = -1;
	pthread_mutex_init(&part->lock, NULL);
	pthread_cond_init(&part->has_work, NULL);
	return part;
}

static bool has_its_name(const struct part_file *part)
{
	struct stat named, opened;

	return part->path && !lstat(part->path, &named) && !fstat(part->fd, &opened) &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static char *find_free_name(const char *capture_path)
{
	char *path = alloc_format("%s" PART_FILE_SUFFIX, capture_path);
	struct stat status;

	for (int copy = 2; !lstat(path, &status); copy++) {
		free(path);
		path = alloc_format("%s.%d" PART_FILE_SUFFIX, capture_path, copy);
	}
	return path;
}

/* Returns a descriptor for the new file, or -1. */
static int create_named(struct part_file *part, const uint8_t *header, const struct job *chunk,
			struct failure *failure)
{
	bool replaces = has_its_name(part);
	char *path = replaces ? alloc_string(part->path) : find_free_name(part->capture_path);
	struct output output;
	int fd = -1;

	if (output_open_new(&output, path, failure)) {
		output.must_be_new = !replaces;
		output.rules.replaceable = REPLACE_CAPTURE;
		fwrite(header, 1, CAPTURE_HEADER_BYTES, output.file);
		fwrite(chunk->bytes, 1, chunk->size, output.file);
		fd = output_commit_and_keep_open(&output, failure);
	}
	if (fd < 0) {
		free(path);
		return -1;
	}
	if (!replaces && strlen(path) > strlen(part->capture_path) + strlen(PART_FILE_SUFFIX))
		say("%s" PART_FILE_SUFFIX
		    " is another recording's, so this one is in %s until it ends.",
		    part->capture_path, path);
	free(part->path);
	part->path = path;
	return fd;
}

static bool fail_write(const struct part_file *part, struct failure *failure)
{
	return fail(failure, "can't write %s: %s. Check that disk.",
		    part->path ?: "a temporary file in $TMPDIR", strerror(errno));
}

static int create_unnamed(const struct part_file *part, const uint8_t *header,
			  const struct job *chunk, struct failure *failure)
{
	char *path;
	int fd = output_create_scratch(PART_FILE_SUFFIX, &path);
	bool is_written = fd >= 0 && !unlink(path) &&
			  file_write_fully(fd, header, CAPTURE_HEADER_BYTES) &&
			  file_write_fully(fd, chunk->bytes, chunk->size);

	if (!is_written)
		fail_write(part, failure);
	if (!is_written && fd >= 0)
		close(fd);
	free(path);
	return is_written ? fd : -1;
}

static bool start_file(struct part_file *part, const struct job *chunk, struct failure *failure)
{
	uint8_t header[CAPTURE_HEADER_BYTES];

	capture_encode_header(header, CAPTURE_UNFINISHED);

	int fd = part->capture_path ? create_named(part, header, chunk, failure)
				    : create_unnamed(part, header, chunk, failure);

	if (fd < 0)
		return false;
	if (part->fd >= 0)
		close(part->fd);
	part->fd = fd;
	part->file_sz = sizeof(header);
	return true;
}

/* What an earlier append left of its chunk is cut off first. */
static bool extend_file(const struct part_file *part, const struct job *chunk,
			struct failure *failure)
{
	return (!ftruncate(part->fd, (off_t)part->file_sz) && lseek(part->fd, 0, SEEK_END) >= 0 &&
		file_write_fully(part->fd, chunk->bytes, chunk->size)) ||
	       fail_write(part, failure);
}

static void check_not_emptied(struct part_file *part)
{
	struct stat status;

	if (!part->stored_cnt || fstat(part->fd, &status) ||
	    (uint64_t)status.st_size >= part->file_sz)
		return;
	say("warning: another program has cut %s short, so the capture may lack its start.",
	    part->path ?: "a temporary file");
	part->stored_cnt = 0;
}

static void write_chunks(struct part_file *part)
{
	job_list *unwritten = &part->unwritten;
	struct failure failure;
	size_t done_cnt = 0;

	check_not_emptied(part);
	for (; done_cnt < unwritten->count; done_cnt++) {
		struct job *chunk = &unwritten->items[done_cnt];

		if (part->stored_cnt ? !extend_file(part, chunk, &failure)
				     : !start_file(part, chunk, &failure))
			break;
		part->file_sz += chunk->size;
		part->stored_cnt++;
		free(chunk->bytes);
	}
	unwritten->count -= done_cnt;
	if (done_cnt)
		memmove(unwritten->items, unwritten->items + done_cnt,
			unwritten->count * sizeof(*unwritten->items));
	if (unwritten->count && !part->has_warned)
		say("warning: the recording is kept in memory for now, where a kill would lose it: "
		    "%s",
		    failure.text);
	part->has_warned |= unwritten->count > 0;
}

static void drop_unwritten(struct part_file *part)
{
	vec_for_each(chunk, &part->unwritten)
		free(chunk->bytes);
	part->unwritten.count = 0;
}

static struct job encode(const struct profile *profile)
{
	struct job chunk = { 0 };
	struct failure failure;

	chunk.bytes = capture_encode_chunk(profile, &chunk.size, &failure);
	if (!chunk.bytes)
		say("warning: %s", failure.text);
	return chunk;
}

/* Returns how many replacements there were. */
static uint32_t do_jobs(struct part_file *part, const job_list *jobs)
{
	uint32_t replacement_cnt = 0;

	vec_for_each(job, jobs) {
		struct job chunk = job->replacement ? encode(job->replacement) : *job;

		if (job->replacement && chunk.bytes) {
			drop_unwritten(part);
			part->stored_cnt = 0;
		}
		if (chunk.bytes)
			vec_push(&part->unwritten, chunk);
		replacement_cnt += job->replacement != NULL;
		profile_free(job->replacement);
	}
	write_chunks(part);
	return replacement_cnt;
}

static void *work(void *argument)
{
	struct part_file *part = argument;

	pthread_mutex_lock(&part->lock);
	while (part->jobs.count || !part->is_stopping) {
		job_list jobs = part->jobs;

		if (!jobs.count) {
			pthread_cond_wait(&part->has_work, &part->lock);
			continue;
		}
		part->jobs = (job_list){ 0 };
		pthread_mutex_unlock(&part->lock);

		uint64_t start_ns = monotonic_ns(), start_cpu_ns = thread_cpu_ns();
		uint32_t replacement_cnt = do_jobs(part, &jobs);

		free(jobs.items);
		pthread_mutex_lock(&part->lock);
		part->replacement_cnt -= replacement_cnt;
		part->rested_at_ns = start_ns + REST_FACTOR * (thread_cpu_ns() - start_cpu_ns);
	}
	pthread_mutex_unlock(&part->lock);
	return NULL;
}

static void add_job(struct part_file *part, struct job job)
{
	pthread_mutex_lock(&part->lock);
	vec_push(&part->jobs, job);
	part->replacement_cnt += job.replacement != NULL;
	pthread_cond_signal(&part->has_work);
	pthread_mutex_unlock(&part->lock);
	if (part->has_thread)
		return;

	int error = pthread_create(&part->thread, NULL, work, part);

	part->has_thread = !error;
	if (error && part->jobs.count == 1)
		say("warning: the recording is kept in memory for now, where a kill would lose it: "
		    "can't start a thread: %s. Check the limit on processes.",
		    strerror(error));
}

void part_file_append(struct part_file *part, const struct profile *window)
{
	add_job(part, encode(window));
}

void part_file_replace(struct part_file *part, struct profile *so_far)
{
	add_job(part, (struct job){ .replacement = so_far });
}

bool part_file_can_replace(struct part_file *part)
{
	pthread_mutex_lock(&part->lock);

	bool can_replace = !part->replacement_cnt && monotonic_ns() >= part->rested_at_ns;

	pthread_mutex_unlock(&part->lock);
	return can_replace;
}

static void finish_jobs(struct part_file *part)
{
	pthread_mutex_lock(&part->lock);
	part->is_stopping = true;
	pthread_cond_signal(&part->has_work);
	pthread_mutex_unlock(&part->lock);
	if (part->has_thread)
		pthread_join(part->thread, NULL);
	else
		work(part);
	part->has_thread = part->is_stopping = false;
}

static bool copy_stored_chunks(const struct part_file *part, FILE *out, struct failure *failure)
{
	uint64_t end_off = part->stored_cnt ? part->file_sz : 0, off = CAPTURE_HEADER_BYTES;
	uint8_t *buffer = alloc_resize(NULL, COPY_STEP_BYTES, 1);
	ssize_t size = 1;

	while (off < end_off && !ferror(out) &&
	       (size = pread(part->fd, buffer, min_u64(end_off - off, COPY_STEP_BYTES),
			     (off_t)off)) > 0)
		off += fwrite(buffer, 1, size, out);
	if (size <= 0)
		failure_set(failure, "can't read back %s: %s. Check that disk.",
			    part->path ?: "a temporary file in $TMPDIR",
			    size ? strerror(errno) : "it was cut short");
	free(buffer);
	return size > 0;
}

bool part_file_commit(struct part_file *part, struct output *output, struct failure *failure)
{
	uint8_t header[CAPTURE_HEADER_BYTES];

	finish_jobs(part);
	capture_encode_header(header, part->stored_cnt + part->unwritten.count);
	if (!part->unwritten.count && has_its_name(part) &&
	    pwrite(part->fd, header, sizeof(header), 0) == sizeof(header) &&
	    output_commit_other_file(output, part->path, part->fd))
		return true;
	fwrite(header, 1, sizeof(header), output->file);
	if (!copy_stored_chunks(part, output->file, failure)) {
		output_discard(output);
		return false;
	}
	vec_for_each(chunk, &part->unwritten)
		fwrite(chunk->bytes, 1, chunk->size, output->file);
	return output_commit(output, failure);
}

const char *part_file_path(struct part_file *part)
{
	finish_jobs(part);
	return has_its_name(part) ? part->path : NULL;
}

void part_file_remove(struct part_file *part)
{
	const char *path = part_file_path(part);

	if (path)
		unlink(path);
}

void part_file_free(struct part_file *part)
{
	if (!part)
		return;
	finish_jobs(part);
	drop_unwritten(part);
	if (part->fd >= 0)
		close(part->fd);
	pthread_mutex_destroy(&part->lock);
	pthread_cond_destroy(&part->has_work);
	free(part->unwritten.items);
	free(part->jobs.items);
	free(part->capture_path);
	free(part->path);
	free(part);
}
