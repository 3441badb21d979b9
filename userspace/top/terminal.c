/*
 * Signals come through a descriptor, since ncurses' own handlers could not wake the recorder's
 * wait. In the background the terminal is left alone, and recording goes on.
 */
#include "top/terminal.h"

#include "top/controls.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50
#define DEFAULT_COLOUR (-1)
#define CHARACTER_ESCAPE 0x1b
#define CHARACTER_DELETE 0x7f

struct terminal {
	FILE *keyboard;
	SCREEN *screen;
	int signal_fd;
	int epoll_fd;
	sigset_t original_mask;
	mbstate_t typed; /* the first bytes of a character */
	bool has_screen;
	bool has_colour;
};

static const struct {
	short colour;
	attr_t in_colour;
	attr_t without_colour;
} looks[STYLE_CNT] = {
	[STYLE_PLAIN] = { DEFAULT_COLOUR },
	[STYLE_STRONG] = { DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[STYLE_FAINT] = { DEFAULT_COLOUR, A_DIM, A_DIM },
	[STYLE_BAND] = { DEFAULT_COLOUR, A_UNDERLINE, A_UNDERLINE },
	[STYLE_FOCUS] = { COLOR_CYAN, A_REVERSE, A_UNDERLINE | A_BOLD },
	[STYLE_CURSOR] = { DEFAULT_COLOUR, A_REVERSE, A_REVERSE },
	[STYLE_WARNING] = { COLOR_YELLOW, A_NORMAL, A_BOLD },
	/* Work, and what holds it up, is solid. Waiting for work is not. */
	[STYLE_STATE + STATE_CPU] = { COLOR_GREEN, A_REVERSE, A_BOLD },
	[STYLE_STATE + STATE_GC] = { COLOR_MAGENTA, A_REVERSE, A_BOLD },
	[STYLE_STATE + STATE_IDLE] = { DEFAULT_COLOUR },
	[STYLE_STATE + STATE_PARKED] = { DEFAULT_COLOUR },
	[STYLE_STATE + STATE_GIL_WAIT] = { COLOR_RED, A_REVERSE },
	[STYLE_STATE + STATE_LOCK_WAIT] = { COLOR_YELLOW },
	[STYLE_STATE + STATE_IO_WAIT] = { COLOR_CYAN },
	[STYLE_STATE + STATE_SLEEP] = { COLOR_BLUE },
	[STYLE_STATE + STATE_RUNQUEUE] = { COLOR_YELLOW, A_REVERSE },
	[STYLE_STATE + STATE_OTHER] = { DEFAULT_COLOUR },
};

/* One that isn't the controlling terminal has no job control, and so no background. */
static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDOUT_FILENO);

	return group < 0 || group == getpgrp();
}

static FILE *open_keyboard(void)
{
	int fd = isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				      : open("/dev/tty", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

bool terminal_is_usable(struct failure *failure)
{
	int error;

	*failure->text = '\0';
	if (!isatty(STDOUT_FILENO))
		return false;
	if (!is_in_foreground())
		return fail(failure, "top was started in the background.");

	bool is_known = setupterm(NULL, STDOUT_FILENO, &error) == OK;
	bool moves_cursor = is_known && cursor_address;

	if (is_known)
		del_curterm(cur_term);
	if (!moves_cursor)
		return fail(failure, "TERM='%s' %s. For the live view, try TERM=xterm.",
			    getenv("TERM") ?: "",
			    is_known ? "can't move the cursor" : "is not known here");

	FILE *keyboard = open_keyboard();

	if (!keyboard)
		return fail(failure, "there is no terminal to read keys from.");
	fclose(keyboard);
	return true;
}

static bool watch(const struct terminal *terminal, int operation, int fd)
{
	return !epoll_ctl(terminal->epoll_fd, operation, fd, &(struct epoll_event){ EPOLLIN });
}

static void fit_to_window(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
}

static void take_screen(struct terminal *terminal)
{
	fit_to_window();
	refresh();
	watch(terminal, EPOLL_CTL_ADD, fileno(terminal->keyboard));
	terminal->has_screen = true;
}

static void give_up_screen(struct terminal *terminal)
{
	if (!terminal->has_screen)
		return;
	endwin();
	watch(terminal, EPOLL_CTL_DEL, fileno(terminal->keyboard));
	terminal->has_screen = false;
}

/* Ctrl-S, in the hope of saving, would block the next write and the recorder with it. */
static void turn_off_flow_control(void)
{
	struct termios modes;

	if (tcgetattr(STDOUT_FILENO, &modes))
		return;
	modes.c_iflag &= ~IXON;
	tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
	def_prog_mode();
}

static void set_up_screen(struct terminal *terminal)
{
	const char *no_colour = getenv("NO_COLOR");

	cbreak();
	noecho();
	turn_off_flow_control();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	leaveok(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	terminal->has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
			       use_default_colors() == OK;
	for (int style = 1; terminal->has_colour && style < STYLE_CNT; style++)
		init_pair(style, looks[style].colour, DEFAULT_COLOUR);
	take_screen(terminal);
}

struct terminal *terminal_open(int wake_fd, struct failure *failure)
{
	static const int caught[] = { SIGWINCH, SIGTSTP, SIGCONT };
	struct terminal *terminal = alloc_zeroed(1, sizeof(*terminal));
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(caught); i++)
		sigaddset(&signals, caught[i]);
	terminal->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	/* The shell may have taken the terminal already, when it saw a wrapper script stop. */
	sigaddset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &terminal->original_mask);
	terminal->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	terminal->keyboard = open_keyboard();
	if (terminal->keyboard && watch(terminal, EPOLL_CTL_ADD, terminal->signal_fd) &&
	    watch(terminal, EPOLL_CTL_ADD, wake_fd))
		terminal->screen = newterm(NULL, stdout, terminal->keyboard);
	if (!terminal->screen) {
		failure_set(failure,
			    "can't take over the terminal: %s. Pipe top into cat for snapshots.",
			    strerror(errno));
		terminal_close(terminal);
		return NULL;
	}
	signal(SIGTSTP, SIG_DFL);
	set_up_screen(terminal);
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	give_up_screen(terminal);
	if (terminal->screen)
		delscreen(terminal->screen);
	if (terminal->keyboard)
		fclose(terminal->keyboard);
	close(terminal->epoll_fd);
	close(terminal->signal_fd);
	sigprocmask(SIG_SETMASK, &terminal->original_mask, NULL);
	free(terminal);
}

int terminal_fd(const struct terminal *terminal)
{
	return terminal->epoll_fd;
}

static void suspend(struct terminal *terminal)
{
	sigset_t stop;

	give_up_screen(terminal);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

bool terminal_attend(struct terminal *terminal)
{
	struct pollfd hang_up = { .fd = fileno(terminal->keyboard) };
	struct signalfd_siginfo caught;

	while (read(terminal->signal_fd, &caught, sizeof(caught)) == sizeof(caught)) {
		if (caught.ssi_signo == SIGTSTP)
			suspend(terminal);
		else if (caught.ssi_signo == SIGCONT)
			give_up_screen(
				terminal); /* After SIGSTOP, the shell has set its own modes. */
		else if (terminal->has_screen)
			fit_to_window();
	}
	if (poll(&hang_up, 1, 0) > 0)
		return false;
	if (!terminal->has_screen && is_in_foreground())
		take_screen(terminal);
	return true;
}

/* Not get_wch(), which takes the keys after a byte that the locale lacks to be part of it. */
static int decode_byte(struct terminal *terminal, char byte)
{
	wchar_t character;
	size_t used = mbrtowc(&character, &byte, 1, &terminal->typed);

	if (used == (size_t)-1)
		terminal->typed = (mbstate_t){ 0 };
	return used <= 1 ? character : KEYPRESS_UNKNOWN;
}

static int translate(struct terminal *terminal, int code)
{
	static const int keys[][2] = {
		{ KEY_UP, KEYPRESS_UP },
		{ KEY_DOWN, KEYPRESS_DOWN },
		{ KEY_PPAGE, KEYPRESS_PAGE_UP },
		{ KEY_NPAGE, KEYPRESS_PAGE_DOWN },
		{ KEY_HOME, KEYPRESS_HOME },
		{ KEY_END, KEYPRESS_END },
		{ KEY_BACKSPACE, KEYPRESS_BACKSPACE },
		{ '\b', KEYPRESS_BACKSPACE },
		{ CHARACTER_DELETE, KEYPRESS_BACKSPACE },
		{ KEY_ENTER, KEYPRESS_ENTER },
		{ '\n', KEYPRESS_ENTER },
		{ '\r', KEYPRESS_ENTER },
		{ CHARACTER_ESCAPE, KEYPRESS_ESCAPE },
		{ KEY_BTAB, '\t' },
	};

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (keys[i][0] == code)
			return keys[i][1];
	}
	return code < KEY_MIN ? decode_byte(terminal, (char)code) : KEYPRESS_UNKNOWN;
}

bool terminal_read_key(struct terminal *terminal, int *out_key)
{
	for (int code; terminal->has_screen && (code = getch()) != ERR;) {
		if (code == '\f')
			fit_to_window();
		*out_key = translate(terminal, code);
		if (*out_key != KEYPRESS_UNKNOWN)
			return true;
	}
	return false;
}

int terminal_width(const struct terminal *terminal)
{
	return COLS;
}

int terminal_height(const struct terminal *terminal)
{
	return LINES;
}

static void show_glyph(const struct terminal *terminal, struct glyph glyph)
{
	if (terminal->has_colour)
		attr_set(looks[glyph.style].in_colour, glyph.style, NULL);
	else
		attr_set(looks[glyph.style].without_colour, 0, NULL);
	addnwstr(&glyph.character, 1);
}

void terminal_show(struct terminal *terminal, const struct page *page)
{
	if (!terminal->has_screen)
		return;
	erase();
	for (int row = 0; row < LINES && row < (int)page->rows.count; row++) {
		move(row, 0);
		vec_for_each(glyph, &page->rows.items[row].glyphs)
			show_glyph(terminal, *glyph);
	}
	refresh();
}
