/* The protocols that profiles are pushed in. */
#pragma once

enum push_format {
	PUSH_PYROSCOPE,
	PUSH_OTLP,
	PUSH_FORMAT_CNT,
};

struct push_protocol {
	const char *name; /* for --push-format */
	const char *file_suffix;
	const char *api_path;
	const char *headers[2];
	const char *advice_for_no_route;
};

extern const struct push_protocol push_formats[PUSH_FORMAT_CNT];
