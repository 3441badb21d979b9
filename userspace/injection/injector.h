/* Gets the hook into processes, for a trace or to mark their requests and allocations. */
#pragma once

#include "cpython/remote_script.h"
#include "injection/hook_safety.h"
#include "processes/process_table.h"
#include "target/hook_folder.h"

struct injector;

/* A request to one image of a running process to load the hook. It starts as zeros. */
struct injection {
	enum script_route route; /* ROUTE_NONE until it is sent */
	const struct hook_folder *folder;
	uint64_t due_ns;
	bool is_open;
	bool uses_signal;
	bool has_judged_call; /* in which the main thread sleeps */
	bool is_frozen;	      /* see py_program_is_frozen() */
};

enum injection_state {
	INJECTION_GOES_ON,
	INJECTION_AWAITS_SIGNAL, /* from BPF: see probe_watch_call_exits() */
	INJECTION_REFUSED,
};

/* The options are those of enum hook_option. */
struct injector *injector_new(struct process_table *table, uint64_t session_id,
			      unsigned hook_options, struct failure *failure);
/* Withdraw every injection first. */
void injector_free(struct injector *injector);
struct hook_safety *injector_safety(const struct injector *injector);
/* Completes a new folder of the hook's, and listens to the library in it. */
bool injector_attach_folder(struct injector *injector, const struct hook_folder *folder,
			    struct failure *failure);

/*
 * Call it at each look until the hook is in. A newcomer has started since the recording did, and
 * gets some time to load the hook by itself. A refusal sets the failure, and is final.
 */
enum injection_state injection_pursue(struct injector *injector, struct followed_process *process,
				      struct injection *injection, bool is_newcomer,
				      struct failure *failure);
/* Once the hook is in, or no longer wanted. */
void injection_withdraw(const struct injector *injector, struct followed_process *process,
			struct injection *injection);
