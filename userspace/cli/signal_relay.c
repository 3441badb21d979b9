/*
 * A launched command stays in pitviper's process group, so the terminal, job control and pipelines
 * treat it as they would alone. A signal to pitviper's pid must then be passed on, and a signal to
 * the group or the cgroup must not. Nothing in a siginfo tells the two apart, so BPF watches which
 * signals the command is sent (bpf/signals/watch.bpf.c). The senders work like this:
 *
 *   kill PID, KillMode=mixed      pitviper
 *   kill -- -PGID, a terminal     the command, then pitviper
 *   timeout                       pitviper, then the group
 *   KillMode=control-group        pitviper, then each other process
 *   sudo with a pty               the group, in which it has put pitviper
 *   sudo without one              pitviper, also when the signal came to a group that has all three
 *
 * So pitviper's copy is held for a moment, and dropped if the command gets a copy of its own. A
 * thread does this, since the main thread may hang on a disk while it saves.
 *
 * Two other designs fail. A process group of the command's own would take the terminal from the
 * rest of a pipeline, and systemd ignores groups. An idle process in the group, as a witness, is
 * misled by pkill and by a command that leaves the group.
 */
#include "cli/signal_relay.h"

#include "cli/signals.h"
#include "kernel/signal_watch.h"
#include "target/proc.h"
#include "util/duration.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How far apart the copies of one signal can be. */
#define HOLD_NS (100 * NS_PER_MS)
/* On a busy machine a sender can lose its CPU between two copies, so a runnable one is awaited. */
#define RUNNABLE_SENDER_HOLD_NS (500 * NS_PER_MS)
#define SENDER_POLL_NS (5 * NS_PER_MS)

struct signal_relay {
	struct signal_relay_options options;
	struct signal_watch *watch;
	pthread_t thread;
	int stop_fd;
	VEC(struct signal_record) held; /* oldest first */
	/* By signal, the time of the command's last copy that was paired with a later one here. */
	uint64_t paired_ns[SIGNAL_NUMBER_MAX + 1];
};

/* What a CPU limit says of pitviper, or the command tells its parent, is not for the command. */
static bool is_for_command(const struct signal_relay *relay, struct signal_sending sending)
{
	return sending.sender_pid != relay->options.command_pid &&
	       !(sending.number == SIGXCPU && sending.sender_pid == SENDER_IS_KERNEL);
}

/* A command outside the group gets neither of timeout's copies, and must get only one from here. */
static bool repeats_held_signal(const struct signal_relay *relay, struct signal_sending sending)
{
	if (getpgid(relay->options.command_pid) == getpgrp())
		return false;
	vec_for_each(held, &relay->held) {
		if (held->to_pitviper.number == sending.number &&
		    sending.time_ns < held->to_pitviper.time_ns + RUNNABLE_SENDER_HOLD_NS)
			return true;
	}
	return false;
}

/* The parent, such as sudo, may be relaying a signal that anyone sent to the whole group. */
static bool may_be_one_signal(struct signal_sending own, struct signal_sending commands)
{
	return own.sender_pid == commands.sender_pid || own.sender_pid == getppid();
}

static bool command_got_it_before(struct signal_relay *relay, const struct signal_record *record)
{
	struct signal_sending own = record->to_pitviper, commands = record->previous_to_command;

	if (!commands.time_ns || own.time_ns > commands.time_ns + HOLD_NS ||
	    !may_be_one_signal(own, commands))
		return false;
	if (own.sender_pid != commands.sender_pid)
		return true;

	/* A signal to the group has one copy for pitviper. A further one is a second signal. */
	bool is_first = relay->paired_ns[own.number] != commands.time_ns;

	relay->paired_ns[own.number] = commands.time_ns;
	return is_first;
}

static bool command_got_it_since(const struct signal_relay *relay, struct signal_sending own)
{
	struct signal_sending commands =
		signal_watch_latest_to_command(relay->watch, (int)own.number);

	return commands.time_ns >= own.time_ns && may_be_one_signal(own, commands);
}

static void hold(void *context, const struct signal_record *record)
{
	struct signal_relay *relay = context;

	if (is_for_command(relay, record->to_pitviper) && !command_got_it_before(relay, record) &&
	    !repeats_held_signal(relay, record->to_pitviper))
		vec_push(&relay->held, *record);
}

static bool is_runnable(pid_t pid)
{
	struct proc_status status;

	return pid > 0 && proc_read_status(pid, &status) &&
	       (status.state == 'R' || status.state == 'D');
}

/* Returns 0 when the sender has had its time to reach the command. */
static uint64_t remaining_hold_ns(struct signal_sending sending)
{
	uint64_t age_ns = excess_u64(monotonic_ns(), sending.time_ns);

	if (age_ns < HOLD_NS)
		return HOLD_NS - age_ns;
	return age_ns < RUNNABLE_SENDER_HOLD_NS && is_runnable(sending.sender_pid) ? SENDER_POLL_NS
										   : 0;
}

static void pass_on(const struct signal_relay *relay, int number)
{
	/* A terminal would have sent these to the command's children too. */
	bool is_for_group = relay->options.command_is_detached &&
			    (number == SIGINT || number == SIGQUIT || number == SIGHUP);

	kill(is_for_group ? -relay->options.command_pid : relay->options.command_pid, number);
}

/* Returns the time until the next one is due, in milliseconds for poll(). */
static int release_due_signals(struct signal_relay *relay)
{
	while (relay->held.count) {
		struct signal_sending oldest = relay->held.items[0].to_pitviper;
		uint64_t remaining_ns = remaining_hold_ns(oldest);

		if (remaining_ns)
			return (int)(remaining_ns / NS_PER_MS) + 1;
		/* A repeat that was sent just now must still find this one held. */
		signal_watch_read(relay->watch);
		if (!command_got_it_since(relay, oldest))
			pass_on(relay, (int)oldest.number);
		memmove(relay->held.items, relay->held.items + 1,
			--relay->held.count * sizeof(*relay->held.items));
	}
	return -1;
}

static void *run(void *argument)
{
	struct signal_relay *relay = argument;
	struct pollfd fds[] = { { relay->stop_fd, POLLIN },
				{ signal_watch_fd(relay->watch), POLLIN } };

	while (!fds[0].revents) {
		signal_watch_read(relay->watch);
		poll(fds, ARRAY_LEN(fds), release_due_signals(relay));
	}
	return NULL;
}

static sigset_t choose_signals(const struct signal_relay_options *options)
{
	sigset_t signals = signals_that_end_a_process();

	/* Some servers take it as an order. A detached command has no window to resize. */
	if (!options->command_is_detached)
		sigaddset(&signals, SIGWINCH);
	if (options->kept_signal)
		sigdelset(&signals, options->kept_signal);
	return signals;
}

/* Those from before the watch. The command still blocks them, so a copy of its own merges. */
static void pass_on_pending(const struct signal_relay *relay, const sigset_t *signals)
{
	sigset_t pending;

	sigpending(&pending);
	for (int number = 1; number <= SIGNAL_NUMBER_MAX; number++) {
		if (sigismember(&pending, number) == 1 && sigismember(signals, number) == 1)
			kill(relay->options.command_pid, number);
	}
}

static void free_relay(struct signal_relay *relay)
{
	signal_watch_free(relay->watch);
	if (relay->stop_fd >= 0)
		close(relay->stop_fd);
	free(relay->held.items);
	free(relay);
}

static bool start_thread(struct signal_relay *relay, struct failure *failure)
{
	sigset_t all, previous;

	/* It must not take a signal that the main thread blocks only later, as top does SIGTSTP. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	relay->stop_fd = eventfd(0, EFD_CLOEXEC);

	int error = relay->stop_fd < 0 ? errno : pthread_create(&relay->thread, NULL, run, relay);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return !error || fail(failure,
			      "can't start the thread that passes signals on to the command: %s. "
			      "Check the limit on processes.",
			      strerror(error));
}

struct signal_relay *signal_relay_start(const struct signal_relay_options *options,
					struct failure *failure)
{
	struct signal_relay *relay = alloc_zeroed(1, sizeof(*relay));
	sigset_t signals = choose_signals(options);

	*relay = (struct signal_relay){ .options = *options, .stop_fd = -1 };
	relay->watch = signal_watch_new(options->command_pid, &signals, hold, relay, failure);
	if (!relay->watch || !start_thread(relay, failure)) {
		free_relay(relay);
		return NULL;
	}
	pass_on_pending(relay, &signals);
	return relay;
}

void signal_relay_stop(struct signal_relay *relay)
{
	if (!relay)
		return;
	eventfd_write(relay->stop_fd, 1);
	pthread_join(relay->thread, NULL);
	free_relay(relay);
}
