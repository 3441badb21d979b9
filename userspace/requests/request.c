/* A request lives for as long as the table of open ones, a ranking or a trigger needs it. */
#include "requests/internal.h"

struct request *request_retain(struct request *request)
{
	request->reference_cnt++;
	return request;
}

void request_release(struct request *request)
{
	if (!request || --request->reference_cnt)
		return;
	free(request->endpoint);
	free(request->suspensions.items);
	free(request->history.items);
	free(request);
}

void request_list_free(request_list *list)
{
	vec_for_each(request, list)
		request_release(*request);
	free(list->items);
}

void request_mark_stacks(const struct request *request, struct stack_store *store)
{
	for (size_t i = 0; request && i < request->suspensions.count; i++)
		stacks_mark_used(store, request->suspensions.items[i].stack_id);
}
