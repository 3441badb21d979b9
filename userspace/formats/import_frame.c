#include "formats/import_frame.h"

#include "profile/short_file.h"
#include "util/text.h"
#include "walk/records.h"

#include <string.h>

#define LINE_MAX_DIGITS 9
#define TASK_PREFIX "<task>:"
#define REGION_PREFIX "<region "

struct spelling {
	const char *name;
	const char *file;
	int32_t line;
	bool is_bracketed;
};

uint32_t import_name(struct profile *profile, const char *bytes, size_t size)
{
	char *valid = text_from_bytes(bytes, min_u64(size, NAME_MAX_BYTES));
	char *marked = alloc_format("%s%s", valid, size > NAME_MAX_BYTES ? "…" : "");
	uint32_t index = profile_intern(profile, marked);

	free(marked);
	free(valid);
	return index;
}

/* Cuts :LINE off the text, if it ends so. CPython gives -1 to an instruction with no line. */
static bool cut_line(char *text, int32_t *out_line)
{
	char *colon = strrchr(text, ':');
	const char *digits = colon ? colon + 1 + (colon[1] == '-') : "";
	size_t digit_cnt = strspn(digits, "0123456789");

	if (!digit_cnt || digit_cnt > LINE_MAX_DIGITS || digits[digit_cnt])
		return false;
	*out_line = colon[1] == '-' ? 0 : (int32_t)strtol(digits, NULL, 10);
	*colon = '\0';
	return true;
}

/* py-spy's NAME (FILE:LINE), or NAME (FILE). */
static bool split_bracketed(char *text, struct spelling *out)
{
	char *bracket = strstr(text, " (");

	if (!bracket || !text_ends_with(text, ")"))
		return false;
	text[strlen(text) - 1] = '\0';
	*bracket = '\0';
	*out = (struct spelling){ text, bracket + 2, .is_bracketed = true };
	cut_line(bracket + 2, &out->line);
	return true;
}

/* FILE:NAME:LINE. Paths and tasks' names may have colons, and C++'s and Rust's names have pairs. */
static bool split_at_colons(char *text, struct spelling *out)
{
	if (strchr(text, ':') == strrchr(text, ':') || !cut_line(text, &out->line))
		return false;

	char *colon = text_starts_with(text, TASK_PREFIX) ? strchr(text, ':') : strrchr(text, ':');

	for (char *earlier; colon > text + 1 && colon[-1] == ':' &&
			    (earlier = memrchr(text, ':', colon - 1 - text));)
		colon = earlier;
	*colon = '\0';
	out->file = text;
	out->name = colon + 1;
	return true;
}

static bool is_function(const struct spelling *frame, const char *file, const char *name)
{
	const char *dot = strrchr(frame->name, '.');

	return !strcmp(text_base_name(frame->file), file) &&
	       !strcmp(dot ? dot + 1 : frame->name, name);
}

static struct imported_frame add_code(struct profile *profile, const struct spelling *frame)
{
	const char *short_file = short_file_guess(frame->file);
	struct function function = {
		.key = { FRAME_PYTHON, import_name(profile, frame->name, strlen(frame->name)),
			 import_name(profile, frame->file, strlen(frame->file)) },
		.short_file = import_name(profile, short_file, strlen(short_file)),
	};
	struct imported_frame out = { profile_add_frame(profile, &function, frame->line) };

	out.is_py_spys = frame->is_bracketed;
	if (!text_ends_with(frame->file, ".py") && *frame->file != '<')
		out.role = ROLE_NATIVE;
	if (is_function(frame, "selectors.py", "select"))
		out.role = ROLE_SELECTOR;
	if (is_function(frame, "subprocess.py", "_communicate") ||
	    is_function(frame, "connection.py", "wait"))
		out.role = ROLE_PIPE_READER;
	return out;
}

static struct imported_frame add_bare_name(struct profile *profile, const char *text)
{
	static const struct marker {
		const char *name;
		enum frame_role role;
		const char *spelling; /* where it isn't the name */
	} markers[] = {
		{ FRAME_NAME_GC, ROLE_GC },
		{ FRAME_NAME_GC, ROLE_GC, ":GC:" },
		{ FRAME_NAME_UNKNOWN, ROLE_INVALID, ":INVALID:" },
		{ FRAME_NAME_NATIVE, ROLE_NATIVE },
		{ FRAME_NAME_UNKNOWN },
		{ FRAME_NAME_TRUNCATED },
		{ FRAME_NAME_NO_PYTHON },
		{ FRAME_NAME_INFERRED },
		{ FRAME_NAME_WAKE_UP },
		{ FRAME_NAME_STOLEN },
		{ FRAME_NAME_OVERHEAD },
		{ FRAME_NAME_UNTRACED },
		{ FRAME_NAME_FOLDED },
		{ FRAME_NAME_TREE_FULL },
		{ FRAME_NAME_EXECUTOR },
	};

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (state_names[state].frame && !strcmp(text, state_names[state].frame))
			return (struct imported_frame){ .role = ROLE_WAIT, .wait = state };
	}
	for (const struct marker *marker = markers; marker < markers + ARRAY_LEN(markers);
	     marker++) {
		if (!strcmp(text, marker->spelling ?: marker->name))
			return (struct imported_frame){
				profile_add_named_frame(profile, marker->name), marker->role
			};
	}

	struct function function = {
		.key = { text_starts_with(text, REGION_PREFIX) ? FRAME_REGION : FRAME_BUILTIN,
			 import_name(profile, text, strlen(text)) },
	};

	return (struct imported_frame){ profile_add_frame(profile, &function, 0), ROLE_NATIVE };
}

struct imported_frame import_frame(struct profile *profile, const char *bytes, size_t size)
{
	char *text = alloc_format("%.*s", (int)size, bytes);
	struct spelling spelling = { 0 };
	char *marker = strchr(text, ';');

	/* Austin 1 and 2 put the line after the frame, as in busy (job.py);L31. */
	if (marker)
		*marker = '\0';

	int32_t line = marker ? (int32_t)strtol(marker + strlen(";L"), NULL, 10) : 0;
	bool is_code = split_bracketed(text, &spelling) || split_at_colons(text, &spelling);

	spelling.line = spelling.line ?: line;

	struct imported_frame frame =
		is_code ? add_code(profile, &spelling) : add_bare_name(profile, text);

	free(text);
	return frame;
}

struct imported_frame import_frame_of_parts(struct profile *profile, const char *name,
					    const char *file, int32_t line)
{
	if (*file)
		return add_code(profile, &(struct spelling){ name, file, line });
	return strchr(name, ';') ? add_bare_name(profile, name)
				 : import_frame(profile, name, strlen(name));
}
