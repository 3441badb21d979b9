#include "formats/import_thread.h"

#include "formats/import_frame.h"
#include "profile/command_line.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

struct span {
	const char *bytes;
	size_t size;
};

struct identity {
	uint64_t pid;
	uint64_t id;
	struct span command;
	struct span name;
};

/* These return what follows the part that they match, and pass a NULL on. */
static const char *after_text(const char *at, const char *text)
{
	return at && text_starts_with(at, text) ? at + strlen(text) : NULL;
}

static const char *after_number(const char *at, int base, uint64_t *out)
{
	char *end;

	if (!at || !(base == 16 ? isxdigit : isdigit)((unsigned char)*at))
		return NULL;
	*out = strtoull(at, &end, base);
	return end;
}

static const char *after_frame_end(const char *at)
{
	return at && !*at ? at : after_text(at, ";");
}

/* tid:ID */
static const char *after_sampler_thread(const char *at, struct identity *out)
{
	return after_frame_end(after_number(after_text(at, "tid:"), 10, &out->id));
}

/* Ppid;Tinterpreter:tid. Older releases have no interpreter, and some an address in hex. */
static const char *after_austin_thread(const char *at, struct identity *out)
{
	uint64_t interpreter;

	at = after_text(after_number(after_text(at, "P"), 10, &out->pid), ";T");
	at = after_text(after_number(at, 10, &interpreter), ":") ?: at;
	return after_frame_end(after_number(at, 10, &out->id))
		       ?: after_frame_end(after_number(at, 16, &out->id));
}

/* process PID:"COMMAND", where the command may have semicolons. */
static const char *after_py_spy_process(const char *at, struct identity *out)
{
	uint64_t pid;
	const char *command = after_text(after_number(after_text(at, "process "), 10, &pid), ":\"");

	for (at = command; at && (at = strchr(at, '"')); at++) {
		if (!after_frame_end(at + 1))
			continue;
		out->pid = pid;
		out->command = (struct span){ command, at - command };
		return after_frame_end(at + 1);
	}
	return NULL;
}

/* thread (ID), or thread (ID): NAME. */
static const char *after_py_spy_thread(const char *at, struct identity *out)
{
	const char *digits = after_text(at, "thread (");
	uint64_t id;

	at = after_text(after_number(digits, after_text(digits, "0x") ? 16 : 10, &id), ")");

	const char *name = after_text(at, ": ");

	if (name) {
		out->name = (struct span){ name, strcspn(name, ";") };
		at = name + out->name.size;
	}
	if (after_frame_end(at))
		out->id = id;
	return after_frame_end(at);
}

/* A child's stack starts with each of its ancestors. */
static const char *after_py_spy_start(const char *stack, struct identity *out)
{
	const char *at = stack;

	for (const char *next; (next = after_py_spy_process(at, out));)
		at = next;
	return after_py_spy_thread(at, out) ?: (at == stack ? NULL : at);
}

static uint32_t import_command(struct profile *profile, struct span command)
{
	if (command.size > COMMAND_LINE_MAX_BYTES) {
		const char *space = memrchr(command.bytes, ' ', COMMAND_LINE_MAX_BYTES);

		/* Part of a word may not show that it is a secret. */
		command.size = space ? space - command.bytes : COMMAND_LINE_MAX_BYTES;
	}

	char *masked = command_line_mask(command.bytes, command.size);
	uint32_t index = import_name(profile, masked, strlen(masked));

	free(masked);
	return index;
}

static uint32_t add_thread(struct profile *profile, const struct identity *identity)
{
	struct process_key process_key = { .pid = identity->pid <= INT32_MAX ? identity->pid : 0 };
	struct thread_key key = { .process = table_intern(&profile->processes, &process_key) };
	struct process *process = table_at(&profile->processes, key.process);

	/* An address is no thread id, but still tells threads apart. */
	if (identity->id <= INT32_MAX)
		key.tid = identity->id;
	else
		key.start_boot_ns = identity->id;

	uint32_t index = table_intern(&profile->threads, &key);
	struct thread *thread = table_at(&profile->threads, index);

	if (identity->command.size && !process->command)
		process->command = import_command(profile, identity->command);
	if (identity->name.size)
		thread->name = import_name(profile, identity->name.bytes, identity->name.size);
	if (!thread->name)
		thread->name = profile_intern(profile, identity->id ? "unnamed" : "all threads");
	return index;
}

uint32_t import_named_thread(struct profile *profile, uint64_t pid, uint64_t id, const char *name)
{
	/* As an address does, a hash tells threads apart and passes for no thread id. */
	if (!id && *name)
		id = hash_text(0, name) | 1ULL << 63;
	return add_thread(profile, &(struct identity){ pid, id, .name = { name, strlen(name) } });
}

struct imported_thread import_thread(struct profile *profile, const char *stack)
{
	static const char *(*const readers[DIALECT_CNT])(const char *, struct identity *) = {
		[DIALECT_SAMPLER] = after_sampler_thread,
		[DIALECT_PY_SPY] = after_py_spy_start,
		[DIALECT_AUSTIN] = after_austin_thread,
	};

	for (int dialect = DIALECT_PLAIN + 1; dialect < DIALECT_CNT; dialect++) {
		struct identity identity = { 0 };
		const char *frames = readers[dialect](stack, &identity);

		if (frames)
			return (struct imported_thread){ add_thread(profile, &identity), dialect,
							 frames };
	}
	return (struct imported_thread){ add_thread(profile, &(struct identity){ 0 }),
					 DIALECT_PLAIN, stack };
}
