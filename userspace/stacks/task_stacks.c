#include "stacks/task_stacks.h"

#include "profile/losses.h"

struct builder {
	const struct catalog *catalog;
	struct catalog_export *export;
	struct profile *profile;
	frame_list thread_frames;
	frame_list frames; /* of one task */
	struct exported_stack stack;
};

void task_stacks_add(struct table *stacks, const struct stack_record *record, uint32_t generation)
{
	if (record->frame_cnt < 2)
		return;

	struct task_stack *stack = table_upsert(stacks, &record->stack_id);

	if (!stack->links)
		*stack = (struct task_stack){
			record->stack_id, record->end, record->frame_cnt,
			alloc_copy(record->frames, record->frame_cnt * sizeof(*record->frames))
		};
	stack->generation = generation;
}

void task_stacks_keep(struct table *stacks, struct catalog *catalog, uint64_t stack_id)
{
	struct task_stack *stack = table_find(stacks, &stack_id);

	if (stack)
		stack->generation = catalog->generation;
	catalog_keep_stack(catalog, stack_id);
}

void task_stacks_forget(struct table *stacks, struct catalog *catalog)
{
	struct table kept = TABLE_OF(struct task_stack);

	table_for_each(struct task_stack, stack, stacks) {
		if (stack->generation != catalog->generation)
			continue;
		catalog_keep_stack(catalog, task_stack_thread_stack_id(stack));
		for (const struct raw_frame *link = stack->links;
		     link < stack->links + stack->link_cnt; link++) {
			if (link->instruction_off > LINK_LAST || link->instruction_off == LINK_TASK)
				catalog_function(catalog, link->function_id);
		}
		*(struct task_stack *)table_upsert(&kept, &stack->key) = *stack;
		stack->links = NULL;
	}
	task_stacks_free(stacks);
	*stacks = kept;
}

void task_stacks_free(struct table *stacks)
{
	table_for_each(struct task_stack, stack, stacks)
		free(stack->links);
	table_clear(stacks);
}

static const struct function *function_of(const struct profile *profile, uint32_t frame)
{
	return profile_function(profile, profile_frame(profile, frame)->key.function);
}

/* Where the thread's last frames begin. <GC> and native frames stay with the frame above them. */
static size_t start_of_last(const struct builder *builder, uint32_t frame_cnt)
{
	size_t index = builder->thread_frames.count;

	while (frame_cnt && index) {
		enum frame_kind kind =
			function_of(builder->profile, builder->thread_frames.items[--index])
				->key.kind;

		frame_cnt -= kind != FRAME_GC && !frame_kind_is_native(kind);
	}
	return index;
}

static void list_link(struct builder *builder, const struct raw_frame *link)
{
	uint32_t frame;

	if (link->instruction_off == LINK_CALLS) {
		size_t end = start_of_last(builder, link->function_id >> 32);

		for (size_t i = start_of_last(builder, (uint32_t)link->function_id); i < end; i++)
			vec_push(&builder->frames, builder->thread_frames.items[i]);
		return;
	}
	if (link->instruction_off == LINK_GAP)
		frame = profile_add_named_frame(builder->profile, FRAME_NAME_UNKNOWN);
	else if (!catalog_export_frame(builder->export, link, &frame))
		builder->stack.loss = LOST_NAMES;
	vec_push(&builder->frames, frame);
}

static uint32_t add_boundary(struct builder *builder, const struct raw_frame *link)
{
	struct profile *profile = builder->profile;

	if (link->instruction_off == LINK_EXECUTOR)
		return profile_add_named_node(profile, builder->stack.node, FRAME_NAME_EXECUTOR);

	const struct function *first =
		builder->frames.count ? function_of(profile, builder->frames.items[0]) : NULL;
	const char *name =
		link->function_id ? catalog_name(builder->catalog, link->function_id) : NULL;

	if (link->function_id && !name) {
		name = FRAME_NAME_UNKNOWN;
		builder->stack.loss = LOST_NAMES;
	}
	return profile_add_task_node(profile, builder->stack.node, name,
				     first && first->key.kind == FRAME_PYTHON ? first : NULL);
}

static void add_task(struct builder *builder, const struct raw_frame *links, size_t count)
{
	bool is_owner_only = links[count - 1].instruction_off == LINK_OWNER_ONLY;

	builder->frames.count = 0;
	for (size_t i = 1; i < count - is_owner_only; i++)
		list_link(builder, &links[i]);
	builder->stack.node = add_boundary(builder, links);
	if (is_owner_only)
		return;
	vec_for_each(frame, &builder->frames)
		builder->stack.node =
			profile_add_node(builder->profile, builder->stack.node, *frame);
}

struct exported_stack task_stack_export(const struct task_stack *stack,
					const struct catalog *catalog,
					struct catalog_export *export, struct profile *profile,
					uint32_t thread_node)
{
	struct builder builder = { catalog, export, profile,
				   profile_list_frames(profile, thread_node) };

	if (stack->end != STACK_COMPLETE) {
		builder.stack.node = profile_add_named_node(
			profile, ROOT_NODE,
			stack->end == STACK_TRUNCATED ? FRAME_NAME_TRUNCATED : FRAME_NAME_UNKNOWN);
		builder.stack.loss = LOST_AWAITERS;
	}
	for (size_t end = stack->link_cnt, start = end - 1; start; start--) {
		const struct raw_frame *link = &stack->links[start];

		if (link->instruction_off == LINK_TASK || link->instruction_off == LINK_EXECUTOR) {
			add_task(&builder, link, end - start);
			end = start;
		}
	}
	free(builder.thread_frames.items);
	free(builder.frames.items);
	return builder.stack;
}
