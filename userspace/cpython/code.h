/* A code object, decoded from the walker's record of it. */
#pragma once

#include "cpython/line_table.h"
#include "walk/records.h"

/* What a wait in a function is for, as far as its name tells. See known_frames.c. */
enum wait_role {
	WAIT_ROLE_NONE,
	/* These three only pass a wait on: the frame above them says why. */
	WAIT_ROLE_SELECTOR,
	WAIT_ROLE_RECEIVER,
	WAIT_ROLE_QUEUE_READER,
	WAIT_ROLE_EVENT_LOOP,
	WAIT_ROLE_WORKER,
	WAIT_ROLE_ACCEPT,
	WAIT_ROLE_SUPERVISOR,	/* only watches over workers or files, as does all that it calls */
	WAIT_ROLE_THREAD_START, /* calls the function that a thread or process was made for */
	WAIT_ROLE_JOB_START,	/* calls a request's handler, a job or a test */
};

struct py_code {
	char *name; /* NULL while it is unknown */
	char *file;
	struct line_table lines;
	enum wait_role wait_role;
	bool may_run_asyncio;
	bool may_run_qt;
	bool hides_traceback;
	bool file_has_surrogates;
	bool is_builtin;
	bool is_region;
};

/* Replaces what `code` had. Returns false for a record that has no names, or is malformed. */
bool py_code_decode(struct py_code *code, const struct code_record *record, size_t record_sz);
/* For a record of BPF's with CODE_MORE_LINES. One that isn't the next piece is ignored. */
void py_code_add_lines(struct py_code *code, const struct code_record *record);
void py_code_free(struct py_code *code);
