/* The types that a look at a heap has met, each checked once. */
#pragma once

#include "heap/heap_view.h"
#include "util/string_pool.h"

#define RECENT_TYPE_CNT 4096

/* The built-in type that decides how an object is laid out. */
enum object_shape {
	SHAPE_PLAIN, /* any word may be a reference */
	SHAPE_NUMBER,
	SHAPE_INT,
	SHAPE_STR,
	SHAPE_BYTES,
	SHAPE_TUPLE,
	SHAPE_LIST,
	SHAPE_DICT,
	SHAPE_ORDERED_DICT,
	SHAPE_SET,
	SHAPE_DEQUE,
	SHAPE_SIMPLE_QUEUE,
	SHAPE_STRING_IO,
	SHAPE_BYTEARRAY,
	SHAPE_ARRAY,
	SHAPE_NDARRAY,
	SHAPE_GENERATOR,
	SHAPE_FRAME,
	SHAPE_WEAKREF,
	SHAPE_CLASS,
};

struct heap_type {
	uint64_t addr;
	uint64_t flags;
	uint32_t basic_sz;
	uint32_t item_sz;
	uint32_t preheader_sz; /* before the object: the collector's links and a managed dict */
	bool is_collected;
	bool has_attributes;
	enum object_shape shape;
	uint32_t name;	/* module.Qualname, or bare for a builtin */
	uint32_t index; /* in the order they were met */
};

struct heap_type_entry {
	uint64_t key;
	const struct heap_type *type;
};

struct heap_types {
	struct heap_view *view;
	struct string_pool *names;
	uint64_t metatype_addr;
	struct table known;
	struct heap_type_entry recent[RECENT_TYPE_CNT]; /* also addresses that aren't types */
};

struct heap_types *heap_types_new(struct heap_view *view, struct string_pool *names);
void heap_types_free(struct heap_types *types);
/* NULL unless a live, ready type is there. */
const struct heap_type *heap_types_find(struct heap_types *types, uint64_t addr);
/* Only one that a class statement or the like has made has it. */
uint64_t heap_type_dict_addr(struct heap_view *view, const struct heap_type *type);
/* Whether the words at this address begin like an object that something refers to. */
bool heap_has_references(struct heap_view *view, uint64_t addr);
