#include "tracing/hook_server.h"

#include "kernel/tracing.h"
#include "tracing/hook_access.h"
#include "util/alloc.h"
#include "util/duration.h"
#include "util/priority_lock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * Even a real-time thread waits for a CPU that is in a long system call, which can take 30 ms. So
 * each thread keeps to its own share of the CPUs, and whichever runs first answers.
 */
#define ANSWERER_CNT 2
#define SIGN_OF_LIFE_INTERVAL_MS 4
/* In case the recorder's own thread hangs. */
#define REQUEST_MAX_NS (60 * NS_PER_S)

struct known_memory {
	struct hook_memory *memory;
	bool is_taken;
};

struct open_request {
	struct question_record record;
	uint64_t opened_ns;
	bool may_sleep;
	bool is_taken;
	uint8_t *capture; /* once it is finished, until the hook has fetched the last piece */
	size_t capture_sz;
};

struct answerer {
	struct hook_server *server;
	pthread_t thread;
	cpu_set_t cpus; /* empty for any */
};

struct hook_server {
	struct probe *probe;
	struct hook_safety *safety;
	struct answerer answerers[ANSWERER_CNT];
	int answerer_cnt;
	/* A plain lock, since one that inherits priority is handed to a waiter that can't run. */
	pthread_mutex_t turn;
	int stop_fd;
	int news_fd;
	bool is_closed;

	pthread_mutex_t lock;
	VEC(struct known_memory) memories;
	VEC(struct hook_refusal) refusals;
	VEC(struct open_request) requests; /* at most one for each image */
};

static void answer(const struct question_record *record, enum answer_kind kind)
{
	hook_access_answer(record, (struct hook_answer){ .kind = kind }, NULL, 0);
}

void hook_server_check_unmapping(struct hook_server *server, const struct hook_memory *memory,
				 bool is_goodbye)
{
	struct block *first =
		__atomic_load_n(&memory->blocks.of[BLOCK_BUFFERS][0], __ATOMIC_ACQUIRE);

	if (!first)
		return;
	write_once(first->forbids_unmapping, !hook_safety_may_unmap(server->safety, memory->pid));
	if (is_goodbye)
		__atomic_store_n(&first->is_abandoned, true, __ATOMIC_RELEASE);
}

static struct hook_memory *find_memory(struct hook_server *server, uint64_t image_id)
{
	vec_for_each(known, &server->memories) {
		if (known->memory->image_id == image_id)
			return known->memory;
	}
	return NULL;
}

/* The hook leaves at this answer, and the reason may be a new filter that forbids munmap. */
static void refuse_mapping(struct hook_server *server, const struct question_record *record)
{
	pthread_mutex_lock(&server->lock);

	const struct hook_memory *memory = find_memory(server, record->image_id);

	if (memory)
		hook_server_check_unmapping(server, memory, true);
	pthread_mutex_unlock(&server->lock);
	answer(record, ANSWER_NO);
}

static void judge_mapping(struct hook_server *server, const struct question_record *record)
{
	struct hook_refusal refusal = { record->image_id };

	if (hook_safety_check_mapping(server->safety, (pid_t)record->pid, (pid_t)record->tid,
				      record->question.size, &refusal.reason)) {
		answer(record, ANSWER_YES);
		return;
	}
	/* First, so that the recorder has the reason by the time that it sees the process end. */
	pthread_mutex_lock(&server->lock);
	vec_push(&server->refusals, refusal);
	pthread_mutex_unlock(&server->lock);
	eventfd_write(server->news_fd, 1);
	refuse_mapping(server, record);
}

static struct hook_memory *memory_of(struct hook_server *server,
				     const struct question_record *record)
{
	struct hook_memory *memory = find_memory(server, record->image_id);

	if (!memory) {
		memory = alloc_copy(&(struct hook_memory){ record->image_id, (pid_t)record->pid },
				    sizeof(*memory));
		vec_push(&server->memories, (struct known_memory){ memory });
	}
	return memory;
}

static void take_block(struct hook_server *server, const struct question_record *record)
{
	struct mapped_block mapped;

	if (hook_access_map_block(record, &mapped)) {
		pthread_mutex_lock(&server->lock);

		struct hook_memory *memory = memory_of(server, record);
		struct block **place = &memory->blocks.of[mapped.kind][mapped.segment];

		if (*place) {
			munmap(mapped.block, block_size(mapped.kind, mapped.segment));
		} else {
			if (mapped.kind == BLOCK_BUFFERS)
				memory->buffer_block_addrs[mapped.segment] = record->question.addr;
			__atomic_store_n(place, mapped.block, __ATOMIC_RELEASE);
		}
		pthread_mutex_unlock(&server->lock);
	}
	answer(record, ANSWER_YES);
}

static struct open_request *request_of(struct hook_server *server, uint64_t image_id)
{
	vec_for_each(request, &server->requests) {
		if (request->record.image_id == image_id)
			return request;
	}
	return NULL;
}

static void drop_request(struct hook_server *server, struct open_request *request)
{
	if (!request)
		return;
	free(request->capture);
	*request = server->requests.items[--server->requests.count];
}

static void open_request(struct hook_server *server, const struct question_record *record)
{
	bool may_sleep = hook_safety_may_sleep(server->safety, (pid_t)record->tid);

	pthread_mutex_lock(&server->lock);
	drop_request(server, request_of(server, record->image_id));
	vec_push(&server->requests, (struct open_request){ *record, monotonic_ns(), may_sleep });
	pthread_mutex_unlock(&server->lock);
	eventfd_write(server->news_fd, 1);
}

/* Under the lock. */
static void send_piece(struct hook_server *server, struct open_request *request,
		       const struct question_record *record)
{
	size_t done_sz = min_u64(record->question.size, request->capture_sz);
	size_t piece_sz = min_u64(request->capture_sz - done_sz, HOOK_PIECE_BYTES);
	struct hook_answer yes = { .size = request->capture_sz, .kind = ANSWER_YES };

	if (!hook_access_answer(record, yes, request->capture + done_sz, piece_sz) ||
	    done_sz + piece_sz == request->capture_sz)
		drop_request(server, request);
}

static void send_next_piece(struct hook_server *server, const struct question_record *record)
{
	pthread_mutex_lock(&server->lock);

	struct open_request *request = request_of(server, record->image_id);

	if (request && request->capture)
		send_piece(server, request, record);
	else
		answer(record, ANSWER_NO);
	pthread_mutex_unlock(&server->lock);
}

static void take_question(void *context, const struct question_record *record)
{
	struct hook_server *server = context;
	enum question_kind kind = record->question.kind;
	bool is_closed = __atomic_load_n(&server->is_closed, __ATOMIC_RELAXED);

	if (kind == ASK_FOR_A_PIECE)
		send_next_piece(server, record);
	else if (is_closed && kind == ASK_TO_MAP)
		refuse_mapping(server, record);
	else if (is_closed)
		answer(record, ANSWER_NO);
	else if (!record->image_id)
		answer(record, ANSWER_NOT_FOLLOWED);
	else if (kind == ASK_TO_MAP)
		judge_mapping(server, record);
	else if (kind == ASK_TO_TAKE)
		take_block(server, record);
	else
		open_request(server, record);
}

/* Returns whether any hook waits for the recorder. One that has given up loses its request. */
static bool show_signs_of_life(struct hook_server *server)
{
	bool is_awaited = false;

	pthread_mutex_lock(&server->lock);
	for (size_t i = server->requests.count; i--;) {
		struct open_request *request = &server->requests.items[i];
		struct hook_answer not_yet = { .may_sleep = request->may_sleep };

		if (request->capture)
			continue;
		if (monotonic_ns() - request->opened_ns < REQUEST_MAX_NS &&
		    hook_access_answer(&request->record, not_yet, NULL, 0))
			is_awaited = true;
		else
			drop_request(server, request);
	}
	pthread_mutex_unlock(&server->lock);
	return is_awaited;
}

static void *serve(void *context)
{
	const struct answerer *answerer = context;
	struct hook_server *server = answerer->server;
	struct pollfd fds[] = { { server->stop_fd, POLLIN, 0 },
				{ probe_question_fd(server->probe), POLLIN, 0 } };

	/* On a busy machine, even nice -20 waits for a CPU. Without the right, it is late more
	 * often. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	if (CPU_COUNT(&answerer->cpus))
		sched_setaffinity(0, sizeof(answerer->cpus), &answerer->cpus);
	while (!fds[0].revents) {
		pthread_mutex_lock(&server->turn);
		probe_read_questions(server->probe, take_question, server);

		bool is_awaited = show_signs_of_life(server);

		pthread_mutex_unlock(&server->turn);
		poll(fds, ARRAY_LEN(fds), is_awaited ? SIGN_OF_LIFE_INTERVAL_MS : -1);
	}
	return NULL;
}

static void share_out_cpus(struct answerer answerers[ANSWERER_CNT])
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	for (int cpu = 0, count = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, &answerers[count++ % ANSWERER_CNT].cpus);
	}
}

/* Returns 0 if any has started, or else an errno. The recorder's thread takes every signal. */
static int start_threads(struct hook_server *server)
{
	sigset_t all, original;
	int error = 0;

	share_out_cpus(server->answerers);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &original);
	while (!error && server->answerer_cnt < ANSWERER_CNT) {
		struct answerer *answerer = &server->answerers[server->answerer_cnt];

		answerer->server = server;
		error = pthread_create(&answerer->thread, NULL, serve, answerer);
		server->answerer_cnt += !error;
	}
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	return server->answerer_cnt ? 0 : error;
}

struct hook_server *hook_server_start(struct probe *probe, struct hook_safety *safety,
				      struct failure *failure)
{
	struct hook_server *server = alloc_zeroed(1, sizeof(*server));

	server->probe = probe;
	server->safety = safety;
	priority_lock_init(&server->lock);
	pthread_mutex_init(&server->turn, NULL);
	server->stop_fd = eventfd(0, EFD_CLOEXEC);
	server->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int error = server->stop_fd < 0 || server->news_fd < 0 ? errno : start_threads(server);

	if (!error)
		return server;
	failure_set(failure,
		    "can't start the thread that answers the hook: %s. Check pitviper's limits on "
		    "processes and on open descriptors.",
		    strerror(error));
	close(server->stop_fd);
	close(server->news_fd);
	free(server);
	return NULL;
}

void hook_server_close(struct hook_server *server)
{
	__atomic_store_n(&server->is_closed, true, __ATOMIC_RELAXED);
	for (struct question_record request; hook_server_take_request(server, &request);)
		hook_server_finish_request(server, &request, ANSWER_NO, NULL, 0);
}

void hook_server_free(struct hook_server *server)
{
	if (!server)
		return;
	eventfd_write(server->stop_fd, 1);
	for (int i = 0; i < server->answerer_cnt; i++)
		pthread_join(server->answerers[i].thread, NULL);
	while (server->memories.count)
		hook_server_forget(server, server->memories.items[0].memory);
	vec_for_each(request, &server->requests)
		free(request->capture);
	close(server->stop_fd);
	close(server->news_fd);
	free(server->memories.items);
	free(server->refusals.items);
	free(server->requests.items);
	free(server);
}

int hook_server_news_fd(const struct hook_server *server)
{
	return server->news_fd;
}

void hook_server_acknowledge_news(struct hook_server *server)
{
	eventfd_read(server->news_fd, &(eventfd_t){ 0 });
}

struct hook_memory *hook_server_take_memory(struct hook_server *server)
{
	struct hook_memory *memory = NULL;

	pthread_mutex_lock(&server->lock);
	vec_for_each(known, &server->memories) {
		if (!known->is_taken) {
			known->is_taken = true;
			memory = known->memory;
			break;
		}
	}
	pthread_mutex_unlock(&server->lock);
	return memory;
}

void hook_server_forget(struct hook_server *server, struct hook_memory *memory)
{
	pthread_mutex_lock(&server->lock);
	vec_for_each(known, &server->memories) {
		if (known->memory == memory)
			*known = server->memories.items[--server->memories.count];
	}
	pthread_mutex_unlock(&server->lock);
	for (enum block_kind kind = 0; kind < BLOCK_KIND_CNT; kind++) {
		for (uint32_t segment = 0; segment < SEGMENTS_MAX; segment++) {
			if (memory->blocks.of[kind][segment])
				munmap(memory->blocks.of[kind][segment], block_size(kind, segment));
		}
	}
	free(memory);
}

bool hook_server_take_refusal(struct hook_server *server, struct hook_refusal *out)
{
	pthread_mutex_lock(&server->lock);

	bool has_any = server->refusals.count;

	if (has_any)
		*out = server->refusals.items[--server->refusals.count];
	pthread_mutex_unlock(&server->lock);
	return has_any;
}

bool hook_server_take_request(struct hook_server *server, struct question_record *out)
{
	bool has_any = false;

	pthread_mutex_lock(&server->lock);
	vec_for_each(request, &server->requests) {
		if (!has_any && !request->is_taken && hook_access_is_awaited(&request->record)) {
			has_any = request->is_taken = true;
			*out = request->record;
		}
	}
	pthread_mutex_unlock(&server->lock);
	return has_any;
}

void hook_server_finish_request(struct hook_server *server, const struct question_record *request,
				enum answer_kind kind, uint8_t *capture, size_t capture_sz)
{
	pthread_mutex_lock(&server->lock);

	struct open_request *open = request_of(server, request->image_id);

	if (!open || open->record.question.serial != request->question.serial) {
		free(capture);
	} else if (capture) {
		open->capture = capture;
		open->capture_sz = capture_sz;
		send_piece(server, open, request);
	} else {
		answer(request, kind);
		drop_request(server, open);
	}
	pthread_mutex_unlock(&server->lock);
}
