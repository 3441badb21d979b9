/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_ABOVE_LIMIT = 3,
};

int command_record(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_top(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_agent_network(int argc, char **argv);
int command_agent_on_incident(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_report(int argc, char **argv);
int command_export(int argc, char **argv);
int command_diff(int argc, char **argv);
