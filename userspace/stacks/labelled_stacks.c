#include "stacks/labelled_stacks.h"

#include "profile/losses.h"
#include "stacks/task_stacks.h"
#include "target/peer.h"
#include "util/text.h"

#include <string.h>

void labelled_stacks_add(struct table *stacks, const struct label_record *record, size_t record_sz,
			 uint32_t generation)
{
	struct labelled_stack *stack = table_upsert(stacks, &record->id);
	struct label_record whole = { 0 };

	if (!stack->stack_id) {
		memcpy(&whole, record, min_u64(record_sz, sizeof(whole)));
		*stack = (struct labelled_stack){ whole.id, whole.stack_id, whole.holder_stack_id,
						  whole.endpoint, peer_spell(&whole.peer) };
	}
	stack->generation = generation;
}

void labelled_stacks_forget(struct table *stacks, struct catalog *catalog,
			    struct table *task_stacks)
{
	struct table kept = TABLE_OF(struct labelled_stack);

	table_for_each(struct labelled_stack, stack, stacks) {
		if (stack->generation != catalog->generation)
			continue;
		task_stacks_keep(task_stacks, catalog, stack->stack_id);
		catalog_keep_stack(catalog, stack->holder_stack_id);
		for (int i = 0; stack->endpoint.kind && i < ENDPOINT_TEXT_CNT; i++) {
			if (stack->endpoint.text_ids[i])
				catalog_function(catalog, stack->endpoint.text_ids[i]);
		}
		*(struct labelled_stack *)table_upsert(&kept, &stack->key) = *stack;
		stack->peer = NULL;
	}
	labelled_stacks_free(stacks);
	*stacks = kept;
}

void labelled_stacks_free(struct table *stacks)
{
	table_for_each(struct labelled_stack, stack, stacks)
		free(stack->peer);
	table_clear(stacks);
}

/* A client chooses it, and must not be able to make rows without end. */
static const char *known_method(const char *method)
{
	static const char *const methods[] = { "GET",	  "HEAD",  "POST",  "PUT",   "DELETE",
					       "OPTIONS", "PATCH", "TRACE", "QUERY", "CONNECT" };

	for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
		if (!strcmp(method, methods[i]))
			return method;
	}
	return "OTHER";
}

/* It has no leading slash, and one from re_path() is a regular expression. */
static char *append_django_route(const char *start, const char *route)
{
	route += *route == '^';
	return alloc_format("%s%s%.*s", start, *route == '/' ? "" : "/",
			    (int)strlen(route) - text_ends_with(route, "$"), route);
}

static char *append_part(const char *start, enum endpoint_kind kind, int index, const char *part)
{
	if (!index)
		return alloc_format("%s ", known_method(part));
	if (kind == ENDPOINT_DJANGO_ROUTE)
		return append_django_route(start, part);
	return alloc_format("%s%s", start, part);
}

char *endpoint_spell(enum endpoint_kind kind, const char *const parts[ENDPOINT_TEXT_CNT])
{
	if (kind == ENDPOINT_UNROUTED)
		return alloc_string(ENDPOINT_NAME_UNROUTED);

	char *start = alloc_string(""), *longer;

	for (int i = 0; i < ENDPOINT_TEXT_CNT; i++) {
		if (!parts[i])
			continue;
		longer = append_part(start, kind, i, parts[i]);
		free(start);
		start = longer;
	}
	if (kind != ENDPOINT_MOUNT)
		return start;
	longer = alloc_format("%s/{path}", start);
	free(start);
	return longer;
}

/* Returns NULL if one of its texts never arrived. */
static char *spell_endpoint(const struct endpoint *endpoint, const struct catalog *catalog)
{
	const char *parts[ENDPOINT_TEXT_CNT] = { 0 };

	for (int i = 0; i < ENDPOINT_TEXT_CNT; i++) {
		if (endpoint->text_ids[i] &&
		    !(parts[i] = catalog_name(catalog, endpoint->text_ids[i])))
			return NULL;
	}
	return endpoint_spell(endpoint->kind, parts);
}

enum wait_purpose labelled_stack_wait_purpose(const struct labelled_stack *stack,
					      enum wait_purpose purpose)
{
	bool is_of_loop = purpose == PURPOSE_EVENT_LOOP || purpose == PURPOSE_EPOLL_LOOP;

	return stack && stack->endpoint.kind && is_of_loop ? PURPOSE_LOOP_IN_JOB : purpose;
}

void labelled_stack_export(const struct labelled_stack *stack, const struct catalog *catalog,
			   struct catalog_export *export, struct profile *profile,
			   struct exported_stack *out)
{
	struct exported_stack holder;

	if (stack->peer)
		out->labels.peer = profile_intern(profile, stack->peer);
	if (stack->holder_stack_id && catalog_export_stack(export, stack->holder_stack_id, &holder))
		out->labels.holder = holder.node;
	if (!stack->endpoint.kind)
		return;

	char *endpoint = spell_endpoint(&stack->endpoint, catalog);

	out->labels.endpoint = profile_intern(profile, endpoint ?: FRAME_NAME_UNKNOWN);
	if (!endpoint)
		out->loss = out->loss ?: LOST_NAMES;
	free(endpoint);
	out->wait_purpose = labelled_stack_wait_purpose(stack, out->wait_purpose);
}
