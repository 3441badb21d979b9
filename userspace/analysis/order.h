/* The orders of a report's rows. */
#pragma once

#include "analysis/summary.h"

/* Names and ids go up, and figures go down. Times are on the view's clock. */
enum order_key {
	/* By CPU first, or threads that only wait would lead every table. */
	ORDER_DEFAULT,
	ORDER_NAME,
	ORDER_TOTAL,
	/* Of functions only. */
	ORDER_CALLS,
	ORDER_SELF,
	ORDER_AVERAGE,
	ORDER_LONGEST,
	/* Of threads only. */
	ORDER_ID,
	ORDER_FUNCTION,
	ORDER_SCHEDULED,
	/* By the total on a CPU. */
	ORDER_CPU,
	ORDER_KEY_CNT,
};

struct order {
	enum order_key key;
	bool is_reversed;
};

/* As on the command line; NULL for the default. */
extern const char *const order_key_names[ORDER_KEY_CNT];

bool order_suits_functions(enum order_key key);
bool order_suits_threads(enum order_key key);
bool order_needs_trace(enum order_key key);

void order_functions(struct function_row *rows, size_t row_cnt, const struct profile *profile,
		     struct order order);
void order_edges(struct edge *edges, size_t edge_cnt, const struct profile *profile,
		 struct order order);
void order_threads(struct thread_row *rows, size_t row_cnt, const struct profile *profile,
		   struct order order);
