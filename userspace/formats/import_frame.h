/* One frame of a collapsed stack, in the spelling of any of the profilers that write them. */
#pragma once

#include "profile/profile.h"

enum frame_role {
	ROLE_CODE,
	ROLE_GC,
	ROLE_WAIT, /* one of pitviper's own, which is a state and no frame */
	ROLE_SELECTOR,
	ROLE_PIPE_READER, /* waits in a selector, but is no event loop */
	ROLE_NATIVE,	  /* or any other that is not Python code */
	ROLE_INVALID,	  /* stands for frames that the profiler could not read */
};

struct imported_frame {
	uint32_t frame; /* in the profile, unless it is a wait */
	enum frame_role role;
	enum thread_state wait;
	bool is_py_spys;
};

struct imported_frame import_frame(struct profile *profile, const char *bytes, size_t size);
/* For a format that keeps a frame's parts apart. With no file, the name may hold them all. */
struct imported_frame import_frame_of_parts(struct profile *profile, const char *name,
					    const char *file, int32_t line);
/* Interns a name from a file: as valid UTF-8, and cut where a recording's would be. */
uint32_t import_name(struct profile *profile, const char *bytes, size_t size);
