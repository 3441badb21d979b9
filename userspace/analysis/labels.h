/* A process's labels, with those that it has by itself, and the choice of processes by them. */
#pragma once

#include "profile/profile.h"
#include "util/failure.h"

#define LABEL_PID "pid"
#define LABEL_COMMAND "command"
#define LABEL_PYTHON "python"

/* As Docker and its kin print an id. */
#define SHORT_CONTAINER_CHARS 12

/* An empty value asks for the processes that lack the label. */
struct label_condition {
	char *name;
	const char *value;
};

typedef VEC(struct label_condition) label_conditions;

/* For the caller to free. It is empty if the process has none. */
char *labels_value(const struct profile *profile, uint32_t process, const char *name);
/* Cuts a container's id down to its usual length, in place. */
void labels_shorten(const char *name, char *value);
/* Fails, and says what there is, if no process has this label. */
bool labels_check_name(const struct profile *profile, const char *name, struct failure *failure);
/* Keeps the processes that meet one condition for each name. Fails if a condition meets none. */
bool labels_filter(struct profile *profile, const label_conditions *conditions,
		   struct failure *failure);
