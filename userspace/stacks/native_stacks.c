#include "stacks/native_stacks.h"

#include "util/duration.h"
#include "util/text.h"

#define ALIASES_MIN_CNT 8192
#define NAMED_PLACES_MAX 16384
#define KERNEL_FILE "[kernel]"

struct kept_frame {
	struct {
		uint64_t addr;
		uint32_t kind;
		uint32_t name;
		uint32_t source;
		uint32_t library; /* plus one */
		int32_t first_line;
		int32_t line;
	} key;
	uint64_t id; /* of its contents, so the same after any forgetting */
};

struct alias {
	uint64_t key;
	uint64_t id;
	uint64_t used_ns;
};

void native_stacks_init(struct native_stacks *stacks)
{
	*stacks = (struct native_stacks){
		.libraries = TABLE_OF(struct mapping),
		.frames = TABLE_OF(struct kept_frame),
		.places = TABLE_OF(struct named_place),
		.stacks = TABLE_OF(struct native_stack),
		.aliases = TABLE_OF(struct alias),
	};
	string_pool_init(&stacks->names);
}

void native_stacks_free(struct native_stacks *stacks)
{
	table_for_each(struct native_stack, stack, &stacks->stacks)
		free(stack->links);
	string_pool_free(&stacks->names);
	table_clear(&stacks->libraries);
	table_clear(&stacks->frames);
	table_clear(&stacks->places);
	table_clear(&stacks->stacks);
	table_clear(&stacks->aliases);
}

static const char *name_at(const struct native_stacks *stacks, uint32_t index)
{
	return string_pool_at(&stacks->names, index);
}

static uint32_t add_name(struct native_stacks *stacks, const char *bytes)
{
	char *text = text_from_bytes(bytes, strlen(bytes));
	uint32_t index = string_pool_intern(&stacks->names, text);

	free(text);
	return index;
}

static uint32_t add_library(struct native_stacks *stacks, struct mapping library, const char *path,
			    const char *build_id)
{
	library.key = (struct mapping_key){ add_name(stacks, path), add_name(stacks, build_id) };

	uint32_t index = table_intern(&stacks->libraries, &library.key);

	*(struct mapping *)table_at(&stacks->libraries, index) = library;
	return index + 1;
}

static uint32_t add_file(struct native_stacks *stacks, const struct native_file *file)
{
	struct mapping library = { .is_interpreter = file->is_interpreter };

	if (file->segments.count) {
		const struct code_segment *last = &file->segments.items[file->segments.count - 1];

		library.start_addr = file->segments.items->addr;
		library.file_off = file->segments.items->file_off;
		library.end_addr = last->addr + last->size;
	}
	return add_library(stacks, library, file->path, file->build_id.hex);
}

static uint32_t keep_frame(struct native_stacks *stacks, const struct kept_frame *frame)
{
	uint32_t index = table_intern(&stacks->frames, &frame->key);

	((struct kept_frame *)table_at(&stacks->frames, index))->id = frame->id;
	return index;
}

uint32_t native_stacks_add_frame(struct native_stacks *stacks, const struct native_frame *frame)
{
	struct kept_frame kept = { { frame->addr, frame->kind, add_name(stacks, frame->name),
				     add_name(stacks, frame->source ?: ""),
				     frame->file ? add_file(stacks, frame->file) : 0,
				     frame->first_line, frame->line } };

	kept.id = hash_pair(frame->file ? frame->file->id : frame->kind, frame->addr);
	kept.id = hash_step(hash_text(hash_text(kept.id, frame->name), frame->source ?: ""),
			    frame->line);
	return keep_frame(stacks, &kept);
}

struct named_place *native_stacks_find_place(struct native_stacks *stacks,
					     const struct native_file *file, uint64_t addr)
{
	uint64_t key = hash_step(hash_pair(file->id, file->is_interpreter), addr);

	if (stacks->places.count == NAMED_PLACES_MAX)
		table_clear(&stacks->places);
	return table_upsert(&stacks->places, &key);
}

uint64_t native_stacks_add(struct native_stacks *stacks, struct native_stack stack)
{
	stack.key = stack.stack_id;
	for (const struct native_link *link = stack.links; link < stack.links + stack.link_cnt;
	     link++)
		stack.key =
			hash_step(stack.key + link->depth, ((const struct kept_frame *)table_at(
								    &stacks->frames, link->frame))
								   ->id) |
			1;
	if (!stack.link_cnt) {
		free(stack.links);
		return stack.key;
	}

	struct native_stack *known = table_upsert(&stacks->stacks, &stack.key);

	free(known->links);
	*known = stack;
	return stack.key;
}

void native_stacks_add_alias(struct native_stacks *stacks, uint64_t alias, uint64_t id)
{
	*(struct alias *)table_upsert(&stacks->aliases, &alias) =
		(struct alias){ alias, id, monotonic_ns() };
}

uint64_t native_stacks_resolve(struct native_stacks *stacks, uint64_t id)
{
	struct alias *alias = table_find(&stacks->aliases, &id);

	if (!alias)
		return id;
	alias->used_ns = monotonic_ns();
	return alias->id;
}

void native_stacks_expire_aliases(struct native_stacks *stacks, uint64_t age_ns)
{
	struct table kept = TABLE_OF(struct alias);
	uint64_t oldest_ns = excess_u64(monotonic_ns(), age_ns);

	if (stacks->aliases.count < 2 * stacks->kept_alias_cnt + ALIASES_MIN_CNT)
		return;
	table_for_each(const struct alias, alias, &stacks->aliases) {
		if (alias->used_ns >= oldest_ns)
			*(struct alias *)table_upsert(&kept, &alias->key) = *alias;
	}
	table_clear(&stacks->aliases);
	stacks->aliases = kept;
	stacks->kept_alias_cnt = kept.count;
}

static uint32_t move_frame(struct native_stacks *to, const struct native_stacks *from,
			   uint32_t index)
{
	struct kept_frame frame = *(const struct kept_frame *)table_at(&from->frames, index);

	frame.key.name = add_name(to, name_at(from, frame.key.name));
	frame.key.source = add_name(to, name_at(from, frame.key.source));
	if (frame.key.library) {
		const struct mapping *library = table_at(&from->libraries, frame.key.library - 1);

		frame.key.library = add_library(to, *library, name_at(from, library->key.path),
						name_at(from, library->key.build_id));
	}
	return keep_frame(to, &frame);
}

void native_stacks_forget(struct native_stacks *stacks, uint32_t generation)
{
	struct native_stacks kept;

	native_stacks_init(&kept);
	table_for_each(struct native_stack, stack, &stacks->stacks) {
		if (stack->generation != generation)
			continue;
		for (uint32_t i = 0; i < stack->link_cnt; i++)
			stack->links[i].frame = move_frame(&kept, stacks, stack->links[i].frame);
		*(struct native_stack *)table_upsert(&kept.stacks, &stack->key) = *stack;
		stack->links = NULL;
	}
	kept.aliases = stacks->aliases;
	kept.kept_alias_cnt = stacks->kept_alias_cnt;
	stacks->aliases = TABLE_OF(struct alias);
	native_stacks_free(stacks);
	*stacks = kept;
}

static uint32_t export_frame(const struct native_stacks *stacks, uint32_t index,
			     struct profile *profile)
{
	const struct kept_frame *frame = table_at(&stacks->frames, index);
	const char *name = name_at(stacks, frame->key.name),
		   *file = name_at(stacks, frame->key.source);
	struct function function = { { frame->key.kind, .first_line = frame->key.first_line },
				     .addr = frame->key.addr };
	char *nameless = NULL;

	if (frame->key.library) {
		struct mapping mapping = *(const struct mapping *)table_at(&stacks->libraries,
									   frame->key.library - 1);
		const char *path = name_at(stacks, mapping.key.path);

		mapping.key = (struct mapping_key){
			profile_intern(profile, path),
			profile_intern(profile, name_at(stacks, mapping.key.build_id))
		};
		function.key.mapping = profile_add_mapping(profile, &mapping);
		if (!*name)
			name = nameless = alloc_format("%s+0x%llx", text_base_name(path),
						       (unsigned long long)frame->key.addr);
		else if (!*file)
			file = path;
	} else if (frame->key.kind == FRAME_KERNEL && *name != '<') {
		file = KERNEL_FILE;
	}
	function.key.name = profile_intern(profile, name);
	function.key.file = profile_intern(profile, file);
	function.short_file = profile_intern(profile, text_base_name(file));
	free(nameless);
	return profile_add_frame(profile, &function, frame->key.line);
}

uint32_t native_stack_export(const struct native_stacks *stacks, const struct native_stack *stack,
			     struct profile *profile, uint32_t python_node)
{
	frame_list frames = profile_list_frames(profile, python_node);
	uint32_t node = ROOT_NODE, left_cnt = stack->link_cnt;

	for (size_t depth = frames.count; depth--;) {
		node = profile_add_node(profile, node, frames.items[frames.count - 1 - depth]);
		for (; left_cnt && stack->links[left_cnt - 1].depth >= depth; left_cnt--)
			node = profile_add_node(
				profile, node,
				export_frame(stacks, stack->links[left_cnt - 1].frame, profile));
	}
	free(frames.items);
	return node;
}
