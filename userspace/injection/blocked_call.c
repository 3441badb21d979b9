/*
 * A handled signal makes a blocked call fail with EINTR. CPython retries its own (PEP 475), and the
 * event loops do too. Other C code may not: sleep(3) returns early, and a client library may report
 * an error. The call's number can't tell those apart, so this unwinds out of libc to its caller.
 */
#include "injection/blocked_call.h"

#include "cpython/objects.h"
#include "stacks/code_map.h"
#include "symbols/unwind.h"
#include "target/proc.h"
#include "util/text.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#define STACK_BYTES (16 * MIN_PAGE_SZ)
#define LIBC_FRAMES_MAX 16

/* Any other terminal can be told to wait for several bytes, and to open a serial port may reset it.
 */
static bool is_pseudoterminal_in_line_mode(const char *path, const struct stat *status)
{
	bool is_pseudoterminal =
		S_ISCHR(status->st_mode) &&
		major(status->st_rdev) - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
	int fd = is_pseudoterminal ? open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
	struct termios settings;
	bool is_in_line_mode = fd >= 0 && !tcgetattr(fd, &settings) && settings.c_lflag & ICANON;

	if (fd >= 0)
		close(fd);
	return is_in_line_mode;
}

static bool read_waits_only_while_empty(pid_t pid, uint32_t fd)
{
	char name[32];
	struct stat status;

	snprintf(name, sizeof(name), "fd/%u", fd);

	struct proc_path path = proc_path(pid, name);

	return !stat(path.text, &status) &&
	       (S_ISFIFO(status.st_mode) || is_pseudoterminal_in_line_mode(path.text, &status));
}

/*
 * Only these are retried whole. A call that moves data returns early if it has moved some, and an
 * unbuffered print() then drops the rest.
 */
static bool only_waits(pid_t pid, const struct blocking_call *call)
{
	static const long numbers[] = {
		__NR_futex,
		__NR_nanosleep,
		__NR_clock_nanosleep,
		__NR_rt_sigtimedwait,
		__NR_select,
		__NR_pselect6,
		__NR_poll,
		__NR_ppoll,
		__NR_wait4,
		__NR_waitid,
		__NR_accept,
		__NR_accept4,
		ARCH_RESTART_SYSCALL,
	};

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		if (call->number == numbers[i])
			return true;
	}
	return arch_call_is_epoll(call->number) ||
	       (call->number == __NR_read && read_waits_only_while_empty(pid, call->args[0]));
}

static bool is_libc(const char *path)
{
	static const char *const starts[] = { "libc.so", "libc-", "libpthread", "ld-musl" };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		if (text_starts_with(text_base_name(path), starts[i]))
			return true;
	}
	return false;
}

static bool is_ctypes(const char *path)
{
	return text_starts_with(text_base_name(path), "_ctypes");
}

/* As in python-build-standalone, where the interpreter's file holds ctypes and libffi too. */
static bool has_ctypes_built_in(const struct interpreter *interpreter, const struct code_map *map)
{
	vec_for_each(range, &map->ranges) {
		if (is_ctypes(range->file->path))
			return false;
	}
	return py_dict_get(interpreter, py_modules_addr(interpreter), "_ctypes");
}

static bool is_retrying_caller(const struct interpreter *interpreter, const struct code_map *map,
			       const struct code_range *range, const char *symbol)
{
	/* The standard library's modules, and the event loops with the libraries that they use. */
	static const char *const retrying_places[] = { "/lib-dynload/", "/uvloop/", "/gevent/",
						       "/libuv.so", "/libev.so" };
	const char *path = range->file->path;

	if (range->start_addr >= interpreter->runtime.static_start_addr &&
	    range->start_addr < interpreter->runtime.static_end_addr)
		return !has_ctypes_built_in(interpreter, map) ||
		       (symbol && !text_starts_with(symbol, "ffi_"));
	for (size_t i = 0; i < ARRAY_LEN(retrying_places); i++) {
		if (strstr(path, retrying_places[i]))
			return !is_ctypes(path);
	}
	return false;
}

/* Up to the end of the stack's mapping. */
static size_t read_stack(const struct interpreter *interpreter, uint64_t addr, uint8_t *out)
{
	size_t size = 0, more_sz = MIN_PAGE_SZ - addr % MIN_PAGE_SZ;

	for (; size + more_sz <= STACK_BYTES &&
	       memory_read(&interpreter->memory.reader, out + size, more_sz, addr + size);
	     more_sz = MIN_PAGE_SZ)
		size += more_sz;
	return size;
}

static bool finds_retrying_caller(const struct interpreter *interpreter, struct native_files *files,
				  const struct code_map *map, const struct user_registers *start)
{
	uint8_t bytes[STACK_BYTES];
	uint64_t stack_addr = start->values[ARCH_SP];
	struct stack_copy stack = { stack_addr, read_stack(interpreter, stack_addr, bytes), bytes };
	struct unwind_registers registers = unwind_begin(start);

	for (int depth = 0; depth < LIBC_FRAMES_MAX; depth++) {
		/* Each address is that of the instruction after the call. */
		uint64_t pc = registers.values[ARCH_DWARF_PC] - 1;
		const struct code_range *range = code_map_find(map, pc, map->load_cnt);

		if (!range)
			return false;

		const struct code_place *place =
			native_file_find(files, range->file, code_range_file_addr(range, pc));

		if (!is_libc(range->file->path))
			return is_retrying_caller(interpreter, map, range, place->symbol);
		if (!place->rules || unwind_step(place->rules, &stack, &registers) != UNWIND_CALLER)
			return false;
	}
	return false;
}

bool blocked_call_resumes(const struct interpreter *interpreter, const struct process_slot *slot,
			  const struct thread_inspection *thread)
{
	struct native_files files = { 0 };
	struct code_map map = { 0 };

	if (!only_waits(interpreter->pid, &thread->call))
		return false;
	code_map_update(&map, &files, interpreter->pid, slot);

	bool resumes = finds_retrying_caller(interpreter, &files, &map, &thread->registers);

	code_map_clear(&map);
	native_files_free(&files);
	return resumes;
}
