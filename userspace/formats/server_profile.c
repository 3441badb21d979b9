#include "formats/server_profile.h"

#include "util/text.h"

#include <string.h>

#define ELLIPSIS "..."

void server_list_frames(const struct profile *profile, uint32_t leaf, enum thread_state state,
			size_t max_depth, server_frame_list *out)
{
	uint32_t index = leaf;

	out->count = 0;
	if (state_names[state].frame)
		vec_push(out, (struct server_frame){ .name = state_names[state].frame });
	while (index != ROOT_NODE) {
		const struct node_key *node = &profile_node(profile, index)->key;

		if (out->count + 1 == max_depth && node->parent != ROOT_NODE)
			break;
		vec_push(out, (struct server_frame){ node->frame });
		index = node->parent;
	}
	if (index != ROOT_NODE || leaf == ROOT_NODE)
		vec_push(out, (struct server_frame){ .name = FRAME_NAME_TRUNCATED });
}

char *server_fit_name(const char *raw, size_t max_bytes)
{
	char *text = text_printable(raw);
	size_t size = strlen(text);

	if (size <= max_bytes)
		return text;

	const char *end = text + size - max_bytes + strlen(ELLIPSIS);

	while (text_is_inside_character(end))
		end++;

	char *fitted = alloc_format(ELLIPSIS "%s", end);

	free(text);
	return fitted;
}
