#include "stacks/stuck_collector.h"

#include "cpython/known_frames.h"

bool collector_is_in_finalizer(struct catalog *catalog, struct walk *walk,
			       struct walker_request request, struct py_collector *out)
{
	request.collector = (struct py_collector){ 0 };
	request.infers_gc = true;
	request.claims_gc = true;
	walker_read_stack(walk, &request);
	if (!walk->in_gc)
		return false;
	catalog_name_walked_functions(catalog, walk);
	for (uint32_t i = 0; i < walk->stack.frame_cnt; i++) {
		if (py_is_finalizer_frame(
			    catalog_function(catalog, walk->stack.frames[i].function_id))) {
			*out = walk->collector;
			return true;
		}
	}
	return false;
}
