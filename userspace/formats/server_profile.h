/* The profiles that a server gets, in whatever format: few labels, and a bounded size. */
#pragma once

#include "profile/profile.h"

#define SERVER_OTHER_ENDPOINTS UINT32_MAX

struct server_stack {
	struct server_stack_key {
		uint32_t node;
		uint32_t state;
		uint32_t endpoint; /* a string, or SERVER_OTHER_ENDPOINTS */
	} key;
	uint64_t amount; /* of nanoseconds or bytes */
};

enum server_measure {
	SERVER_CPU,
	SERVER_WALL,
	SERVER_LIVE_BYTES,
	SERVER_ALLOCATED_BYTES,
	SERVER_MEASURE_CNT,
};

struct server_label {
	const char *name;
	const char *value;
};

/* One measure of the processes that have the same labels. */
struct server_part {
	enum server_measure measure;
	uint64_t start_unix_ns;
	const struct server_label *labels;
	size_t label_cnt;
	const struct server_stack *stacks;
	size_t stack_cnt;
};

struct server_limits {
	size_t max_bytes; /* before compression; it must have room for the deepest stack */
	size_t max_sample_cnt;
	size_t max_depth;      /* a deeper stack keeps its leaf end, under <truncated> */
	size_t max_name_bytes; /* a longer name or path keeps its end */
};

#define SERVER_NO_LIMITS ((struct server_limits){ SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX })
/* Pyroscope's defaults. Its burst is 2 MiB before compression, and labels count towards it. */
#define SERVER_LIMITS ((struct server_limits){ 1900000, 16000, 1000, 450 })

static inline const char *server_endpoint_name(const struct profile *profile, uint32_t endpoint)
{
	return endpoint == SERVER_OTHER_ENDPOINTS ? "<other>" : profile_string(profile, endpoint);
}

/* A frame of the profile's or, if it has a name, one that stands for a wait or a gap. */
struct server_frame {
	uint32_t frame;
	const char *name;
};

typedef VEC(struct server_frame) server_frame_list;

/* Replaces the list with a stack's frames, leaf first. The root node stands for <truncated>. */
void server_list_frames(const struct profile *profile, uint32_t leaf, enum thread_state state,
			size_t max_depth, server_frame_list *out);
/* Makes it printable, since pprof prints names as they are, and fits it. The caller frees it. */
char *server_fit_name(const char *raw, size_t max_bytes);
