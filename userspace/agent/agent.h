/* Turns a recorder's windows into captures, pushes and metrics, for as long as it runs. */
#pragma once

#include "agent/capture_dir.h"
#include "agent/push_format.h"
#include "recorder/recorder.h"

struct agent;

struct agent_label {
	char *name;
	char *value;
};

/* Texts are NULL when they are not given. */
struct agent_options {
	uint64_t interval_ns;
	struct capture_dir_options dir;
	VEC(struct agent_label) labels;
	const char *push_url;
	enum push_format push_format;
	const char *push_auth_path;
	const char *tenant;
	const char *listen_address;
	const char *token_path;
	bool needs_no_auth;
	const struct flight_options *flight; /* the recorder's */
	const char *on_incident;
	const char *socket_path; /* of the control socket, in place of the default */
	bool needs_no_socket;
};

/* Other than the control socket. */
static inline bool agent_has_output(const struct agent_options *options)
{
	return options->dir.path || options->push_url || options->listen_address;
}

/* Sets up the outputs, so that a bad one fails before any command is launched. */
struct agent *agent_new(const struct agent_options *options, struct failure *failure);
/* Call it with the signals blocked. */
bool agent_begin(struct agent *agent, struct recorder *recorder, int signal_fd,
		 struct failure *failure);

/* The caller records until this time, or until this descriptor, which covers signal_fd, wakes. */
uint64_t agent_due_ns(const struct agent *agent);
int agent_fd(const struct agent *agent);
void agent_work(struct agent *agent);
/* For SIGUSR1: saves the history to the folder, or logs why not. */
void agent_capture_history(struct agent *agent);

/* Ends the recording, if it has begun, and frees the agent. Returns whether the end was saved. */
bool agent_end(struct agent *agent);
