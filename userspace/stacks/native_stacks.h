/*
 * Native and kernel frames, each list with the Python stack that it is woven into. BPF counts under
 * an id of its own for each record, which is an alias: many of those come to the same frames.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/native_file.h"

/* A frame with all its names, which outlast its file. */
struct native_frame {
	enum frame_kind kind;
	const char *name;
	const char *source; /* NULL if it is not known */
	int32_t first_line;
	int32_t line;
	const struct native_file *file; /* NULL for the kernel and for marks */
	uint64_t addr;
};

struct native_link {
	uint32_t depth; /* how many Python frames are between it and the leaf */
	uint32_t frame;
};

typedef VEC(struct native_link) native_links; /* leaf first */

struct native_stack {
	uint64_t key; /* its id */
	uint64_t stack_id;
	struct native_link *links;
	uint32_t link_cnt;
	uint32_t generation; /* the catalog's */
	bool has_gap;
};

/* What an address was named, since that costs more than unwinding does. */
struct named_place {
	uint64_t key;
	uint32_t frame_cnt;
	uint32_t frames[INLINING_MAX_DEPTH]; /* leaf first */
};

struct native_stacks {
	struct string_pool names;
	struct table libraries;
	struct table frames;
	struct table places;
	struct table stacks;
	struct table aliases;
	uint32_t kept_alias_cnt;
};

void native_stacks_init(struct native_stacks *stacks);
void native_stacks_free(struct native_stacks *stacks);
uint32_t native_stacks_add_frame(struct native_stacks *stacks, const struct native_frame *frame);
/* A new one has no frames. It lasts until the next call. */
struct named_place *native_stacks_find_place(struct native_stacks *stacks,
					     const struct native_file *file, uint64_t addr);
/* Takes the links. With none, the id that it returns is stack_id itself. */
uint64_t native_stacks_add(struct native_stacks *stacks, struct native_stack stack);
void native_stacks_add_alias(struct native_stacks *stacks, uint64_t alias, uint64_t id);
/* Any id that is no alias stays as it is. An alias that is asked for lives on. */
uint64_t native_stacks_resolve(struct native_stacks *stacks, uint64_t id);
/* Once there are many, drops those that nothing has asked for in this long. */
void native_stacks_expire_aliases(struct native_stacks *stacks, uint64_t age_ns);
/* Drops the stacks of earlier generations, with what only they had. */
void native_stacks_forget(struct native_stacks *stacks, uint32_t generation);
/* python_node is its Python stack in that profile. */
uint32_t native_stack_export(const struct native_stacks *stacks, const struct native_stack *stack,
			     struct profile *profile, uint32_t python_node);
