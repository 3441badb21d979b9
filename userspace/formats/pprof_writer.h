/* What pprof.c and pprof_for_servers.c share. */
#pragma once

#include "formats/server_profile.h"
#include "pprof.pb-c.h"

#include <stdio.h>

/* The order is fixed, since pprof merges only files whose types are the same. */
enum pprof_value {
	VALUE_CPU_NS,
	VALUE_WALL_NS,
	VALUE_CALLS,
	VALUE_RESUMES,
	VALUE_CNT,
	/* With --memory, in their place. They are in the order of enum memory_measure. */
	VALUE_FIRST_BYTES,
};

struct pprof_writer {
	const struct profile *profile;
	struct server_limits limits;
	struct gzip *gzip;
	size_t written_bytes;
	size_t string_bytes;
	uint64_t start_unix_ns;
	bool names_have_files;
	bool is_on_task_clock; /* which then takes the place of the wall clock */
	enum pprof_value first_value;
	size_t value_cnt;
	/* Only what is written: the profile's own also have what the filters took out. */
	struct string_pool strings;
	struct table mappings;
	struct table functions;
	struct table locations; /* frames, of those functions */
	uint32_t *location_id_of_frame;
	/* Of the next sample. */
	server_frame_list frames;
	VEC(uint64_t) stack;
	VEC(Pprof__Label) labels;
};

/* The caller sets the values, and then writes the header. */
struct pprof_writer pprof_writer_start(FILE *out, const struct profile *profile);
void pprof_writer_add_header(struct pprof_writer *writer, enum pprof_value default_value);
void pprof_writer_add_comment(struct pprof_writer *writer, const char *text);
uint32_t pprof_writer_intern(struct pprof_writer *writer, const char *raw);
/* For the next sample. */
void pprof_writer_add_label(struct pprof_writer *writer, const char *key, const char *text,
			    uint64_t number);
void pprof_writer_add_sample(struct pprof_writer *writer, uint32_t leaf, enum thread_state state,
			     const uint64_t *values);
/* Whether it would fit even with a deepest stack, all of whose names are new and longest. */
bool pprof_writer_has_room(const struct pprof_writer *writer, size_t reserved_bytes);
void pprof_writer_finish(struct pprof_writer *writer);
