#include "processes/notes.h"

#include <stdarg.h>
#include <string.h>

#define ALIKE_NOTES_MAX 32

struct notes {
	struct string_pool lasting;
	struct string_pool of_window;
	void (*on_note)(const char *note);
	bool repeats_news;
};

struct notes *notes_new(bool repeats_news)
{
	struct notes notes = { .repeats_news = repeats_news };

	string_pool_init(&notes.lasting);
	string_pool_init(&notes.of_window);
	return alloc_copy(&notes, sizeof(notes));
}

void notes_free(struct notes *notes)
{
	string_pool_free(&notes->lasting);
	string_pool_free(&notes->of_window);
	free(notes);
}

/* Whether they differ only in their numbers, as notes about many processes do. */
static bool are_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "0123456789");
		b += strspn(b, "0123456789");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* A storm of one kind must neither fill the memory nor crowd out another. Returns if it is new. */
static bool keep_note(struct string_pool *notes, const char *text)
{
	uint32_t known_cnt = notes->entries.count, alike_cnt = 0;

	for (uint32_t i = 1; i < known_cnt; i++)
		alike_cnt += are_alike(string_pool_at(notes, i), text);
	if (alike_cnt >= ALIKE_NOTES_MAX || known_cnt >= ALIKE_NOTES_MAX * ALIKE_NOTES_MAX)
		text = "There were more notes like these, which are left out.";
	return string_pool_intern(notes, text) == known_cnt;
}

void notes_add(struct notes *notes, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	if (keep_note(&notes->lasting, text) && notes->on_note)
		notes->on_note(text);
}

void notes_add_to_window(struct notes *notes, bool is_news, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!keep_note(&notes->of_window, text) && !notes->repeats_news)
		return;
	if (is_news && notes->on_note)
		notes->on_note(text);
}

void notes_watch(struct notes *notes, void (*on_note)(const char *note))
{
	notes->on_note = on_note;
}

void notes_export(const struct notes *notes, struct profile *profile)
{
	for (uint32_t i = 1; i < notes->lasting.entries.count; i++)
		profile_add_remark(profile, &profile->notes, string_pool_at(&notes->lasting, i));
	for (uint32_t i = 1; i < notes->of_window.entries.count; i++)
		profile_add_remark(profile, &profile->notes, string_pool_at(&notes->of_window, i));
}

void notes_end_window(struct notes *notes)
{
	string_pool_free(&notes->of_window);
	string_pool_init(&notes->of_window);
}
