/* Reads the interpreter's frames, through the generated layouts. */
#pragma once

#include "hook/hook.h"

HOT_PATH const void *current_frame(void)
{
	const void *frame = field(PyThreadState_Get(), hook.layout.thread_frame);

	return hook.layout.cframe_frame == PY_ABSENT ? frame
						     : field(frame, hook.layout.cframe_frame);
}

HOT_PATH PyObject *code_of_frame(const void *frame)
{
	return (PyObject *)((__u64)field(frame, hook.layout.frame_code) &
			    ~(__u64)hook.layout.code_tag_mask);
}

HOT_PATH bool is_resumable(const PyObject *code)
{
	return int_field(code, hook.layout.code_flags) & PY_RESUMABLE_CODE_FLAGS;
}

static inline const void *previous_of(const void *frame)
{
	return field(frame, hook.layout.frame_previous);
}

/* Python hides its own internal frames, and those that have not reached their first line. */
bool frame_is_shown(const void *frame);
/* The frame itself if Python shows it, or else the nearest caller that it shows, or NULL. */
const void *shown_frame(const void *frame);
/* Whether a generator is past its first step. */
bool frame_has_run(const void *frame);
