/* Remarks for the user, which are announced once and go into every profile. */
#pragma once

#include "profile/profile.h"

struct notes;

/* With `repeats_news`, news is announced even if the open window has that note already. */
struct notes *notes_new(bool repeats_news);
void notes_free(struct notes *notes);
void notes_watch(struct notes *notes, void (*on_note)(const char *note));
void notes_add(struct notes *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* For the open window alone. It is announced only with `is_news`. */
void notes_add_to_window(struct notes *notes, bool is_news, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void notes_export(const struct notes *notes, struct profile *profile);
void notes_end_window(struct notes *notes);
