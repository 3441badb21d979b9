#include "cpython/code.h"

#include "cpython/known_frames.h"
#include "util/alloc.h"
#include "util/text.h"

static char *decode_text(const uint8_t *data, struct raw_text raw)
{
	char *text = text_from_code_points(data, raw.size, raw.char_sz);

	if (!raw.cut)
		return text;

	char *marked = alloc_format("%s…", text);

	free(text);
	return marked;
}

bool py_code_decode(struct py_code *code, const struct code_record *record, size_t record_sz)
{
	size_t names_sz = (size_t)record->name.size + record->filename.size;

	if (record->flags & CODE_UNREADABLE ||
	    offsetof(struct code_record, data) + names_sz + record->line_table_sz > record_sz)
		return false;
	py_code_free(code);
	code->name = decode_text(record->data, record->name);
	code->file = decode_text(record->data + record->name.size, record->filename);
	code->wait_role = py_find_wait_role(code);
	code->may_run_asyncio = record->flags & CODE_MAY_RUN_ASYNCIO;
	code->may_run_qt = record->flags & CODE_MAY_RUN_QT;
	code->hides_traceback = record->flags & CODE_HIDES_TRACEBACK;
	code->file_has_surrogates = text_has_surrogates(
		record->data + record->name.size, record->filename.size, record->filename.char_sz);
	code->is_builtin = record->flags & CODE_IS_BUILTIN;
	code->is_region = record->flags & CODE_IS_REGION;
	code->lines = (struct line_table){
		.format = record->line_format,
		.first_line = record->first_line,
		.bytes = alloc_copy(record->data + names_sz, record->line_table_sz),
		.size = record->line_table_sz,
		.cut = record->flags & CODE_LINES_CUT,
	};
	return true;
}

void py_code_add_lines(struct py_code *code, const struct code_record *record)
{
	struct line_table *lines = &code->lines;

	if (!lines->cut || lines->size != record->line_table_off)
		return;

	uint8_t *bytes = alloc_resize((void *)lines->bytes, lines->size + record->line_table_sz, 1);

	memcpy(bytes + lines->size, record->data, record->line_table_sz);
	lines->bytes = bytes;
	lines->size += record->line_table_sz;
	lines->cut = record->flags & CODE_LINES_CUT;
}

void py_code_free(struct py_code *code)
{
	free(code->name);
	free(code->file);
	free((void *)code->lines.bytes);
	*code = (struct py_code){ 0 };
}
