#include "cli/commands.h"

#include "agent/channel.h"
#include "agent/notifier.h"
#include "cli/messages.h"
#include "cli/sudo_offer.h"
#include "profile/profile.h"
#include "target/inheritance.h"
#include "util/alloc.h"
#include "util/descriptors.h"

#include <stdio.h>
#include <string.h>

/* For what a command opens before any later check: its output, the agent's sockets, one target. */
#define STARTUP_DESCRIPTOR_CNT 8

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *purpose;
} commands[] = {
	{ "record", command_record, "record a command or a running process into a capture" },
	{ "trace", command_trace, "count and time every call, into a capture" },
	{ "top", command_top, "show processes, threads and hot functions live" },
	{ "agent", command_agent, "record for months, and catch incidents" },
	{ "capture", command_capture, "save the last minute from a running agent" },
	{ "report", command_report, "show where a capture's time went" },
	{ "export", command_export, "write a capture in another tool's format" },
	{ "diff", command_diff, "show what grew and shrank between two captures" },
	{ "dump", command_dump, "show every thread's state and stack now" },
	{ "heap", command_heap, "count live objects by type, and find what holds them" },
	{ "doctor", command_doctor, "try what this kernel and an interpreter allow" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: pitviper COMMAND [OPTIONS]\n"
	      "       pitviper --help | --version\n\n"
	      "Shows where a Python program's time and memory go, without restarting or pausing "
	      "it.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].purpose);
	fputs("\nExamples:\n"
	      "  sudo pitviper record -o app.pvp -- python app.py\n"
	      "  sudo pitviper record -o app.pvp -p 1234 -d 30s\n"
	      "  pitviper report app.pvp\n"
	      "  pitviper export app.pvp -f html -o app.html\n"
	      "  sudo pitviper top -p 1234\n"
	      "  sudo pitviper doctor    # if something doesn't work\n"
	      "\n'pitviper COMMAND --help' lists a command's options.\n",
	      out);
}

static int run(const struct command *command, int argc, char **argv)
{
	struct failure failure;
	sigset_t too_large;

	inheritance_remember_own();
	/* A limit on file size must fail a write, and not end the program. */
	sigemptyset(&too_large);
	sigaddset(&too_large, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &too_large, NULL);
	sudo_offer_remember_arguments(argc, argv);
	descriptors_raise_limit();
	if (!descriptors_check_room(STARTUP_DESCRIPTOR_CNT, &failure))
		return say_failure(&failure);
	return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	struct failure failure;

	if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	if (argc == 3 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return finish_stdout(STATUS_DONE);
	}
	if (!strcmp(argv[1], NETWORK_COMMAND))
		return command_agent_network(argc - 1, argv + 1);
	if (!strcmp(argv[1], NOTIFIER_COMMAND))
		return command_agent_on_incident(argc - 1, argv + 1);
	if (!strcmp(argv[1], "--version")) {
		puts("pitviper " PITVIPER_VERSION);
		return finish_stdout(STATUS_DONE);
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return run(&commands[i], argc, argv);
	}
	failure_set(&failure, "there is no command '%s'.", argv[1]);
	return say_wrong_usage("", &failure);
}
