#include "agent/metrics.h"

#include "portable.h"
#include "util/text.h"

#include <inttypes.h>

#define LABEL_VALUE_MAX_BYTES 300

static void describe(FILE *out, const char *name, const char *help, const char *type)
{
	fprintf(out, "# HELP pitviper_%s %s\n# TYPE pitviper_%s %s\n", name, help, name, type);
}

void metric_describe(FILE *out, const char *name, const char *help)
{
	describe(out, name, help, text_ends_with(name, "_total") ? "counter" : "gauge");
}

void metric_describe_histogram(FILE *out, const char *name, const char *help)
{
	describe(out, name, help, "histogram");
}

static void write_series(FILE *out, const char *name, const char *const *labels)
{
	fprintf(out, "pitviper_%s", name);
	for (const char *const *label = labels; label && *label; label += 2) {
		fprintf(out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
		for (const char *at = label[1]; *at; at++) {
			if (*at == '\\' || *at == '"' || *at == '\n')
				fputc('\\', out);
			fputc(*at == '\n' ? 'n' : *at, out);
		}
		fputc('"', out);
	}
	fputs(labels ? "} " : " ", out);
}

void metric_count(FILE *out, const char *name, const char *const *labels, uint64_t count)
{
	write_series(out, name, labels);
	fprintf(out, "%" PRIu64 "\n", count);
}

void metric_long_seconds(FILE *out, const char *name, const char *const *labels, uint64_t whole_s,
			 uint64_t rest_ns)
{
	write_series(out, name, labels);
	fprintf(out, "%" PRIu64 ".%09" PRIu64 "\n", whole_s, rest_ns);
}

void metric_seconds(FILE *out, const char *name, const char *const *labels, uint64_t time_ns)
{
	metric_long_seconds(out, name, labels, time_ns / NS_PER_S, time_ns % NS_PER_S);
}

void metric_single(FILE *out, const char *name, uint64_t count, const char *help)
{
	metric_describe(out, name, help);
	metric_count(out, name, NULL, count);
}

char *metric_label_value(const char *text)
{
	char *value = text_printable(text);
	size_t size = strnlen(value, LABEL_VALUE_MAX_BYTES);

	/* Not inside a character, or Prometheus would refuse the whole page. */
	while (size && (value[size] & 0xc0) == 0x80)
		size--;
	value[size] = '\0';
	return value;
}
