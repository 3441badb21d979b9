/*
 * Each object is put under the shortest path that reaches it. A path is made of types and the
 * names of attributes, never of keys or indexes, so all the items of a container share one.
 * Globals are followed to the end before any frame, since a local is often only a passing alias.
 */
#include "heap/holders.h"

#include "cpython/objects.h"
#include "heap/object_parts.h"
#include "heap/roots.h"
#include "heap/traversal.h"

#include <ctype.h>

#define NO_PATH 0
/* Further steps are folded into one, or a linked list would have a path for each link. */
#define PATH_STEPS_MAX 20
#define PATHS_MAX (1 << 19)
#define NAMES_MAX (1 << 18)
/* An object with more uses its attributes as a dict's keys, which may be data. */
#define NAMED_ATTRIBUTES_MAX 256
#define FOLDED_STEPS "..."

struct path_key {
	uint32_t parent;
	uint32_t attribute; /* by which the parent leads here, or 0 */
	uint32_t label;	    /* a type's name, or at the root a variable's */
};

struct path {
	struct path_key key;
	uint32_t step_cnt;
	uint64_t count; /* of the objects sought that end here */
	uint64_t bytes;
};

struct attribute_name {
	uint64_t key;  /* the address of a str */
	uint32_t name; /* 0 if it is no identifier */
};

struct search {
	struct heap_view *view;
	struct traversal traversal;
	struct string_pool *names;
	const char *type_name;
	VEC(bool) is_sought; /* by a type's index */
	struct table paths;
	struct table attribute_names;
	uint32_t folded_label;
};

struct expansion {
	struct search *search;
	uint32_t path;
	bool follows_references;
	uint64_t bytes;
};

static struct path *path_at(const struct search *search, uint32_t index)
{
	return table_at(&search->paths, index);
}

static uint32_t intern_path(struct search *search, struct path_key key)
{
	uint32_t index = table_intern(&search->paths, &key);

	path_at(search, index)->step_cnt = path_at(search, key.parent)->step_cnt + 1;
	return index;
}

static uint32_t extend_path(struct search *search, struct path_key key)
{
	const struct path *parent = path_at(search, key.parent);

	if (path_at(search, parent->key.parent)->key.label == search->folded_label)
		key = (struct path_key){ parent->key.parent, 0, key.label };
	else if (parent->step_cnt >= PATH_STEPS_MAX ||
		 (search->paths.count >= PATHS_MAX && !table_find(&search->paths, &key)))
		key = (struct path_key){ intern_path(search,
						     (struct path_key){ key.parent, 0,
									search->folded_label }),
					 0, key.label };
	return intern_path(search, key);
}

static bool is_identifier(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < 0x80 && *at != '_' && !isalnum(*at))
			return false;
	}
	return !isdigit((unsigned char)*text);
}

static uint32_t attribute_name(struct search *search, uint64_t addr)
{
	struct attribute_name *known = table_find(&search->attribute_names, &addr);

	if (known || search->attribute_names.count >= NAMES_MAX)
		return known ? known->name : 0;

	char *text = py_read_str(&search->view->interpreter, addr);

	known = table_upsert(&search->attribute_names, &addr);
	known->name = text && is_identifier(text) ? string_pool_intern(search->names, text) : 0;
	free(text);
	return known->name;
}

static bool is_new(const struct search *search, uint64_t addr)
{
	return heap_map_page_use(&search->view->map, addr) &&
	       !heap_map_is_marked(&search->view->map, addr);
}

static void reach_root(void *context, const char *owner, uint64_t name_addr, uint64_t value_addr)
{
	struct search *search = context;

	if (!is_new(search, value_addr))
		return;

	uint32_t name = attribute_name(search, name_addr);
	char *label =
		alloc_format("%s%s%s", owner, name ? "." : "", string_pool_at(search->names, name));
	struct path_key key = { NO_PATH, 0, string_pool_intern(search->names, label) };

	free(label);
	traversal_reach(&search->traversal, value_addr,
			(union traversal_tag){ .path = intern_path(search, key) });
}

/* A class's attributes are roots, under its own name, however the class was reached. */
static void reach_class_attributes(struct search *search, uint64_t addr)
{
	const struct heap_type *class = heap_types_find(search->traversal.types, addr);
	struct py_items attributes = { 0 };

	if (!class)
		return;

	char *owner = alloc_string(string_pool_at(search->names, class->name));

	py_dict_items(&search->view->interpreter, heap_type_dict_addr(search->view, class),
		      &attributes);
	vec_for_each(attribute, &attributes.items)
		reach_root(search, owner, attribute->key_addr, attribute->value_addr);
	free(attributes.items.items);
	free(owner);
}

static void reach_attributes(struct search *search, uint64_t addr, uint32_t path)
{
	const struct py_heap *heap = &search->view->interpreter.heap;
	struct py_entries entries = { 0 };

	py_instance_entries(heap, addr, &entries);
	for (uint64_t i = 0; entries.count <= NAMED_ATTRIBUTES_MAX && i < entries.count; i++) {
		uint64_t value_addr = py_entry_value(heap, &entries, i);

		if (is_new(search, value_addr))
			traversal_reach(&search->traversal, value_addr,
					(union traversal_tag){
						.path = path,
						.attribute = attribute_name(
							search, py_entry_key(heap, &entries, i)) });
	}
}

static void expand_part(void *context, const struct object_part *part)
{
	struct expansion *expansion = context;
	struct search *search = expansion->search;
	uint64_t word_cnt =
		min_u64(part->reference_cnt, search->view->map.resident_bytes / WORD_BYTES);

	expansion->bytes += part->size;
	for (uint64_t i = 0; expansion->follows_references && i < word_cnt; i++)
		traversal_reach(&search->traversal,
				heap_word(search->view, part->references_addr + i * WORD_BYTES),
				(union traversal_tag){ .path = expansion->path });
}

static bool is_sought(struct search *search, const struct heap_type *type)
{
	while (search->is_sought.count <= type->index) {
		const struct heap_type_entry *entry =
			table_at(&search->traversal.types->known, search->is_sought.count);

		vec_push(&search->is_sought,
			 census_name_matches(string_pool_at(search->names, entry->type->name),
					     search->type_name));
	}
	return search->is_sought.items[type->index];
}

static void expand(void *context, const struct heap_object *object, union traversal_tag tag)
{
	struct search *search = context;
	const struct heap_type *type = object->type;
	struct expansion expansion = {
		search,
		extend_path(search, (struct path_key){ tag.path, tag.attribute, type->name }),
		.follows_references = type->shape != SHAPE_WEAKREF,
	};

	if (type->shape == SHAPE_CLASS)
		reach_class_attributes(search, object->addr);
	else if (type->has_attributes)
		reach_attributes(search, object->addr, expansion.path);
	object_visit_parts(search->view, object, &(struct part_visitor){ expand_part, &expansion });
	traversal_reach(&search->traversal, type->addr,
			(union traversal_tag){ .path = expansion.path });
	if (is_sought(search, type)) {
		path_at(search, expansion.path)->count++;
		path_at(search, expansion.path)->bytes += expansion.bytes;
	}
}

static uint32_t spell_path(const struct search *search, uint32_t index)
{
	char *text = alloc_string(string_pool_at(search->names, path_at(search, index)->key.label));

	for (struct path_key key = path_at(search, index)->key; key.parent != NO_PATH;
	     key = path_at(search, key.parent)->key) {
		char *longer = alloc_format(
			"%s%s%s" CENSUS_STEP_SEPARATOR "%s",
			string_pool_at(search->names, path_at(search, key.parent)->key.label),
			key.attribute ? "." : "", string_pool_at(search->names, key.attribute),
			text);

		free(text);
		text = longer;
	}

	uint32_t spelled = string_pool_intern(search->names, text);

	free(text);
	return spelled;
}

static void add_holder(struct table *rows, uint32_t name, uint64_t count, uint64_t bytes)
{
	struct census_row *row = table_upsert(rows, &name);

	row->count += count;
	row->bytes += bytes;
}

static void export_paths(struct search *search, struct census_process *out)
{
	struct table reached = TABLE_OF(struct census_row);
	uint32_t unreached_label = string_pool_intern(search->names, CENSUS_NO_ROOT);
	uint32_t unreached = intern_path(search, (struct path_key){ .label = unreached_label });

	for (uint32_t i = 0; i < search->paths.count; i++) {
		const struct path *path = path_at(search, i);

		if (!path->count)
			continue;
		add_holder(&out->holders, spell_path(search, i), path->count, path->bytes);
		add_holder(&reached, path->key.label, path->count, path->bytes);
	}
	table_for_each(const struct census_row, type, &out->types) {
		const struct census_row *held = table_upsert(&reached, &type->key);

		if (type->count > held->count + type->count_margin &&
		    census_name_matches(string_pool_at(search->names, type->key),
					search->type_name))
			add_holder(&out->holders,
				   spell_path(search,
					      intern_path(search, (struct path_key){ unreached, 0,
										     type->key })),
				   type->count - held->count,
				   type->bytes - min_u64(held->bytes, type->bytes));
	}
	table_clear(&reached);
}

void find_holders(struct heap_types *types, const char *type_name, struct census_process *out)
{
	struct search search = {
		.view = types->view,
		.traversal = { types, expand, &search },
		.names = types->names,
		.type_name = type_name,
		.paths = TABLE_OF(struct path),
		.attribute_names = TABLE_OF(struct attribute_name),
		.folded_label = string_pool_intern(types->names, FOLDED_STEPS),
	};

	table_intern(&search.paths, &(struct path_key){ NO_PATH });
	heap_map_clear_marks(&search.view->map);
	roots_visit_globals(search.view, reach_root, &search);
	traversal_run(&search.traversal);
	roots_visit_threads(search.view, reach_root, &search);
	traversal_run(&search.traversal);
	export_paths(&search, out);
	table_clear(&search.paths);
	table_clear(&search.attribute_names);
	free(search.is_sought.items);
}
