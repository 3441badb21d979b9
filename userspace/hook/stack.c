#include "hook/stack.h"

#include "hook/functions.h"
#include "hook/region_table.h"
#include "hook/tasks.h"

#include <stdlib.h>

#define REGIONS_PER_FRAME_MAX 20 /* as many blocks as Python lets one function nest */
#define NEARBY_FRAMES_CNT 128

__u64 stack_name_code(struct hook_thread *thread, PyObject *code)
{
	emit(thread, EVENT_MARK, 0);

	__u64 id = name_code(code);

	emit(thread, EVENT_OVERHEAD, 0);
	return id;
}

static void pop_to_depth(struct hook_thread *thread, size_t depth)
{
	while (thread->top > thread->bottom + depth)
		stack_pop(thread);
}

/* Keeps the next open call above *depth if it is the wanted one, or else replaces the rest. */
static void match_call(struct hook_thread *thread, size_t *depth, struct open_call wanted)
{
	struct open_call *at = thread->bottom + *depth + 1;

	/* No frame shows these, but they last as long as the frame that they are in. */
	while (at <= thread->top && at->kind >= OPEN_BUILTIN)
		at++;
	if (at > thread->top || at->frame != wanted.frame || at->id != wanted.id) {
		pop_to_depth(thread, at - 1 - thread->bottom);
		stack_push(thread, wanted, EVENT_CARRY);
		at = thread->top;
	}
	*depth = at - thread->bottom;
}

static void match_frame(struct hook_thread *thread, size_t *depth, const void *frame)
{
	PyObject *code = code_of_frame(frame);
	__u64 id = known_code_id(code);
	__u64 region_ids[REGIONS_PER_FRAME_MAX];
	size_t region_cnt = regions_of_frame(frame, region_ids, REGIONS_PER_FRAME_MAX);

	match_call(thread, depth,
		   (struct open_call){ frame, id ? id : name_code(code), OPEN_FRAME });
	for (size_t i = 0; i < region_cnt; i++)
		match_call(thread, depth, (struct open_call){ frame, region_ids[i], OPEN_REGION });
}

static void match_place(struct hook_thread *thread, size_t *depth, const void *frame, __u32 place)
{
	if (place)
		match_call(thread, depth, call_for_place(frame, place));
}

void stack_match(struct hook_thread *thread, const void *frame)
{
	const void *nearby[NEARBY_FRAMES_CNT];
	size_t frame_cnt = 0, depth = 0;

	emit(thread, EVENT_MARK, 0);
	frame = shown_frame(frame);
	for (const void *at = frame; at; at = shown_frame(previous_of(at)))
		frame_cnt++;

	const void **frames =
		frame_cnt <= NEARBY_FRAMES_CNT ? nearby : calloc(frame_cnt, sizeof(void *));

	for (size_t i = frames ? frame_cnt : 0; i--; frame = shown_frame(previous_of(frame)))
		frames[i] = frame;
	if (frames && hook.settings.follows_tasks)
		match_place(thread, &depth, NULL, tasks_prepare_match(thread, frames, frame_cnt));
	for (size_t i = 0; frames && i < frame_cnt; i++) {
		if (hook.settings.follows_tasks)
			match_place(thread, &depth, frames[i],
				    tasks_place_before(thread, frames[i]));
		match_frame(thread, &depth, frames[i]);
	}
	while (thread->bottom + depth < thread->top &&
	       thread->bottom[depth + 1].kind >= OPEN_BUILTIN)
		depth++;
	pop_to_depth(thread, depth);
	if (frames != nearby)
		free(frames);
	emit(thread, EVENT_OVERHEAD, 0);
}

/*
 * throw() links the generators that delegate into the chain without running them, and 3.9 ends the
 * chain there. The caller is then whoever threw, as it is for cProfile.
 */
void stack_reach_caller(struct hook_thread *thread, const void *frame, const PyObject *code)
{
	const void *caller = previous_of(frame);
	bool may_be_linked = thread->top->frame && is_resumable(code);
	bool met_linked = false;

	for (; caller && caller != thread->top->frame; caller = previous_of(caller)) {
		if (!frame_is_shown(caller))
			continue;
		if (!may_be_linked || !is_resumable(code_of_frame(caller)))
			break;
		met_linked = true;
	}
	if (caller != thread->top->frame && (caller || !met_linked))
		stack_match(thread, previous_of(frame));
}

void stack_leave_slowly(struct hook_thread *thread, const void *frame)
{
	if (thread->top->frame != frame)
		stack_match(thread, frame);
	while (thread->top != thread->bottom && thread->top->frame == frame)
		stack_pop(thread);
}

void stack_reenter_regions(struct hook_thread *thread, const void *frame)
{
	size_t depth = thread->top - thread->bottom;

	if (depth--)
		match_frame(thread, &depth, frame);
}

void stack_enter_builtin(struct hook_thread *thread, const void *frame, __u64 id)
{
	if (thread->top->frame != frame)
		stack_match(thread, frame);
	stack_push(thread, (struct open_call){ frame, id, OPEN_BUILTIN }, EVENT_CALL);
}

void stack_return_from_c(struct hook_thread *thread, const void *frame, bool is_builtin)
{
	if (thread->top->frame != frame)
		stack_match(thread, frame);
	else if (is_builtin && thread->top->kind == OPEN_BUILTIN)
		stack_pop(thread);
}

void stack_enter_compiled(struct hook_thread *thread, PyObject *code, enum trace_event_kind kind)
{
	const void *caller = shown_frame(current_frame());
	__u64 id = known_code_id(code) ?: stack_name_code(thread, code);

	if (thread->top->frame != caller)
		stack_match(thread, caller);
	stack_push(thread, (struct open_call){ caller, id, OPEN_COMPILED }, kind);
}

void stack_leave_compiled(struct hook_thread *thread, PyObject *code)
{
	const void *caller = shown_frame(current_frame());

	if (thread->top->frame != caller)
		stack_match(thread, caller);
	if (thread->top->kind == OPEN_COMPILED && thread->top->id == known_code_id(code))
		stack_pop(thread);
}

void stack_enter_collection(struct hook_thread *thread, long generation)
{
	__u64 marker = TRACE_GC + min_u64(generation, GC_GENERATION_UNKNOWN);

	/* Only then: an allocation can collect under a frame whose own event is still to come. */
	if (thread->top == thread->bottom)
		stack_match(thread, current_frame());
	stack_push(thread, (struct open_call){ thread->top->frame, marker, OPEN_COLLECTION },
		   EVENT_CARRY);
	emit(thread, EVENT_GC, marker);
}

void stack_leave_collection(struct hook_thread *thread)
{
	const struct open_call *at = thread->top;

	emit(thread, EVENT_GC, 0);
	while (at != thread->bottom && at->kind != OPEN_COLLECTION)
		at--;
	if (at != thread->bottom)
		pop_to_depth(thread, at - thread->bottom - 1);
}
