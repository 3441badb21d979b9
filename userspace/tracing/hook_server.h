/*
 * Answers the hooks' questions, in threads of its own.
 *
 * A target waits for each answer, and the recorder's main thread can be busy for much longer than a
 * target may wait. So these threads do only that, at a high priority where they may. They pass on
 * what the recorder must know. The functions here are for the recorder's thread.
 */
#pragma once

#include "hook/blocks.h"
#include "kernel/probe.h"
#include "injection/hook_safety.h"

/* The blocks of one image's hook, mapped here too. The server may add to them at any time. */
struct hook_memory {
	uint64_t image_id;
	pid_t pid;
	struct blocks blocks;
	uint64_t buffer_block_addrs[SEGMENTS_MAX]; /* in the target */
};

struct hook_refusal {
	uint64_t image_id;
	struct failure reason;
};

struct hook_server;

struct hook_server *hook_server_start(struct probe *probe, struct hook_safety *safety,
				      struct failure *failure);
/* From now on every question gets a no. */
void hook_server_close(struct hook_server *server);
/* It unmaps all memory. */
void hook_server_free(struct hook_server *server);

/* Readable when there is a refusal or a request to take, until this is acknowledged. */
int hook_server_news_fd(const struct hook_server *server);
void hook_server_acknowledge_news(struct hook_server *server);

/* Returns each once, and otherwise NULL. It lasts until it is forgotten. */
struct hook_memory *hook_server_take_memory(struct hook_server *server);
/* Tells a hook whether its filters allow it to unmap its blocks, and perhaps to leave now. */
void hook_server_check_unmapping(struct hook_server *server, const struct hook_memory *memory,
				 bool is_goodbye);
void hook_server_forget(struct hook_server *server, struct hook_memory *memory);
bool hook_server_take_refusal(struct hook_server *server, struct hook_refusal *out);

/* To clear or to save. Its hook waits until it is finished. */
bool hook_server_take_request(struct hook_server *server, struct question_record *out);
/* Takes over the capture, which may be NULL. */
void hook_server_finish_request(struct hook_server *server, const struct question_record *request,
				enum answer_kind answer, uint8_t *capture, size_t capture_sz);
