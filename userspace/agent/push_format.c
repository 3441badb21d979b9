#include "agent/push_format.h"

const struct push_protocol push_formats[PUSH_FORMAT_CNT] = {
	[PUSH_PYROSCOPE] = { "pyroscope",
			     "push",
			     "/push.v1.PusherService/Push",
			     { "Content-Type: application/proto", "Connect-Protocol-Version: 1" },
			     "Check that --push has the server's base URL. For an OpenTelemetry "
			     "collector, add --push-format otlp" },
	[PUSH_OTLP] = { "otlp",
			"otlp",
			"/v1development/profiles",
			{ "Content-Type: application/x-protobuf", "Content-Encoding: gzip" },
			"Check that --push has the server's base URL, and that a collector has a "
			"pipeline for profiles" },
};
