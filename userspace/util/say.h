/*
 * The logger: everything that isn't data, one line at a time, on standard error.
 *
 * A line that could come too often belongs to a topic, which remembers what has been said of it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SAY_FORMAT(index) __attribute__((format(printf, index, (index) + 1)))

/* It starts zeroed, and is for one thread at a time and one of the limits below. */
struct say_topic {
	uint64_t period_end_ns;
	uint32_t line_cnt; /* in that period */
	uint64_t unsaid_cnt;
	uint64_t last_hash;
	bool is_in_trouble; /* the log's last word is that the trouble goes on */
};

/* Safe for names from a target, and from any thread. */
void say(const char *format, ...) SAY_FORMAT(1);

/* Says nothing if the topic's last line was the same. */
void say_unless_repeated(struct say_topic *topic, const char *format, ...) SAY_FORMAT(2);
/* Says nothing, and returns false, within the pause that follows the topic's last line. */
bool say_with_pause(struct say_topic *topic, uint64_t pause_ns, const char *format, ...)
	SAY_FORMAT(3);

/* Warns of a fault that can last for months, or come and go, in a few lines an hour at most. */
void say_trouble(struct say_topic *topic, const char *format, ...) SAY_FORMAT(2);
/* The fault is over. Returns true if the log says otherwise, for the caller to put that right. */
bool say_end_trouble(struct say_topic *topic);
