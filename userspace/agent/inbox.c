#include "agent/inbox.h"

#include "util/duration.h"

#include <poll.h>
#include <pthread.h>

#define ANSWER_PATIENCE_NS (5 * NS_PER_S)
#define CLIENT_POLL_NS (250 * NS_PER_MS)

/* A profile that is being put together, from one cut to a later one. */
struct order {
	uint64_t placed_ns;
	uint64_t duration_ns;
	uint64_t due_ns; /* 0 until the first cut */
	uint64_t last_cut_ns;
	struct profile *profile;
	bool is_complete;
	bool has_gap;
};

struct inbox {
	pthread_mutex_t lock;
	pthread_cond_t has_news;
	struct status *status;
	struct message_header status_header;
	struct order *orders[INBOX_MAX_PROFILES];
	uint64_t capture_asked_ns; /* 0 while nobody waits for an answer */
	bool has_capture_answer;
	struct capture_answer capture_answer;
	bool is_closed;
};

struct inbox *inbox_new(void)
{
	struct inbox empty = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

	return alloc_copy(&empty, sizeof(empty));
}

void inbox_free(struct inbox *inbox)
{
	free(inbox->status);
	free(inbox);
}

static void unlock_with_news(struct inbox *inbox)
{
	pthread_cond_broadcast(&inbox->has_news);
	pthread_mutex_unlock(&inbox->lock);
}

void inbox_put_status(struct inbox *inbox, const struct message_header *header, const void *bytes)
{
	pthread_mutex_lock(&inbox->lock);
	free(inbox->status);
	inbox->status = alloc_copy(bytes, header->size);
	inbox->status_header = *header;
	unlock_with_news(inbox);
}

static void add_piece(struct order *order, const struct message_header *header,
		      const struct profile *piece)
{
	if (!order->due_ns) {
		order->due_ns = header->made_ns + order->duration_ns;
	} else if (piece && header->since_ns == order->last_cut_ns) {
		profile_merge(order->profile, piece);
		order->is_complete = header->made_ns >= order->due_ns;
	} else {
		order->has_gap = order->is_complete = true;
	}
	order->last_cut_ns = header->made_ns;
}

void inbox_put_piece(struct inbox *inbox, const struct message_header *header, const void *bytes)
{
	struct profile *piece = NULL;

	pthread_mutex_lock(&inbox->lock);
	for (size_t i = 0; i < INBOX_MAX_PROFILES; i++) {
		struct order *order = inbox->orders[i];

		if (!order || order->is_complete || header->made_ns < order->placed_ns)
			continue;
		if (order->due_ns && !piece)
			piece = channel_unpack(bytes, header->size);
		add_piece(order, header, piece);
	}
	unlock_with_news(inbox);
	if (piece)
		profile_free(piece);
}

void inbox_put_capture_answer(struct inbox *inbox, const struct message_header *header,
			      const struct capture_answer *answer)
{
	pthread_mutex_lock(&inbox->lock);
	if (header->since_ns == inbox->capture_asked_ns) {
		inbox->capture_answer = *answer;
		inbox->has_capture_answer = true;
	}
	unlock_with_news(inbox);
}

void inbox_close(struct inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	inbox->is_closed = true;
	unlock_with_news(inbox);
}

/* Returns false once it is too late. */
static bool await_news(struct inbox *inbox, uint64_t until_ns)
{
	uint64_t left_ns = excess_u64(until_ns, monotonic_ns());
	struct timespec end;

	if (!left_ns || inbox->is_closed)
		return false;
	/* A time namespace shifts this clock from monotonic_ns(). */
	clock_gettime(CLOCK_MONOTONIC, &end);
	left_ns += end.tv_nsec;
	end = (struct timespec){ end.tv_sec + (time_t)(left_ns / NS_PER_S),
				 (long)(left_ns % NS_PER_S) };
	pthread_cond_clockwait(&inbox->has_news, &inbox->lock, CLOCK_MONOTONIC, &end);
	return true;
}

static bool explain_silence(const struct inbox *inbox, struct failure *failure)
{
	return fail(failure, inbox->is_closed ? "the agent is stopping."
					      : "the recorder doesn't answer. Check whether the "
						"agent is stopped or short of CPU.");
}

struct status *inbox_await_status(struct inbox *inbox, struct failure *failure)
{
	uint64_t asked_ns = monotonic_ns();
	struct status *status = NULL;

	channel_ask(REQUEST_STATUS);
	pthread_mutex_lock(&inbox->lock);
	while (inbox->status_header.made_ns < asked_ns &&
	       await_news(inbox, asked_ns + ANSWER_PATIENCE_NS))
		continue;
	if (inbox->status_header.made_ns >= asked_ns)
		status = alloc_copy(inbox->status, inbox->status_header.size);
	else
		explain_silence(inbox, failure);
	pthread_mutex_unlock(&inbox->lock);
	return status;
}

/* One at a time, since the agent answers only the latest of those that it hears together. */
bool inbox_await_capture_answer(struct inbox *inbox, struct capture_request request,
				struct capture_answer *out, struct failure *failure)
{
	uint64_t end_ns = monotonic_ns() + ANSWER_PATIENCE_NS;
	bool is_answered = false;

	pthread_mutex_lock(&inbox->lock);
	while (inbox->capture_asked_ns && await_news(inbox, end_ns))
		continue;
	if (!inbox->capture_asked_ns) {
		inbox->capture_asked_ns = monotonic_ns();
		inbox->has_capture_answer = false;
		channel_ask_capture(&(struct capture_ask){ inbox->capture_asked_ns, request });
		while (!inbox->has_capture_answer && await_news(inbox, end_ns))
			continue;
		is_answered = inbox->has_capture_answer;
		*out = inbox->capture_answer;
		inbox->capture_asked_ns = 0;
	}
	if (!is_answered)
		explain_silence(inbox, failure);
	unlock_with_news(inbox);
	return is_answered;
}

static bool fill_order(struct inbox *inbox, struct order *order, int client_fd,
		       struct failure *failure)
{
	struct pollfd client = { client_fd, POLLRDHUP };

	channel_ask(REQUEST_CUT);
	while (!order->due_ns) {
		if (!await_news(inbox, order->placed_ns + ANSWER_PATIENCE_NS))
			return explain_silence(inbox, failure);
	}
	while (!order->is_complete &&
	       await_news(inbox, min_u64(order->due_ns, monotonic_ns() + CLIENT_POLL_NS))) {
		if (poll(&client, 1, 0) > 0)
			return fail(failure, "the client hung up.");
	}
	if (!order->is_complete)
		channel_ask(REQUEST_CUT);
	while (!order->is_complete) {
		if (!await_news(inbox, order->due_ns + ANSWER_PATIENCE_NS))
			return explain_silence(inbox, failure);
	}
	return !order->has_gap ||
	       fail(failure, "part of the profile was dropped on its way from the recorder. Ask "
			     "again, or give the agent more CPU.");
}

struct profile *inbox_await_profile(struct inbox *inbox, uint64_t duration_ns, int client_fd,
				    struct failure *failure)
{
	struct order order = { monotonic_ns(), duration_ns, .profile = profile_new() };
	bool is_filled = false;
	size_t slot = 0;

	pthread_mutex_lock(&inbox->lock);
	while (slot < INBOX_MAX_PROFILES && inbox->orders[slot])
		slot++;
	if (slot < INBOX_MAX_PROFILES) {
		inbox->orders[slot] = &order;
		is_filled = fill_order(inbox, &order, client_fd, failure);
		inbox->orders[slot] = NULL;
	} else {
		failure_set(failure, "%d profiles are being taken already. Ask again later.",
			    INBOX_MAX_PROFILES);
	}
	pthread_mutex_unlock(&inbox->lock);
	if (is_filled)
		return order.profile;
	profile_free(order.profile);
	return NULL;
}
