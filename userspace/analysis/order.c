#include "analysis/order.h"

#include <string.h>

const char *const order_key_names[ORDER_KEY_CNT] = {
	[ORDER_NAME] = "name",	       [ORDER_TOTAL] = "total",		[ORDER_CALLS] = "calls",
	[ORDER_SELF] = "self",	       [ORDER_AVERAGE] = "average",	[ORDER_ID] = "id",
	[ORDER_FUNCTION] = "function", [ORDER_SCHEDULED] = "scheduled", [ORDER_CPU] = "cpu",
	[ORDER_LONGEST] = "longest",
};

struct sorting {
	const struct profile *profile;
	struct order order;
};

bool order_suits_functions(enum order_key key)
{
	return key != ORDER_ID && key != ORDER_FUNCTION && key != ORDER_SCHEDULED;
}

bool order_suits_threads(enum order_key key)
{
	return key != ORDER_CALLS && key != ORDER_SELF && key != ORDER_AVERAGE &&
	       key != ORDER_LONGEST;
}

bool order_needs_trace(enum order_key key)
{
	return key == ORDER_CALLS || key == ORDER_AVERAGE || key == ORDER_LONGEST ||
	       key == ORDER_FUNCTION;
}

static int most_first(uint64_t a, uint64_t b)
{
	return compare_numbers(b, a);
}

static int most_cpu_first(struct clock_times a, struct clock_times b)
{
	return most_first(a.cpu_ns, b.cpu_ns) ?: most_first(a.view_ns, b.view_ns);
}

static int by_text(const struct profile *profile, uint32_t a, uint32_t b)
{
	return strcmp(profile_string(profile, a), profile_string(profile, b));
}

static int by_function_name(const struct profile *profile, uint32_t left, uint32_t right)
{
	if (left == NO_FUNCTION || right == NO_FUNCTION)
		return compare_numbers(left, right);

	const struct function *a = profile_function(profile, left);
	const struct function *b = profile_function(profile, right);
	int comparison = by_text(profile, a->key.name, b->key.name)
				 ?: by_text(profile, a->short_file, b->short_file);

	return comparison ?: compare_numbers(a->key.first_line, b->key.first_line);
}

static int by_function_key(const struct function_row *a, const struct function_row *b,
			   const struct sorting *sorting)
{
	switch (sorting->order.key) {
	case ORDER_NAME:
		return by_function_name(sorting->profile, a->function, b->function);
	case ORDER_TOTAL:
		return most_first(a->total.view_ns, b->total.view_ns);
	case ORDER_CALLS:
		return most_first(a->calls.all, b->calls.all);
	case ORDER_SELF:
		return most_first(a->self.view_ns, b->self.view_ns);
	case ORDER_AVERAGE:
		return most_first(function_row_average(a).view_ns, function_row_average(b).view_ns);
	case ORDER_LONGEST:
		return most_first(a->longest_ns, b->longest_ns);
	case ORDER_CPU:
		return most_cpu_first(a->total, b->total);
	default:
		return most_cpu_first(a->self, b->self);
	}
}

static int directed(const struct sorting *sorting, int comparison)
{
	return sorting->order.is_reversed ? compare_numbers(0, comparison) : comparison;
}

static int compare_functions(const void *left, const void *right, void *sorting)
{
	const struct function_row *a = left, *b = right;
	int comparison = by_function_key(a, b, sorting) ?: most_cpu_first(a->total, b->total);

	return directed(sorting, comparison ?: compare_numbers(a->function, b->function));
}

static int compare_edges(const void *left, const void *right, void *sorting)
{
	const struct edge *a = left, *b = right;

	return compare_functions(&a->row, &b->row, sorting)
		       ?: directed(sorting, compare_numbers(a->key.caller, b->key.caller));
}

static int by_thread_key(const struct thread_row *a, const struct thread_row *b,
			 const struct sorting *sorting)
{
	const struct thread *thread_a = profile_thread(sorting->profile, a->thread);
	const struct thread *thread_b = profile_thread(sorting->profile, b->thread);

	switch (sorting->order.key) {
	case ORDER_NAME:
		return by_text(sorting->profile, thread_a->name, thread_b->name);
	case ORDER_TOTAL:
		return most_first(a->total_ns, b->total_ns);
	case ORDER_ID:
		return compare_numbers(thread_a->key.tid, thread_b->key.tid);
	case ORDER_FUNCTION:
		return by_function_name(sorting->profile, a->last_function, b->last_function);
	case ORDER_SCHEDULED:
		return most_first(thread_a->switch_cnt, thread_b->switch_cnt);
	default:
		return 0;
	}
}

static int compare_threads(const void *left, const void *right, void *sorting)
{
	const struct thread_row *a = left, *b = right;
	int comparison = by_thread_key(a, b, sorting)
				 ?: most_cpu_first(thread_row_times(a), thread_row_times(b));

	return directed(sorting, comparison ?: compare_numbers(a->thread, b->thread));
}

void order_functions(struct function_row *rows, size_t row_cnt, const struct profile *profile,
		     struct order order)
{
	if (row_cnt)
		qsort_r(rows, row_cnt, sizeof(*rows), compare_functions,
			&(struct sorting){ profile, order });
}

void order_edges(struct edge *edges, size_t edge_cnt, const struct profile *profile,
		 struct order order)
{
	if (edge_cnt)
		qsort_r(edges, edge_cnt, sizeof(*edges), compare_edges,
			&(struct sorting){ profile, order });
}

void order_threads(struct thread_row *rows, size_t row_cnt, const struct profile *profile,
		   struct order order)
{
	if (row_cnt)
		qsort_r(rows, row_cnt, sizeof(*rows), compare_threads,
			&(struct sorting){ profile, order });
}
