/*
 * A handled signal makes a blocked call fail with EINTR. CPython retries its own (PEP 475), and the
 * event loops do too. Other C code may not: sleep(3) returns early, and a client library may report
 * an error. The call's number can't tell those apart, so this unwinds out of libc to its caller.
 */
#include "recorder/blocked_call.h"

#include "cpython/objects.h"
#include "recorder/code_map.h"
#include "symbols/unwind.h"
#include "util/text.h"

#define STACK_BYTES (16 * ARCH_PAGE_SZ)
#define LIBC_FRAMES_MAX 16

/* CPython doesn't retry these. */
static bool is_retried_kind(const struct blocking_call *call)
{
	if (call->number == __NR_pause || call->number == __NR_rt_sigsuspend ||
	    call->number == __NR_ioctl || call->number == __NR_close)
		return false;
	return call->number == ARCH_RESTART_SYSCALL || arch_classify_call(call) != TIME_NONE;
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
	size_t size = 0, more_sz = ARCH_PAGE_SZ - addr % ARCH_PAGE_SZ;

	for (; size + more_sz <= STACK_BYTES &&
	       memory_read(&interpreter->memory.reader, out + size, more_sz, addr + size);
	     more_sz = ARCH_PAGE_SZ)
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

	if (!is_retried_kind(&thread->call))
		return false;
	code_map_update(&map, &files, interpreter->pid, slot);

	bool resumes = finds_retrying_caller(interpreter, &files, &map, &thread->registers);

	code_map_clear(&map);
	native_files_free(&files);
	return resumes;
}
