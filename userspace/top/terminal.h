/* The screen and keyboard, and the only user of ncurses. */
#pragma once

#include "top/page.h"
#include "util/failure.h"

struct terminal;

/* Whether standard output can be a screen. If it is a terminal that can't, says why not. */
bool terminal_is_usable(struct failure *failure);

/* terminal_fd() will also be readable whenever wake_fd is. */
struct terminal *terminal_open(int wake_fd, struct failure *failure);
/* Leaves the terminal as it was found. */
void terminal_close(struct terminal *terminal);
int terminal_fd(const struct terminal *terminal);

/* Deals with resizing, Ctrl-Z and fg. Returns false after a hang-up. */
bool terminal_attend(struct terminal *terminal);
/* Returns false if none is waiting. See enum key. */
bool terminal_read_key(struct terminal *terminal, int *out_key);
int terminal_width(const struct terminal *terminal);
int terminal_height(const struct terminal *terminal);
void terminal_show(struct terminal *terminal, const struct page *page);
