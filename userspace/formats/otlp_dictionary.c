#include "formats/otlp_dictionary.h"

#include <string.h>

#define TRACE_ID_BYTES 16

struct attribute_key {
	uint32_t key;
	uint32_t text; /* in `values`, plus one; 0 for a number */
	uint64_t number;
};

struct used_function {
	uint32_t name;
	uint32_t file;
	int32_t first_line;
};

struct used_location {
	uint32_t function;
	int32_t line;
	uint32_t mapping;
	uint32_t type; /* an attribute */
	uint64_t addr;
};

struct used_stack {
	uint32_t leaf;
	uint32_t wait; /* the state, unless that has no frame */
};

/* An entry's index in the request is its index in one of these sets, plus one. */
struct otlp_dictionary {
	const struct profile *profile;
	struct server_limits limits;
	struct otlp_stream stream;
	struct string_pool strings;
	struct string_pool values;
	struct table attributes;
	struct table mappings;
	struct table functions;
	struct table locations;
	struct table stacks;
	struct table links;
	uint32_t *location_of_frame;
	server_frame_list frames;
};

void otlp_append(FILE *out, const ProtobufCMessage *message)
{
	uint8_t *bytes = alloc_resize(NULL, protobuf_c_message_get_packed_size(message) + 1, 1);

	fwrite(bytes, 1, protobuf_c_message_pack(message, bytes), out);
	free(bytes);
}

ProtobufCBinaryData otlp_stream_content(struct otlp_stream *stream)
{
	fflush(stream->file);
	return (ProtobufCBinaryData){ stream->size, (uint8_t *)stream->bytes };
}

void otlp_stream_free(struct otlp_stream *stream)
{
	fclose(stream->file);
	free(stream->bytes);
}

Otlp__Value otlp_make_value(const char *text, uint64_t number)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value.text = (char *)text;
	else
		value.number = (int64_t)number;
	return value;
}

#define write_entry(dictionary, list, item)                                                        \
	otlp_append((dictionary)->stream.file,                                                     \
		    &(Otlp__Dictionary){ PROTOBUF_C_MESSAGE_INIT(&otlp__dictionary__descriptor),   \
					 .n_##list = 1, .list = (__typeof__(item)[]){ item } }     \
			     .base)

struct otlp_dictionary *otlp_dictionary_new(const struct profile *profile,
					    struct server_limits limits)
{
	struct otlp_dictionary *dictionary = alloc_zeroed(1, sizeof(*dictionary));

	*dictionary = (struct otlp_dictionary){
		profile,
		limits,
		.attributes = SET_OF(struct attribute_key),
		.mappings = SET_OF(uint32_t),
		.functions = SET_OF(struct used_function),
		.locations = SET_OF(struct used_location),
		.stacks = SET_OF(struct used_stack),
		.links = SET_OF(uint32_t),
		.location_of_frame = alloc_zeroed(profile->frames.count, sizeof(uint32_t)),
	};
	dictionary->stream.file = alloc_stream(&dictionary->stream.bytes, &dictionary->stream.size);
	string_pool_init(&dictionary->strings);
	string_pool_init(&dictionary->values);
	write_entry(dictionary, mappings, &(Otlp__Mapping)OTLP__MAPPING__INIT);
	write_entry(dictionary, locations, &(Otlp__Location)OTLP__LOCATION__INIT);
	write_entry(dictionary, functions, &(Otlp__Function)OTLP__FUNCTION__INIT);
	write_entry(dictionary, links, &(Otlp__Link)OTLP__LINK__INIT);
	write_entry(dictionary, strings, (char *)"");
	write_entry(dictionary, attributes, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
	write_entry(dictionary, stacks, &(Otlp__Stack)OTLP__STACK__INIT);
	return dictionary;
}

ProtobufCBinaryData otlp_dictionary_content(struct otlp_dictionary *dictionary)
{
	return otlp_stream_content(&dictionary->stream);
}

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
	otlp_stream_free(&dictionary->stream);
	string_pool_free(&dictionary->strings);
	string_pool_free(&dictionary->values);
	table_clear(&dictionary->attributes);
	table_clear(&dictionary->mappings);
	table_clear(&dictionary->functions);
	table_clear(&dictionary->locations);
	table_clear(&dictionary->stacks);
	table_clear(&dictionary->links);
	free(dictionary->location_of_frame);
	free(dictionary->frames.items);
	free(dictionary);
}

/* Returns whether the entry is new, and so has to be written. */
static bool claim_index(struct table *entries, const void *key, uint32_t *out_index)
{
	uint32_t old_cnt = entries->count;

	*out_index = table_intern(entries, key) + 1;
	return entries->count > old_cnt;
}

uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *raw)
{
	char *text = server_fit_name(raw, dictionary->limits.max_name_bytes);
	uint32_t old_cnt = dictionary->strings.entries.count;
	uint32_t index = string_pool_intern(&dictionary->strings, text);

	if (index == old_cnt)
		write_entry(dictionary, strings, text);
	free(text);
	return index;
}

static uint32_t add_own_string(struct otlp_dictionary *dictionary, uint32_t string)
{
	return otlp_add_string(dictionary, profile_string(dictionary->profile, string));
}

uint32_t otlp_add_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
			    uint64_t number)
{
	char *fitted = text ? server_fit_name(text, dictionary->limits.max_name_bytes) : NULL;
	struct attribute_key used = { otlp_add_string(dictionary, key),
				      text ? string_pool_intern(&dictionary->values, fitted) + 1
					   : 0,
				      number };
	Otlp__Value value = otlp_make_value(fitted, number);
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	uint32_t index;

	attribute.key = used.key;
	attribute.value = &value;
	if (claim_index(&dictionary->attributes, &used, &index))
		write_entry(dictionary, attributes, &attribute);
	free(fitted);
	return index;
}

static uint32_t add_mapping(struct otlp_dictionary *dictionary, const struct function *function)
{
	const struct mapping *source = profile_mapping_of(dictionary->profile, function);
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	uint32_t index = 0, build_id = 0;

	if (!source || !claim_index(&dictionary->mappings, &function->key.mapping, &index))
		return index;
	if (source->key.build_id)
		build_id = otlp_add_attribute(
			dictionary, "process.executable.build_id.gnu",
			profile_string(dictionary->profile, source->key.build_id), 0);
	mapping.start_address = source->start_addr;
	mapping.end_address = source->end_addr;
	mapping.file_offset = source->file_off;
	mapping.file = add_own_string(dictionary, source->key.path);
	mapping.n_attributes = build_id != 0;
	mapping.attributes = &build_id;
	write_entry(dictionary, mappings, &mapping);
	return index;
}

static uint32_t add_function(struct otlp_dictionary *dictionary, struct used_function used)
{
	Otlp__Function function = OTLP__FUNCTION__INIT;
	uint32_t index;

	function.name = used.name;
	function.file = used.file;
	function.first_line = used.first_line;
	if (claim_index(&dictionary->functions, &used, &index))
		write_entry(dictionary, functions, &function);
	return index;
}

static uint32_t add_location(struct otlp_dictionary *dictionary, struct used_location used,
			     enum frame_kind kind)
{
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Line line = OTLP__LINE__INIT;
	uint32_t index;

	used.type = otlp_add_attribute(dictionary, "profile.frame.type",
				       kind == FRAME_NATIVE   ? "native"
				       : kind == FRAME_KERNEL ? "kernel"
							      : "cpython",
				       0);
	line.function = used.function;
	line.line = used.line;
	location.mapping = used.mapping;
	location.address = used.addr;
	location.n_lines = location.n_attributes = 1;
	location.lines = (Otlp__Line *[]){ &line };
	location.attributes = &used.type;
	if (claim_index(&dictionary->locations, &used, &index))
		write_entry(dictionary, locations, &location);
	return index;
}

static uint32_t add_frame(struct otlp_dictionary *dictionary, struct server_frame source)
{
	struct used_function used = { 0 };

	if (source.name) {
		used.name = otlp_add_string(dictionary, source.name);
		return add_location(dictionary,
				    (struct used_location){ add_function(dictionary, used) },
				    FRAME_NAMED);
	}
	if (dictionary->location_of_frame[source.frame])
		return dictionary->location_of_frame[source.frame];

	const struct frame_key *frame = &profile_frame(dictionary->profile, source.frame)->key;
	const struct function *function = profile_function(dictionary->profile, frame->function);
	struct used_location location = { .line = frame->line, .addr = function->addr };

	used.name = add_own_string(dictionary, function->key.name);
	used.file = add_own_string(dictionary, function->key.file);
	used.first_line = function->key.first_line;
	location.function = add_function(dictionary, used);
	location.mapping = add_mapping(dictionary, function);
	return dictionary->location_of_frame[source.frame] =
		       add_location(dictionary, location, function->key.kind);
}

uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, uint32_t leaf, enum thread_state state)
{
	struct used_stack used = { leaf, state_names[state].frame ? state : STATE_CPU };
	Otlp__Stack stack = OTLP__STACK__INIT;
	uint32_t index;

	if (!claim_index(&dictionary->stacks, &used, &index))
		return index;
	server_list_frames(dictionary->profile, leaf, state, dictionary->limits.max_depth,
			   &dictionary->frames);
	stack.locations = alloc_zeroed(dictionary->frames.count, sizeof(*stack.locations));
	vec_for_each(frame, &dictionary->frames)
		stack.locations[stack.n_locations++] = add_frame(dictionary, *frame);
	write_entry(dictionary, stacks, &stack);
	free(stack.locations);
	return index;
}

uint32_t otlp_add_link(struct otlp_dictionary *dictionary, uint32_t trace_id)
{
	const char *digits = profile_string(dictionary->profile, trace_id);
	Otlp__Link link = OTLP__LINK__INIT;
	uint8_t bytes[TRACE_ID_BYTES];
	uint32_t index = 0;

	if (strspn(digits, "0123456789abcdef") != 2 * sizeof(bytes) ||
	    !claim_index(&dictionary->links, &trace_id, &index))
		return index;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = strtoul((char[]){ digits[2 * i], digits[2 * i + 1], '\0' }, NULL, 16);
	link.trace_id = (ProtobufCBinaryData){ sizeof(bytes), bytes };
	write_entry(dictionary, links, &link);
	return index;
}
