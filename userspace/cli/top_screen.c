/* top on a screen: wires the recorder, the keys and the display together. */
#include "cli/top_run.h"

#include "cli/messages.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "profile/capture.h"
#include "top/history.h"
#include "top/layout.h"
#include "top/terminal.h"
#include "util/duration.h"

#include <poll.h>
#include <unistd.h>

/* However long the interval, there is something to see by then. */
#define FIRST_UPDATE_NS (300 * NS_PER_MS)
/* To notice fg, which sends a running job no signal, and a command's new output. */
#define REDRAW_MAX_MS 1000
/* An update is followed by a rest of about this many times its cost. */
#define UPDATE_REST_FACTOR 10

struct live_view {
	struct session *session;
	const struct command_log *log;
	struct terminal *terminal;
	struct history history;
	struct controls controls;
	struct tables *tables;
	bool has_ended;
	bool has_hung_up;
	char *message;
	VEC(char *) saved_messages; /* to repeat when the screen is gone */
};

static void set_message(struct live_view *view, char *message)
{
	free(view->message);
	view->message = message;
}

static void requery(struct live_view *view)
{
	struct history *history = &view->history;

	tables_free(view->tables);
	if (!view->controls.is_paused)
		history_advance(history);
	view->tables = tables_new(view->controls.shows_totals ? history->total : history->recent,
				  &view->controls.query);
}

static void draw(struct live_view *view)
{
	struct page page = { .width = terminal_width(view->terminal) };
	char *output = view->controls.focus == PANE_OUTPUT ? command_log_read_end(view->log) : NULL;
	struct scene scene = { .tables = view->tables,
			       .lost_cnt = count_losses(view->history.total),
			       .total = view->controls.focus == PANE_NOTES ? view->history.total
									   : NULL,
			       .has_ended = view->has_ended,
			       .command_status = view->session->command_status,
			       .message = view->message,
			       .output = output };

	layout_screen(&page, terminal_height(view->terminal), &scene, &view->controls);
	terminal_show(view->terminal, &page);
	page_clear(&page);
	free(output);
}

static bool write_capture(const struct profile *profile, const char *path, struct failure *failure)
{
	struct output output;
	size_t size;
	uint8_t *bytes = capture_encode(profile, &size, failure);
	bool is_open = bytes && output_open_new(&output, path, failure);

	if (is_open)
		fwrite(bytes, 1, size, output.file);
	free(bytes);
	return is_open && output_commit(&output, failure);
}

static void remember_saving(struct live_view *view, const struct profile *profile, const char *path)
{
	vec_push(&view->saved_messages,
		 alloc_format("saved %s of recording. Read it with: pitviper report %s",
			      duration_format(profile->duration_ns).text, path));
}

/* given_path may be NULL. */
static void save(struct live_view *view, const char *given_path)
{
	char *path = given_path ? alloc_string(given_path) : destination_default_name();
	struct failure failure;

	if (!view->has_ended)
		history_add(&view->history, recorder_close_window(view->session->recorder));

	struct profile *everything = history_copy_all(&view->history);

	recording_add_command_line(everything);
	if (write_capture(everything, path, &failure)) {
		char *whole_path = realpath(path, NULL);
		struct duration_text duration = duration_format(everything->duration_ns);

		set_message(view,
			    alloc_format("Saved %s as %s", duration.text, whole_path ?: path));
		remember_saving(view, everything, path);
		free(whole_path);
	} else {
		set_message(view, alloc_format("Not saved: %s Nothing is lost: S asks for a path.",
					       failure.text));
	}
	profile_free(everything);
	free(path);
}

/* Returns false for the key that quits. */
static bool take_keys(struct live_view *view)
{
	int key;

	while (terminal_read_key(view->terminal, &key)) {
		enum action action = controls_press(&view->controls, view->tables, key);

		set_message(view, NULL);
		if (action == ACTION_QUIT)
			return false;
		if (action == ACTION_REQUERY)
			requery(view);
		else if (action != ACTION_REDRAW)
			save(view, action == ACTION_SAVE_AS ? view->controls.path : NULL);
		/* The next key may depend on what the layout makes of this one. */
		draw(view);
	}
	return true;
}

static void add_window(struct live_view *view, struct profile *window)
{
	history_add(&view->history, window);
	if (!view->controls.is_paused)
		requery(view);
}

/* Returns when the next is due. Totals grow with time, and must not crowd out the recording. */
static uint64_t update(struct live_view *view, uint64_t interval_ns)
{
	struct profile *window = recorder_close_window(view->session->recorder);
	uint64_t start_ns = monotonic_ns();

	add_window(view, window);
	draw(view);

	uint64_t cost_ns = monotonic_ns() - start_ns;

	return session_next_tick_ns(view->session, interval_ns) +
	       cost_ns * UPDATE_REST_FACTOR / interval_ns * interval_ns;
}

/* The screen stays, since what was recorded would otherwise be gone before it could be saved. */
static void show_ending(struct live_view *view)
{
	view->has_ended = true;
	view->controls.shows_totals |= !view->controls.is_paused;
	add_window(view, recorder_finish(view->session->recorder));
	set_message(view, alloc_format("The target exited. s saves the recording, %sand q quits.",
				       view->controls.has_output ? "o shows its output, " : ""));
}

static enum session_event wait_for_events(struct live_view *view, uint64_t due_ns)
{
	struct pollfd events = { terminal_fd(view->terminal), POLLIN };

	if (!view->has_ended)
		return session_wait(view->session,
				    min_u64(due_ns, monotonic_ns() + REDRAW_MAX_MS * NS_PER_MS),
				    events.fd);
	poll(&events, 1, REDRAW_MAX_MS);
	return session_take_signals(view->session) ? SESSION_INTERRUPTED : SESSION_GOES_ON;
}

static enum session_event run(struct live_view *view, uint64_t interval_ns)
{
	struct session *session = view->session;
	uint64_t due_ns = session_next_tick_ns(session, min_u64(interval_ns, FIRST_UPDATE_NS));

	requery(view);
	draw(view);
	for (;;) {
		enum session_event event = wait_for_events(view, due_ns);

		/* With -d, nobody need be there to press q. */
		if (event == SESSION_TARGETS_ENDED && !session->plan->duration_ns &&
		    recorder_progress(session->recorder).saw_python)
			show_ending(view);
		else if (event)
			return event;
		view->has_hung_up = !terminal_attend(view->terminal);
		if (view->has_hung_up || !take_keys(view))
			return SESSION_INTERRUPTED;
		if (!view->has_ended && monotonic_ns() >= due_ns)
			due_ns = update(view, interval_ns);
		else
			draw(view);
	}
}

static void print_totals(const struct history *history)
{
	struct profile *everything = history_copy_all(history);
	char *text = layout_snapshot(everything, true);

	fputs(text, stdout);
	fflush(stdout);
	free(text);
	profile_free(everything);
}

/* Nobody chose to quit, and nobody is left to press s. */
static void save_at_end(struct live_view *view)
{
	struct profile *everything = history_copy_all(&view->history);
	struct destination destination = { destination_default_name() };

	if (recording_save(everything, &destination, NULL))
		remember_saving(view, everything, destination.path);
	profile_free(everything);
	destination_free(&destination);
}

bool top_run_screen(struct session *session, uint64_t interval_ns, const struct command_log *log)
{
	struct live_view view = { session, log, .controls.has_output = log->path };
	struct failure failure;

	if (log->path) {
		say("the command's output goes to %s.", log->path);
		set_message(&view, alloc_format("The command has no keyboard. o shows its output, "
						"which goes to %s",
						log->path));
	}
	view.terminal = terminal_open(session->signal_fd, &failure);
	if (!view.terminal) {
		say_failure(&failure);
		free(view.message);
		return false;
	}
	history_init(&view.history);

	enum session_event ending = run(&view, interval_ns);

	terminal_close(view.terminal);
	if (!view.has_ended)
		history_add(&view.history, recorder_finish(session->recorder));
	if (session->got_stop_signal || view.has_hung_up)
		save_at_end(&view);
	/* Nobody dismissed the screen, so what it showed should not just vanish. */
	if (ending != SESSION_INTERRUPTED)
		print_totals(&view.history);
	vec_for_each(message, &view.saved_messages) {
		say("%s", *message);
		free(*message);
	}
	free(view.saved_messages.items);
	free(view.message);
	tables_free(view.tables);
	history_free(&view.history);
	return true;
}
