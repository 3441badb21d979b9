#include "cpython/awaiters.h"

#define FUTURES_MAX 65536
#define CALLBACKS_MAX 65536

static void add_awaiter(const struct py_asyncio *asyncio, uint64_t addr, uint64_t waiter_addr,
			py_awaiters *out)
{
	struct py_task task;

	if (!py_task_read(asyncio->kinds, addr, &task))
		return;

	char *name = py_task_name(asyncio, &task);

	vec_push(out, (struct py_awaiter){ addr, py_task_identity(&task, name), waiter_addr });
	free(name);
}

/* Returns false if it has too many. */
static bool follow_callbacks(const struct py_asyncio *asyncio, uint64_t future_addr,
			     struct table *futures, py_awaiters *out)
{
	struct py_lead lead = { 0 };

	for (uint64_t i = 0; i < CALLBACKS_MAX; i++) {
		uint64_t callback_addr = py_future_callback(asyncio->kinds, future_addr, i);

		if (!callback_addr && i)
			return true;
		py_follow_callback(asyncio->kinds, future_addr, callback_addr, &lead);
		if (lead.waiter_addr || lead.owner_addr)
			add_awaiter(asyncio, lead.waiter_addr ?: lead.owner_addr,
				    lead.waiter_addr ? future_addr : 0, out);
		if (lead.future_addr && futures->count < FUTURES_MAX)
			table_intern(futures, &lead.future_addr);
	}
	return false;
}

bool py_find_awaiters(const struct py_asyncio *asyncio, uint64_t future_addr, py_awaiters *out)
{
	struct table futures = SET_OF(uint64_t);
	bool is_whole = true;

	table_intern(&futures, &future_addr);
	for (uint32_t i = 0; i < futures.count; i++)
		is_whole &= follow_callbacks(asyncio, *(const uint64_t *)table_at(&futures, i),
					     &futures, out);
	is_whole &= futures.count < FUTURES_MAX;
	table_clear(&futures);
	return is_whole;
}
