/* Changes one field of a capture's message, so that the rest stays valid. */
#include "commands.h"

#include "capture.pb-c.h"
#include "profile/profile.h"

struct place {
	void *value;
	const ProtobufCFieldDescriptor *field;
	size_t *count; /* of the column that the value is in, or NULL */
};

typedef VEC(struct place) places;

static bool is_64_bits(ProtobufCType type)
{
	return type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_SINT64;
}

static size_t value_size(ProtobufCType type)
{
	if (type == PROTOBUF_C_TYPE_BYTES)
		return sizeof(ProtobufCBinaryData);
	return is_64_bits(type) || type == PROTOBUF_C_TYPE_MESSAGE ? 8 : 4;
}

/* Lists one value of each field, so that long columns don't take all the changes. */
static void list_places(Pvp__Capture *capture, places *out, unsigned int *seed)
{
	VEC(char *) messages = { 0 };

	vec_push(&messages, (char *)capture);
	while (messages.count) {
		char *message = messages.items[--messages.count];
		const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;

		for (unsigned int i = 0; i < type->n_fields; i++) {
			struct place place = { message + type->fields[i].offset, &type->fields[i] };

			if (place.field->label == PROTOBUF_C_LABEL_REPEATED) {
				place.count = (size_t *)(message + place.field->quantifier_offset);
				if (!*place.count)
					continue;
				place.value =
					*(char **)place.value +
					rand_r(seed) % *place.count * value_size(place.field->type);
			}
			if (place.field->type != PROTOBUF_C_TYPE_MESSAGE)
				vec_push(out, place);
			else if (*(char **)place.value)
				vec_push(&messages, *(char **)place.value);
		}
	}
	free(messages.items);
}

static uint64_t change_number(uint64_t number, bool is_wide, unsigned int *seed)
{
	static const uint64_t edges[] = { PROFILE_MAX_SUM / 4, PROFILE_MAX_SUM / 2, PROFILE_MAX_SUM,
					  INT64_MAX,	       UINT64_MAX,	    INT32_MAX };

	switch (rand_r(seed) % 6) {
	case 0:
		return 0;
	case 1:
		return number + rand_r(seed) % 5 - 2;
	case 2:
		return edges[rand_r(seed) % ARRAY_LEN(edges)] - (is_wide ? rand_r(seed) / 2 : 0);
	case 3:
		return is_wide ? 1ULL << rand_r(seed) % 62 : rand_r(seed) % (number + 1);
	default:
		return rand_r(seed) % 10;
	}
}

static void change_text(ProtobufCBinaryData *text, unsigned int *seed)
{
	/* Names that mean something to the analysis, and text that an output must escape. */
	static const char *const texts[] = {
		"",
		"calls",
		"weight",
		"account",
		"by_task",
		"cpu",
		"segment",
		"incident",
		"service",
		"<task>:",
		"<task>:a:0",
		"<region ",
		"asyncio/tasks.py",
		"\x1b[2J\n\"\\;</script>\xe2\x80\xae\xe2\x80\xac\xff",
		"größe/漢字.py",
		FRAME_NAME_GC,
		FRAME_NAME_UNKNOWN,
		FRAME_NAME_TRUNCATED,
		FRAME_NAME_UNTRACED,
		FRAME_NAME_EXECUTOR,
		FRAME_NAME_GIL_RELEASED,
		FRAME_NAME_OVERHEAD,
	};
	const char *chosen = texts[rand_r(seed) % ARRAY_LEN(texts)];
	size_t size = strlen(chosen), repeat_cnt = rand_r(seed) % 8 ? 1 : 40;

	text->len = size * repeat_cnt;
	text->data = alloc_resize(text->data, text->len, 1);
	for (size_t i = 0; i < text->len; i++)
		text->data[i] = chosen[i % size];
}

static void change(struct place place, unsigned int *seed)
{
	if (place.field->type == PROTOBUF_C_TYPE_BYTES)
		change_text(place.value, seed);
	else if (place.count && rand_r(seed) % 32 == 0)
		*place.count = 0;
	else if (is_64_bits(place.field->type))
		*(uint64_t *)place.value = change_number(*(uint64_t *)place.value, true, seed);
	else
		*(uint32_t *)place.value = change_number(*(uint32_t *)place.value, false, seed);
}

size_t mutate_capture(uint8_t *data, size_t size, size_t max_sz, unsigned int *seed)
{
	Pvp__Capture *capture =
		size > CHOICE_BYTES
			? pvp__capture__unpack(NULL, size - CHOICE_BYTES, data + CHOICE_BYTES)
			: NULL;
	places all = { 0 };

	if (!capture)
		return 0;
	if (rand_r(seed) % 2)
		data[rand_r(seed) % CHOICE_BYTES] = rand_r(seed);
	list_places(capture, &all, seed);
	if (all.count)
		change(all.items[rand_r(seed) % all.count], seed);
	size = CHOICE_BYTES + pvp__capture__get_packed_size(capture);
	if (size <= max_sz)
		pvp__capture__pack(capture, data + CHOICE_BYTES);
	pvp__capture__free_unpacked(capture, NULL);
	free(all.items);
	return size <= max_sz ? size : 0;
}
