/* The tables that all the profiles of one OTLP request share. Each function returns an index. */
#pragma once

#include "formats/server_profile.h"
#include "otlp.pb-c.h"

#include <stdio.h>

/* Messages that follow each other are read as one, with their lists joined. So a long list is
 * written an item at a time. */
struct otlp_stream {
	FILE *file;
	char *bytes;
	size_t size;
};

void otlp_append(FILE *out, const ProtobufCMessage *message);
/* What it has so far. The bytes move with the next write. */
ProtobufCBinaryData otlp_stream_content(struct otlp_stream *stream);
void otlp_stream_free(struct otlp_stream *stream);
/* A text, or with NULL the number. */
Otlp__Value otlp_make_value(const char *text, uint64_t number);

struct otlp_dictionary;

struct otlp_dictionary *otlp_dictionary_new(const struct profile *profile,
					    struct server_limits limits);
ProtobufCBinaryData otlp_dictionary_content(struct otlp_dictionary *dictionary);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);

uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *raw);
/* Its value is the text, or with NULL the number. */
uint32_t otlp_add_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
			    uint64_t number);
uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, uint32_t leaf, enum thread_state state);
/* Takes one of the profile's strings. Returns 0 unless that is 32 hexadecimal digits. */
uint32_t otlp_add_link(struct otlp_dictionary *dictionary, uint32_t trace_id);
