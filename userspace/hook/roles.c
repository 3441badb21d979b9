#include "hook/roles.h"

#include "hook/frames.h"
#include "walk/text.h"

#define ENDING_BYTES 64

/* The end of a string, with ? for whatever isn't ASCII. */
struct ending {
	char text[ENDING_BYTES];
};

static struct ending ending_of(const PyObject *string)
{
	struct ending ending = { 0 };
	struct text_place place;

	if (!locate_str(&hook.layout, (const __u8 *)string, OBJECT_MAX_BYTES, (__u64)string,
			&place))
		return ending;

	size_t count = min_u64(place.size / place.char_sz, ENDING_BYTES - 1);
	const char *at = (const char *)place.data_addr + place.size - count * place.char_sz;

	for (size_t i = 0; i < count; i++) {
		__u32 character = 0;

		memcpy(&character, at + i * place.char_sz, place.char_sz);
		ending.text[i] = (char)(character && character < 128 ? character : '?');
	}
	return ending;
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Returns the last part of a path, and leaves the rest. */
static const char *cut_last_part(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash)
		return "";
	*slash = '\0';
	return slash + 1;
}

/* redis, SQLAlchemy and others have a folder of that name too. */
static bool is_in_asyncio(struct ending file)
{
	cut_last_part(file.text);
	if (strcmp(cut_last_part(file.text), "asyncio") != 0)
		return false;

	const char *library = cut_last_part(file.text);

	return !strncmp(library, "python3", strlen("python3")) || !strcmp(library, "Lib");
}

/* Before 3.11 a name lacks its class, and the second local has to tell. */
static bool is_method(const PyObject *code, const char *qualified_name, const char *second_local)
{
	struct ending name = ending_of(field(code, hook.layout.code_name));
	const PyObject *locals = field(code, hook.layout.code_local_names);

	if (strchr(name.text, '.'))
		return !strcmp(name.text, qualified_name);
	return !strcmp(name.text, strchr(qualified_name, '.') + 1) &&
	       (size_t)field(locals, hook.layout.object_item_cnt) > 1 &&
	       !strcmp(ending_of(field(locals, hook.layout.tuple_items + (int)sizeof(void *))).text,
		       second_local);
}

enum function_role role_of_code(const PyObject *code)
{
	struct ending file = ending_of(field(code, hook.layout.code_filename));

	if (is_resumable(code))
		return ROLE_NONE;
	if (ends_with(file.text, "/_weakrefset.py") && is_method(code, "WeakSet.add", "item"))
		return ROLE_ADDS_WEAKLY;
	if (!ends_with(file.text, "/concurrent/futures/thread.py"))
		return is_in_asyncio(file) ? ROLE_IN_ASYNCIO : ROLE_NONE;
	if (is_method(code, "_WorkItem.__init__", "future"))
		return ROLE_MAKES_WORK;
	return is_method(code, "_WorkItem.run", "result") ? ROLE_RUNS_WORK : ROLE_NONE;
}
