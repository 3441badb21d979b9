#include "hook/frames.h"

static __u8 owner_of(const void *frame)
{
	return hook.layout.frame_owner == PY_ABSENT
		       ? 0
		       : *((const __u8 *)frame + hook.layout.frame_owner);
}

/* From 3.11: how far, in bytes, a frame is past the first instruction that Python shows. */
static long progress_of(const void *frame)
{
	const struct py_layout *layout = &hook.layout;
	const PyObject *code = code_of_frame(frame);
	const char *bytecode = (const char *)code + layout->code_bytecode;
	int copy_index = layout->frame_bytecode_index == PY_ABSENT
				 ? 0
				 : int_field(frame, layout->frame_bytecode_index);

	if (copy_index)
		bytecode = field(field(code, layout->code_bytecode_copies),
				 layout->bytecode_copies_items + copy_index * (int)sizeof(void *));
	return (const char *)field(frame, layout->frame_instruction) - bytecode -
	       2L * int_field(code, layout->code_first_traceable);
}

bool frame_has_run(const void *frame)
{
	return hook.layout.code_first_traceable == PY_ABSENT
		       ? int_field(frame, hook.layout.frame_instruction) >= 0
		       : progress_of(frame) > 0;
}

bool frame_is_shown(const void *frame)
{
	if (hook.layout.frame_owner == PY_ABSENT || owner_of(frame) == hook.layout.owner_generator)
		return true;
	return owner_of(frame) < hook.layout.owner_first_internal && progress_of(frame) >= 0;
}

const void *shown_frame(const void *frame)
{
	while (frame && !frame_is_shown(frame))
		frame = previous_of(frame);
	return frame;
}
