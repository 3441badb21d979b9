/* Logs a fault that can last for months, or come and go, in a few lines an hour at most. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trouble {
	uint64_t hour_end_ns;
	uint32_t line_cnt; /* in that hour */
	uint64_t unsaid_cnt;
	bool is_said; /* the log's last word is that it goes on */
};

void trouble_report(struct trouble *trouble, const char *text);
void trouble_end(struct trouble *trouble, const char *text);
