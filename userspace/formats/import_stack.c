#include "formats/import_stack.h"

#include "util/text.h"

#include <string.h>
#include <xxhash.h>

#define STACK_MAX_DEPTH 65536
#define PARTS_MAX_MILLIONS 50

struct known_frame {
	struct text_hash key;
	struct imported_frame frame;
};

void imported_stacks_init(struct imported_stacks *stacks, struct profile *profile)
{
	*stacks = (struct imported_stacks){ profile, TABLE_OF(struct imported_stack),
					    TABLE_OF(struct known_frame) };
}

void imported_stacks_free(struct imported_stacks *stacks)
{
	table_clear(&stacks->stacks);
	table_clear(&stacks->frames);
}

/* Returns the entry for a text, and whether it is new. */
static void *upsert_text(struct table *table, const char *bytes, size_t size, bool *out_is_new)
{
	XXH128_hash_t hash = XXH3_128bits(bytes, size);
	uint32_t old_cnt = table->count;
	void *entry = table_upsert(table, &(struct text_hash){ { hash.low64, hash.high64 } });

	*out_is_new = table->count > old_cnt;
	return entry;
}

static struct imported_frame find_frame(struct imported_stacks *stacks, const char *bytes,
					size_t size)
{
	bool is_new;
	struct known_frame *known = upsert_text(&stacks->frames, bytes, size, &is_new);

	if (is_new)
		known->frame = import_frame(stacks->profile, bytes, size);
	return known->frame;
}

void imported_stack_extend(struct profile *profile, struct imported_stack *stack,
			   struct imported_frame frame)
{
	enum frame_role caller_role = stack->leaf_role;

	if (frame.role != ROLE_NATIVE)
		stack->leaf_role = frame.role;
	/* Neither a state nor a collection can stand at the root. */
	if (stack->node == ROOT_NODE && (frame.role == ROLE_WAIT || frame.role == ROLE_GC))
		stack->node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_NO_PYTHON);
	if (frame.role == ROLE_WAIT) {
		stack->state = frame.wait;
		return;
	}
	stack->node = profile_add_node(profile, stack->node, frame.frame);
	if (frame.is_py_spys && stack->dialect == DIALECT_PLAIN)
		stack->dialect = DIALECT_PY_SPY;
	stack->is_invalid |= frame.role == ROLE_INVALID;
	if (frame.role == ROLE_GC)
		stack->state = STATE_GC;
	if (frame.role == ROLE_SELECTOR)
		stack->selector_state =
			caller_role == ROLE_PIPE_READER ? STATE_IO_WAIT : STATE_IDLE;
	else if (frame.role != ROLE_NATIVE)
		stack->selector_state = STATE_CPU;
}

/* pitviper's own line for a program that isn't Python: tid:0;[nginx] */
static bool parse_other_program(struct profile *profile, const char *text,
				struct imported_stack *stack)
{
	if (!text_starts_with(text, "tid:0;[") || !text_ends_with(text, "]") ||
	    strchr(text, ';') != strrchr(text, ';'))
		return false;

	const char *frame = strchr(text, '[');
	uint32_t name = import_name(profile, frame, strlen(frame));
	struct thread_key key = { .start_boot_ns = name,
				  .process = table_intern(&profile->processes,
							  &(struct process_key){ 0 }) };
	uint32_t command = import_name(profile, frame + 1, strlen(frame) - strlen("[]"));

	stack->thread = table_intern(&profile->threads, &key);
	((struct thread *)table_at(&profile->threads, stack->thread))->name = command;
	stack->node = profile_add_named_node(profile, ROOT_NODE, profile_string(profile, name));
	stack->dialect = DIALECT_SAMPLER;
	return true;
}

/* With the line that Austin 1 and 2 put after a frame, as in busy (job.py);L31. */
static size_t frame_size(const char *at)
{
	const char *end = strchrnul(at, ';');
	size_t digit_cnt =
		end[-1] == ')' && text_starts_with(end, ";L") ? strspn(end + 2, "0123456789") : 0;

	if (digit_cnt && strchrnul(end + 1, ';') == end + 2 + digit_cnt)
		end += 2 + digit_cnt;
	return end - at;
}

static bool parse(struct imported_stacks *stacks, const char *text, struct imported_stack *stack,
		  struct failure *failure)
{
	struct profile *profile = stacks->profile;
	struct imported_thread start = import_thread(profile, text);
	uint32_t depth = 0;

	stack->thread = start.thread;
	stack->dialect = start.dialect;
	for (const char *at = start.frames; *(at += strspn(at, ";"));) {
		size_t size = frame_size(at);
		struct imported_frame frame = find_frame(stacks, at, size);

		if (++depth > STACK_MAX_DEPTH)
			return fail(failure, "has more frames than the limit of %d. Cut its stack.",
				    STACK_MAX_DEPTH);
		imported_stack_extend(profile, stack, frame);
		at += size;
	}
	stacks->parsed_frame_cnt += depth;
	if (stack->node == ROOT_NODE)
		stack->node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_NO_PYTHON);
	return max_u64(profile->nodes.count, stacks->stacks.count) <=
		       PARTS_MAX_MILLIONS * 1000000UL ||
	       fail(failure,
		    "takes the call tree past the limit of %d million nodes. Split the file, and "
		    "read its parts one at a time.",
		    PARTS_MAX_MILLIONS);
}

struct imported_stack *imported_stacks_add(struct imported_stacks *stacks, const char *text,
					   struct failure *failure)
{
	bool is_new;
	struct imported_stack *stack = upsert_text(&stacks->stacks, text, strlen(text), &is_new);

	if (!is_new || parse_other_program(stacks->profile, text, stack))
		return stack;
	return parse(stacks, text, stack, failure) ? stack : NULL;
}

struct imported_stack *imported_stacks_intern(struct imported_stacks *stacks,
					      struct imported_stack stack)
{
	if (stack.node == ROOT_NODE)
		stack.node =
			profile_add_named_node(stacks->profile, ROOT_NODE, FRAME_NAME_NO_PYTHON);
	stack.key =
		(struct text_hash){ { (uint64_t)stack.thread << 32 | stack.node, stack.state } };

	struct imported_stack *entry = table_upsert(&stacks->stacks, &stack.key);

	if (entry->node == ROOT_NODE)
		*entry = stack;
	return entry;
}
