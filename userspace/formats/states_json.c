#include "formats/states_json.h"

void states_put_json(json_object *parent, const struct view *view, const uint64_t *state_ns)
{
	json_object *states = json_put_object(parent, "states");

	for (int state = 0; state < view_state_cnt(view); state++)
		json_put_amount(states, state_names[state].key, state_ns[state]);
}
