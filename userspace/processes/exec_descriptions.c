/* Puts together the arguments and environment that BPF sends as a known Python is executed. */
#include "processes/internal.h"

#include "profile/command_line.h"

#include <string.h>

/* One that is not claimed by then was replaced by another exec. */
#define UNCLAIMED_LIFE_NS (2 * TICK_NS)

static struct exec_description *find(const struct process_tracker *tracker, uint64_t image_id)
{
	vec_for_each(description, &tracker->descriptions) {
		if (description->image_id == image_id)
			return description;
	}
	return NULL;
}

static void take_piece(void *context, const struct exec_piece *piece)
{
	struct process_tracker *tracker = context;

	if (!piece->offset)
		vec_push(&tracker->descriptions,
			 (struct exec_description){ piece->image_id, monotonic_ns(),
						    piece->arguments_sz, piece->whole_sz });

	struct exec_description *description = find(tracker, piece->image_id);
	size_t size = min_u64(piece->whole_sz - piece->offset, EXEC_PIECE_BYTES);

	if (!description || description->size != piece->offset)
		return;
	description->bytes = alloc_resize(description->bytes, description->size + size + 1, 1);
	memcpy(description->bytes + description->size, piece->bytes, size);
	description->size += size;
	description->bytes[description->size] = '\0';
}

static void drop(struct process_tracker *tracker, struct exec_description *description)
{
	*description = tracker->descriptions.items[--tracker->descriptions.count];
}

void descriptions_read(struct process_tracker *tracker)
{
	probe_read_exec_pieces(tracker->env->probe, take_piece, tracker);
}

void descriptions_prune(struct process_tracker *tracker, uint64_t now_ns)
{
	for (size_t i = tracker->descriptions.count; i--;) {
		struct exec_description *description = &tracker->descriptions.items[i];

		if (excess_u64(now_ns, description->received_ns) < UNCLAIMED_LIFE_NS)
			continue;
		free(description->bytes);
		drop(tracker, description);
	}
}

struct exec_description descriptions_claim(struct process_tracker *tracker, uint64_t image_id)
{
	descriptions_read(tracker);

	struct exec_description *found = find(tracker, image_id);
	struct exec_description claimed = found ? *found : (struct exec_description){ 0 };

	if (found)
		drop(tracker, found);
	return claimed;
}

char *description_command(const struct exec_description *description)
{
	size_t size = min_u64(min_u64(description->size, description->arguments_sz),
			      COMMAND_LINE_MAX_BYTES);

	return size ? command_line_of_arguments(description->bytes, size,
						size < description->arguments_sz)
		    : NULL;
}

struct proc_words description_environment(const struct exec_description *description)
{
	if (!description->size || description->size != description->whole_sz)
		return (struct proc_words){ 0 };
	return (struct proc_words){ description->bytes + description->arguments_sz,
				    description->size - description->arguments_sz };
}
