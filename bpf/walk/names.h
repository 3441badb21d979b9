/* Copies a code object's names and line table into walk->code. */
#pragma once

#include "walk/text.h"

#define LOCAL_NAMES_MAX 1024

/* Copies a str to walk->code.data at an offset. Returns whether it could. */
SHARED_ROUTINE int walk_copy_name(struct walk *walk, __u64 addr, __u64 data_off, int is_filename)
{
	if (!walk)
		return false;
	struct raw_text *text = is_filename ? &walk->code.filename : &walk->code.name;
	__u64 copied_sz = peek_text(walk, addr);
	struct text_place place;

	if (!copied_sz ||
	    !locate_str(&walk->runtime.layout, walk->text.bytes, copied_sz, addr, &place))
		return false;

	__u64 size = bounded(place.size, NAME_MAX_BYTES);

	text->size = size;
	text->char_sz = place.char_sz;
	text->cut = size < place.size;
	return memory_read(walk->memory, walk->code.data + bounded(data_off, NAME_MAX_BYTES), size,
			   place.data_addr);
}

SHARED_INLINE bool copy_line_table(struct walk *walk, __u64 addr)
{
	struct code_record *code = &walk->code;
	struct text_place place;

	if (!peek_text(walk, addr) ||
	    !locate_bytes(&walk->runtime.layout, walk->text.bytes, addr, &place))
		return false;

	__u64 data_off =
		bounded((__u64)code->name.size + code->filename.size, 2ULL * NAME_MAX_BYTES);
	__u64 size = bounded(place.size, LINE_TABLE_MAX_BYTES);

	code->line_table_sz = size;
	code->line_table_off = 0;
	walk->line_table_addr = place.data_addr;
	walk->line_table_sz = place.size;
	if (size < place.size)
		code->flags |= CODE_LINES_CUT;
	return memory_read(walk->memory, code->data + data_off, size, place.data_addr);
}

static inline long match_hide_marker_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *text = walk->text.bytes;
	const __u64 marker_start = 0x6265636172745f5fULL; /* "__traceb" */
	const __u64 marker_end = 0x5f656469686b6361ULL;	  /* "ackhide_" */
	__u64 name_addr;

	if (!read_pointer(walk->memory, &name_addr, walk->next_name_addr) ||
	    !peek_text(walk, name_addr)) {
		walk->code.flags |= CODE_UNREADABLE;
		return REPEAT_STOP;
	}
	walk->next_name_addr += sizeof(name_addr);
	if (field_u64(text, layout->str_length) != sizeof("__tracebackhide__") - 1 ||
	    field_u64(text, layout->str_ascii_data) != marker_start ||
	    field_u64(text, layout->str_ascii_data + 8) != marker_end ||
	    (__u8)field_u32(text, layout->str_ascii_data + 16) != '_')
		return REPEAT_CONTINUE;
	walk->code.flags |= CODE_HIDES_TRACEBACK;
	return REPEAT_STOP;
}

SHARED_INLINE bool find_hide_marker(struct walk *walk, __u64 local_names_addr)
{
	const struct py_layout *layout = &walk->runtime.layout;
	struct walk_ref ref = { walk };
	__u64 name_cnt;

	if (!read_pointer(walk->memory, &name_cnt, local_names_addr + layout->object_item_cnt))
		return false;
	walk->next_name_addr = local_names_addr + layout->tuple_items;
	repeat(bounded(name_cnt, LOCAL_NAMES_MAX), match_hide_marker_step, &ref);
	return !(walk->code.flags & CODE_UNREADABLE);
}

/* Returns whether it could. If not, the record is flagged CODE_UNREADABLE and has no names. */
SHARED_ROUTINE int walk_describe_code(struct walk *walk, __u64 code_addr, __u64 function_id)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *object = walk->object.bytes;
	struct code_record *code = &walk->code;

	code->type = RECORD_CODE;
	code->flags = 0;
	code->function_id = function_id;
	code->image_id = walk->runtime.image_id;
	code->code_addr = code_addr;
	code->line_format = layout->line_format;
	if (copy_object(walk, &walk->object, layout->code_read_sz, code_addr) &&
	    walk_copy_name(walk, field_u64(object, layout->code_name), 0, false) &&
	    walk_copy_name(walk, field_u64(object, layout->code_filename), code->name.size, true) &&
	    copy_line_table(walk, field_u64(object, layout->code_line_table)) &&
	    find_hide_marker(walk, field_u64(object, layout->code_local_names))) {
		code->first_line = (__s32)field_u32(object, layout->code_first_line);
		return true;
	}
	code->flags = CODE_UNREADABLE;
	code->name.size = 0;
	code->filename.size = 0;
	code->line_table_sz = 0;
	return false;
}

/* A task's name travels as a function with no file. Returns whether it could be read. */
SHARED_ROUTINE int walk_describe_task_name(struct walk *walk, __u64 addr, __u64 id)
{
	if (!walk)
		return false;
	struct code_record *code = &walk->code;

	code->type = RECORD_CODE;
	code->flags = 0;
	code->function_id = id;
	code->filename = (struct raw_text){ .char_sz = 1 };
	code->line_table_sz = 0;
	return walk_copy_name(walk, addr, 0, false);
}
