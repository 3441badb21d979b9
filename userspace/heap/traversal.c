#include "heap/traversal.h"

/* Past this many, an object is visited at once, so that a huge container takes no memory here. */
#define QUEUED_STEPS_MAX (1 << 20)
#define NESTED_VISITS_MAX 32

static void take_step(struct traversal *traversal, struct traversal_step step)
{
	struct heap_object object;

	if (!heap_object_at(traversal->types, step.addr, &object))
		return;
	traversal->depth++;
	traversal->visit(traversal->context, &object, step.tag);
	traversal->depth--;
}

void traversal_reach(struct traversal *traversal, uint64_t word, union traversal_tag tag)
{
	struct heap_view *view = traversal->types->view;
	struct traversal_step step = { traversal_address_in(view, word), tag };

	if (!heap_map_page_use(&view->map, step.addr) ||
	    is_static_object(&view->interpreter.runtime, step.addr) ||
	    heap_map_mark(&view->map, step.addr))
		return;
	if (traversal->queue.count < QUEUED_STEPS_MAX || traversal->depth >= NESTED_VISITS_MAX)
		vec_push(&traversal->queue, step);
	else
		take_step(traversal, step);
}

void traversal_run(struct traversal *traversal)
{
	while (traversal->queue.count) {
		__typeof__(traversal->queue) level = traversal->queue;

		memset(&traversal->queue, 0, sizeof(traversal->queue));
		vec_for_each(step, &level)
			take_step(traversal, *step);
		free(level.items);
	}
}
