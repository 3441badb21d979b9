/* Prometheus's text format. Names get the prefix pitviper_, and those ending _total count up. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define METRIC_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Comes before a metric's values, which must follow each other. */
void metric_describe(FILE *out, const char *name, const char *help);
void metric_describe_histogram(FILE *out, const char *name, const char *help);
/* The labels are names and values in turn, from METRIC_LABELS(); or NULL. */
void metric_count(FILE *out, const char *name, const char *const *labels, uint64_t count);
void metric_seconds(FILE *out, const char *name, const char *const *labels, uint64_t time_ns);
void metric_long_seconds(FILE *out, const char *name, const char *const *labels, uint64_t whole_s,
			 uint64_t rest_ns);
/* All of a metric that has no labels. */
void metric_single(FILE *out, const char *name, uint64_t count, const char *help);

/* What a name from a target is known by in a label: printable and short. The caller frees it. */
char *metric_label_value(const char *text);
