/* Everything that isn't data: one line at a time, on standard error. */
#pragma once

/* Safe for names from a target, and from any thread. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
