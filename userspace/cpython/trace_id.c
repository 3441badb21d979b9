/*
 * A context keeps its variables in a hash trie. OpenTelemetry's is a dict, in which the current
 * span is under a key with a random ending. The span's context is a tuple that starts with the
 * trace's id.
 */
#include "cpython/trace_id.h"

#include "cpython/objects.h"
#include "util/text.h"
#include "walk/contexts.h"

#include <inttypes.h>
#include <string.h>

#define TRIE_NODES_MAX 1024
#define VARIABLE_NAME 0 /* among the words after its header */

static bool text_of_starts_with(const struct interpreter *interpreter, uint64_t addr,
				const char *start)
{
	char *text = py_read_str(interpreter, addr);
	bool matches = text && text_starts_with(text, start);

	free(text);
	return matches;
}

static uint64_t find_span(const struct interpreter *interpreter, uint64_t variable_addr,
			  uint64_t value_addr)
{
	struct py_items values = { 0 };
	uint64_t span_addr = 0;

	if (text_of_starts_with(interpreter,
				py_nth_field(&interpreter->heap, variable_addr, VARIABLE_NAME),
				"current_context"))
		py_dict_items(interpreter, value_addr, &values);
	vec_for_each(item, &values.items) {
		if (text_of_starts_with(interpreter, item->key_addr, "current-span-"))
			span_addr = item->value_addr;
	}
	free(values.items.items);
	return span_addr;
}

/* A pair with no key has a child in place of a value. */
static uint64_t search_node(const struct interpreter *interpreter, uint64_t addr, py_addrs *nodes)
{
	const struct py_heap *heap = &interpreter->heap;
	uint64_t span_addr = 0;

	if (py_is_named_type(interpreter, addr, "hamt_array_node")) {
		for (int i = 0; i < (int)TRIE_FANOUT; i++)
			vec_push(nodes, py_nth_field(heap, addr, i));
		return 0;
	}

	int slot_cnt = (int)min_u64(py_nth_field(heap, addr, NODE_SLOT_CNT), 2 * TRIE_FANOUT);

	for (int i = NODE_FIRST_PAIR; !span_addr && i < NODE_FIRST_PAIR + slot_cnt; i += 2) {
		uint64_t key_addr = py_nth_field(heap, addr, i);
		uint64_t value_addr = py_nth_field(heap, addr, i + 1);

		if (key_addr)
			span_addr = find_span(interpreter, key_addr, value_addr);
		else
			vec_push(nodes, value_addr);
	}
	return span_addr;
}

struct trace_id py_read_trace_id(const struct interpreter *interpreter, uint64_t thread_state_addr)
{
	const struct py_heap *heap = &interpreter->heap;
	/* In every release, the context comes just before its version. */
	uint64_t context_addr =
		py_word(heap, thread_state_addr, heap->tasks.thread_context_version - WORD_BYTES);
	uint64_t span_addr = 0;
	struct trace_id id = { "" };
	py_addrs nodes = { 0 };
	struct py_int number;

	vec_push(&nodes,
		 py_nth_field(heap, py_nth_field(heap, context_addr, CONTEXT_TRIE), TRIE_ROOT));
	for (size_t i = 0; !span_addr && i < min_u64(nodes.count, TRIE_NODES_MAX); i++)
		span_addr = search_node(interpreter, nodes.items[i], &nodes);
	free(nodes.items);

	uint64_t id_addr =
		py_tuple_item(heap, py_instance_get(interpreter, span_addr, "_context"), 0);

	/* A span that belongs to no trace has an id of 0. */
	if (py_read_int(interpreter, id_addr, &number) && number.magnitude && !number.is_negative)
		snprintf(id.text, sizeof(id.text), "%016" PRIx64 "%016" PRIx64,
			 (uint64_t)(number.magnitude >> 64), (uint64_t)number.magnitude);
	return id;
}
