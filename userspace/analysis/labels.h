/* A process's labels, with those that it has by itself, and the choice of processes by them. */
#pragma once

#include "profile/profile.h"
#include "util/failure.h"

#define LABEL_PID "pid"
#define LABEL_COMMAND "command"
#define LABEL_PYTHON "python"
#define LABEL_ENDPOINT "endpoint"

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
/* Whether this label is the samples', and not one that --label gave a process. */
bool labels_is_endpoint(const struct profile *profile, const char *name);
/* Fails, and says what there is, if no process has this label. */
bool labels_check_name(const struct profile *profile, const char *name, struct failure *failure);
/* Whether it meets one condition for each name. Those on the samples' endpoints don't count. */
bool labels_are_met(const struct profile *profile, uint32_t process,
		    const label_conditions *conditions);
/* Whether a sample's endpoint is one that the conditions name, if they name any. */
bool labels_allow_endpoint(const struct profile *profile, uint32_t endpoint,
			   const label_conditions *conditions);
/* Keeps the processes that meet one condition for each name. Fails if a condition meets none. */
bool labels_filter(struct profile *profile, const label_conditions *conditions,
		   struct failure *failure);
bool labels_choose_endpoints(const struct profile *profile, const label_conditions *conditions);
/* After scaling. Keeps the time of the endpoints that the conditions name, if they name any. */
bool labels_filter_endpoints(struct profile *profile, const label_conditions *conditions,
			     struct failure *failure);
