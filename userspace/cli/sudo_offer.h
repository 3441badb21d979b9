/* On a terminal, offers to run pitviper again through sudo if it lacks the privileges it needs. */
#pragma once

#include "target/proc.h"
#include "target/scope.h"

struct privilege_needs {
	bool samples;
	bool traces;
	bool launches;
	const struct pid_list *pids;	   /* to be read; may be NULL */
	const struct scope_request *scope; /* may be NULL */
};

/* Call it before the options are read, which reorders argv. */
void sudo_offer_remember_arguments(int argc, char **argv);
/* These return if no offer is due, or if the user declines. The command then fails by itself. */
void sudo_offer_if_needed(struct privilege_needs needs);
void sudo_offer(const char *purpose, bool launches);
