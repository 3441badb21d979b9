/* Copies a code object's names and line table into walk->code. */
#pragma once

#include "walk/text.h"

#define MATCHED_NAMES_MAX 1024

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

/* A name of up to 24 bytes, as the three words that hold it. */
#define NAME_WORD(text, index)                                                                     \
	(NAME_HALF(text, 8 * (index)) | NAME_HALF(text, 8 * (index) + 4) << 32)
#define NAME_HALF(text, at)                                                                        \
	(NAME_BYTE(text, at) | NAME_BYTE(text, (at) + 1) << 8 | NAME_BYTE(text, (at) + 2) << 16 |  \
	 NAME_BYTE(text, (at) + 3) << 24)
#define NAME_BYTE(text, at) ((__u64)((at) < sizeof(text) ? (text)[(at) % sizeof(text)] : 0))
#define NAME_MASK(text, index)                                                                     \
	(sizeof(text) > 8 * ((index) + 1)  ? ~0ULL                                                 \
	 : sizeof(text) <= 8 * (index) + 1 ? 0                                                     \
					   : (1ULL << 8 * ((sizeof(text) - 1) % 8)) - 1)
#define HAS_NAME_WORD(words, text, index)                                                          \
	(((words)[index] & NAME_MASK(text, index)) == NAME_WORD(text, index))
#define IS_NAME(length, words, text)                                                               \
	((length) == sizeof(text) - 1 && HAS_NAME_WORD(words, text, 0UL) &&                        \
	 HAS_NAME_WORD(words, text, 1UL) && HAS_NAME_WORD(words, text, 2UL))

static inline long match_name_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *text = walk->text.bytes;
	__u64 name_addr;

	if (!read_pointer(walk->memory, &name_addr, walk->next_name_addr))
		return REPEAT_STOP;
	walk->next_name_addr += sizeof(name_addr);
	/* The interpreter's own names may not be resident, and none of them is wanted. */
	if (!peek_text(walk, name_addr))
		return REPEAT_CONTINUE;

	__u64 length = field_u64(text, layout->str_length);
	__u64 words[] = { field_u64(text, layout->str_ascii_data),
			  field_u64(text, layout->str_ascii_data + 8),
			  field_u64(text, layout->str_ascii_data + 16) };

	if (IS_NAME(length, words, "__tracebackhide__"))
		walk->found_name_flags |= CODE_HIDES_TRACEBACK;
	if (IS_NAME(length, words, "run_forever") || IS_NAME(length, words, "run_until_complete"))
		walk->found_name_flags |= CODE_MAY_RUN_ASYNCIO;
	if (IS_NAME(length, words, "exec") || IS_NAME(length, words, "exec_"))
		walk->found_name_flags |= CODE_MAY_RUN_QT;
	return REPEAT_CONTINUE;
}

/* Adds those of the wanted flags that a tuple's names stand for. Returns whether it could. */
SHARED_ROUTINE int walk_match_names(struct walk *walk, __u64 names_addr, __u32 wanted_flags)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	struct walk_ref ref = { walk };
	__u64 name_cnt;

	if (is_static_object(&walk->runtime, names_addr))
		return true;
	if (!read_pointer(walk->memory, &name_cnt, names_addr + layout->object_item_cnt))
		return false;
	walk->next_name_addr = names_addr + layout->tuple_items;
	walk->found_name_flags = 0;
	repeat(bounded(name_cnt, MATCHED_NAMES_MAX), match_name_step, &ref);
	walk->code.flags |= walk->found_name_flags & wanted_flags;
	return true;
}

/* The size of an ASCII or Latin-1 string, and its last bytes. Returns false for any other. */
SHARED_INLINE bool read_name_end(struct walk *walk, __u64 addr, __u64 tail_sz, __u64 *out_tail,
				 __u64 *out_sz)
{
	__u64 copied_sz = peek_text(walk, addr);
	struct text_place place;

	if (!copied_sz ||
	    !locate_str(&walk->runtime.layout, walk->text.bytes, copied_sz, addr, &place) ||
	    place.char_sz != 1)
		return false;
	tail_sz = bounded(min_u64(tail_sz, place.size), sizeof(*out_tail));
	*out_sz = place.size;
	return memory_read(walk->memory, out_tail, tail_sz, place.data_addr + place.size - tail_sz);
}

/* Of the code in walk->object. code.replace(co_name=...) leaves the qualified name as it was. */
SHARED_ROUTINE int walk_was_renamed(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 short_addr = optional_u64(walk->object.bytes, layout->code_short_name);
	__u64 qualified_addr = field_u64(walk->object.bytes, layout->code_name);
	__u64 short_tail = 0, qualified_tail = 0, short_sz, qualified_sz;

	return short_addr && short_addr != qualified_addr &&
	       read_name_end(walk, short_addr, sizeof(short_tail), &short_tail, &short_sz) &&
	       read_name_end(walk, qualified_addr, short_sz, &qualified_tail, &qualified_sz) &&
	       (short_sz > qualified_sz || short_tail != qualified_tail);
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
	    walk_copy_name(walk,
			   field_u64(object, walk_was_renamed(walk) ? layout->code_short_name
								    : layout->code_name),
			   0, false) &&
	    walk_copy_name(walk, field_u64(object, layout->code_filename), code->name.size, true) &&
	    copy_line_table(walk, field_u64(object, layout->code_line_table)) &&
	    walk_match_names(walk, field_u64(object, layout->code_local_names),
			     CODE_HIDES_TRACEBACK) &&
	    walk_match_names(walk, field_u64(object, layout->code_used_names),
			     CODE_MAY_RUN_ASYNCIO | CODE_MAY_RUN_QT)) {
		code->first_line = (__s32)field_u32(object, layout->code_first_line);
		return true;
	}
	code->flags = CODE_UNREADABLE;
	code->name.size = 0;
	code->filename.size = 0;
	code->line_table_sz = 0;
	return false;
}

/* A text, such as a task's name, travels as a function with no file. Returns whether it could. */
SHARED_ROUTINE int walk_describe_text(struct walk *walk, __u64 addr, __u64 id)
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
