#include "cpython/interpreter.h"

#include "target/modules.h"
#include "target/proc.h"
#include "util/text.h"

#include <errno.h>
#include <unistd.h>

#define INTERPRETERS_MAX 4096
#define LINK_SEARCH_MAX_WORDS 2048

/* Returns the module's file, or -1 if it had to be read from memory. */
static int identify_module(const struct interpreter *interpreter, const struct module *module,
			   struct py_binary_cache *cache, struct py_binary *out)
{
	int fd = module_open(interpreter->memory.pid, module);

	if (fd >= 0) {
		py_binary_identify_file(cache, fd, out);
		return fd;
	}

	struct elf_image *image =
		elf_image_from_memory(&interpreter->memory.reader, module->start_addr);

	py_binary_identify(image, out);
	out->is_from_memory = true;
	elf_image_close(image);
	return -1;
}

/* A symbol that the main program defines, by a copy relocation, replaces the library's. */
struct main_program_copies {
	uint64_t runtime_addr;
	uint64_t code_type_addr;
	struct address_range offset_tables[2];
};

static void set_heap(struct interpreter *interpreter)
{
	interpreter->heap = py_layout_heap(interpreter->binary.layout);
	interpreter->heap.memory = &interpreter->memory.reader;
}

/* Returns whether the main program has a pointer into the interpreter's library. */
static bool find_link(struct interpreter *interpreter, struct address_range table)
{
	__u64 words[LINK_SEARCH_MAX_WORDS];
	size_t count =
		min_u64((table.end_addr - table.start_addr) / sizeof(*words), ARRAY_LEN(words));

	if (!count || !memory_read(&interpreter->memory.reader, words, count * sizeof(*words),
				   table.start_addr))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (is_static_object(&interpreter->runtime, words[i])) {
			interpreter->place.link_addr = table.start_addr + i * sizeof(*words);
			interpreter->place.linked_addr = words[i];
			return true;
		}
	}
	return false;
}

static void place_runtime(struct interpreter *interpreter, const struct module *module,
			  const struct main_program_copies *copies)
{
	const struct py_binary *binary = &interpreter->binary;
	struct py_runtime *runtime = &interpreter->runtime;

	set_heap(interpreter);
	runtime->layout = binary->layout->walker;
	runtime->layout_index = py_layout_index(binary->layout);
	runtime->context_version_off = binary->layout->tasks.thread_context_version;
	runtime->static_start_addr = module->start_addr;
	runtime->static_end_addr = module->start_addr + binary->size;
	runtime->eval_off = binary->eval_off;
	runtime->uses_musl = binary->uses_musl;
	runtime->runtime_addr = copies->runtime_addr ? copies->runtime_addr
						     : module->start_addr + binary->runtime_off;
	runtime->code_type_addr = copies->code_type_addr
					  ? copies->code_type_addr
					  : module->start_addr + binary->code_type_off;

	int32_t generation_off = binary->layout->objects.debug_code_generation;
	uint64_t main_addr = interpreter_main_addr(interpreter);

	if (generation_off == PY_ABSENT ||
	    !read_pointer(&interpreter->memory.reader, &runtime->code_generation_off,
			  runtime->runtime_addr + generation_off))
		runtime->code_generation_off = 0;
	if (main_addr || runtime->layout.runtime_gil != PY_ABSENT)
		runtime->main_gil_addr = find_gil(&interpreter->memory.reader, runtime, main_addr);
	if (module->is_main || find_link(interpreter, copies->offset_tables[0]) ||
	    find_link(interpreter, copies->offset_tables[1]))
		interpreter->place.header_digest =
			digest_header(&interpreter->memory.reader, module->start_addr);
}

static bool try_module(struct interpreter *interpreter, const struct module *module,
		       struct py_binary_cache *cache, struct main_program_copies *copies)
{
	struct py_binary *binary = &interpreter->binary;
	int fd = identify_module(interpreter, module, cache, binary);

	if (binary->verdict == PY_SUPPORTED && binary->has_gc_probes)
		interpreter->probes_fd = fd;
	else if (fd >= 0)
		close(fd);
	if (binary->verdict == PY_SUPPORTED) {
		interpreter->binary_path = text_from_bytes(module->path, strlen(module->path));
		place_runtime(interpreter, module, copies);
	} else if (module->is_main) {
		copies->runtime_addr =
			binary->runtime_off ? module->start_addr + binary->runtime_off : 0;
		copies->code_type_addr =
			binary->code_type_off ? module->start_addr + binary->code_type_off : 0;
		for (size_t i = 0; i < ARRAY_LEN(binary->offset_tables); i++) {
			uint64_t addr = module->start_addr + binary->offset_tables[i].off;

			copies->offset_tables[i] =
				(struct address_range){ addr,
							addr + binary->offset_tables[i].size };
		}
	}
	return binary->verdict != PY_ABSENT_HERE;
}

/* Names prove nothing, but they make a good order to look in. */
static bool is_likely(const struct module *module)
{
	return module->is_main || text_starts_with(text_base_name(module->path), "libpy");
}

static void forget_module(struct interpreter *interpreter)
{
	if (interpreter->probes_fd >= 0)
		close(interpreter->probes_fd);
	free(interpreter->binary_path);
	*interpreter = (struct interpreter){ .pid = interpreter->pid,
					     .memory = interpreter->memory,
					     .probes_fd = -1 };
}

static bool has_started(const struct interpreter *interpreter)
{
	return interpreter->binary.verdict == PY_SUPPORTED && interpreter_main_addr(interpreter);
}

/*
 * A library may bring in a second libpython that nothing ever starts. Before any has started, the
 * one that the main program is linked to is the one that will.
 */
static void search_modules(struct interpreter *interpreter, const struct module_list *list,
			   struct py_binary_cache *cache)
{
	struct main_program_copies copies = { 0 };
	const struct module *unstarted = NULL;

	for (int likely = true; likely >= 0; likely--) {
		vec_for_each(module, &list->modules) {
			if (!module->executable || is_likely(module) != likely ||
			    !try_module(interpreter, module, cache, &copies))
				continue;
			if (module->is_main || interpreter->place.link_addr ||
			    (!copies.runtime_addr && has_started(interpreter)))
				return;
			unstarted = unstarted ?: module;
			forget_module(interpreter);
		}
	}
	if (unstarted)
		try_module(interpreter, unstarted, cache, &copies);
}

static enum interpreter_search search(struct interpreter *interpreter, struct module_list *list,
				      struct py_binary_cache *cache, struct failure *failure)
{
	pid_t pid = interpreter->pid;
	char first_byte;

	if (!process_memory_open(&interpreter->memory, proc_live_thread(pid), failure) ||
	    !modules_read(interpreter->memory.pid, list, failure))
		return errno == ESRCH || errno == ENOENT ? INTERPRETER_GONE : INTERPRETER_FORBIDDEN;
	search_modules(interpreter, list, cache);
	/* If its memory is still there, all of the above was about one and the same program. */
	if (!list->modules.count || !memory_read(&interpreter->memory.reader, &first_byte, 1,
						 list->modules.items[0].start_addr)) {
		errno = ESRCH;
		proc_explain_errno(pid, failure);
		return INTERPRETER_GONE;
	}
	if (interpreter->binary.verdict == PY_SUPPORTED)
		return INTERPRETER_FOUND;
	if (interpreter->binary.verdict == PY_REFUSED) {
		failure_set(failure, "process %d runs %s", pid, interpreter->binary.refusal);
		return INTERPRETER_REFUSED;
	}
	failure_set(failure,
		    "process %d is not Python: it runs %.200s, and has no CPython loaded. Give the "
		    "PID of the interpreter; 'pgrep -a python' lists them.",
		    pid, list->modules.items[0].path);
	return INTERPRETER_ABSENT;
}

enum interpreter_search interpreter_find(pid_t pid, struct py_binary_cache *cache,
					 struct interpreter **out, struct failure *failure)
{
	struct interpreter *interpreter = alloc_zeroed(1, sizeof(*interpreter));
	struct module_list list = { 0 };

	interpreter->pid = pid;
	interpreter->probes_fd = -1;

	enum interpreter_search result = search(interpreter, &list, cache, failure);

	modules_free(&list);
	*out = result == INTERPRETER_FOUND ? interpreter : NULL;
	if (!*out)
		interpreter_free(interpreter);
	return result;
}

bool interpreter_is_alive(const struct interpreter *interpreter)
{
	char byte;

	return memory_read(&interpreter->memory.reader, &byte, sizeof(byte),
			   interpreter->runtime.runtime_addr);
}

struct interpreter *interpreter_open(pid_t pid, const struct py_binary *binary,
				     const struct py_runtime *runtime)
{
	struct interpreter *interpreter = alloc_copy(
		&(struct interpreter){
			.pid = pid, .binary = *binary, .runtime = *runtime, .probes_fd = -1 },
		sizeof(*interpreter));

	set_heap(interpreter);
	/* That fails too if its first thread has exited. */
	if (process_memory_open(&interpreter->memory, pid, &(struct failure){ 0 }) &&
	    interpreter_is_alive(interpreter))
		return interpreter;
	interpreter_free(interpreter);
	return NULL;
}

void interpreter_free(struct interpreter *interpreter)
{
	if (!interpreter)
		return;
	process_memory_close(&interpreter->memory);
	if (interpreter->probes_fd >= 0)
		close(interpreter->probes_fd);
	free(interpreter->binary_path);
	free(interpreter);
}

uint64_t interpreter_main_addr(const struct interpreter *interpreter)
{
	const struct py_runtime *runtime = &interpreter->runtime;
	__u64 link_addr = runtime->runtime_addr + runtime->layout.runtime_interpreters;
	__u64 last_addr = 0, next_addr;

	/* The newest comes first in the list. */
	for (int i = 0; i < INTERPRETERS_MAX; i++) {
		if (!read_pointer(&interpreter->memory.reader, &next_addr, link_addr))
			return 0;
		if (!next_addr)
			return last_addr;
		last_addr = next_addr;
		link_addr = next_addr + runtime->layout.interp_next;
	}
	return 0;
}

bool interpreter_has_subinterpreters(const struct interpreter *interpreter)
{
	const struct memory_reader *memory = &interpreter->memory.reader;
	const struct py_runtime *runtime = &interpreter->runtime;
	__u64 addr;

	return read_pointer(memory, &addr,
			    runtime->runtime_addr + runtime->layout.runtime_interpreters) &&
	       read_pointer(memory, &addr, addr + runtime->layout.interp_next) && addr;
}

bool interpreter_jit_is_on(const struct interpreter *interpreter)
{
	const struct py_object_layout *layout = &interpreter->binary.layout->objects;
	uint64_t main_addr = interpreter_main_addr(interpreter);
	uint64_t value = 0;

	if (layout->interp_jit == PY_ABSENT || !main_addr)
		return false;
	if (interpreter->binary.far_fields_known)
		return memory_read(&interpreter->memory.reader, &value, layout->interp_jit_sz,
				   main_addr + layout->interp_jit) &&
		       value;

	char *setting = proc_environment_value(interpreter->memory.pid, "PYTHON_JIT");
	bool asked_for = setting && *setting && *setting != '0';

	free(setting);
	return asked_for;
}

static int32_t read_int(const struct interpreter *interpreter, uint64_t addr)
{
	int32_t value;

	return memory_read(&interpreter->memory.reader, &value, sizeof(value), addr) ? value : 0;
}

uint64_t interpreter_gil_holder(const struct interpreter *interpreter, uint64_t gil_addr)
{
	const struct py_layout *layout = &interpreter->runtime.layout;
	__u64 holder_addr;

	if (read_int(interpreter, gil_addr + layout->gil_locked) != 1 ||
	    !read_pointer(&interpreter->memory.reader, &holder_addr, gil_addr + layout->gil_holder))
		return 0;
	return holder_addr;
}

bool interpreter_gil_is_enabled(const struct interpreter *interpreter)
{
	int32_t enabled_off = interpreter->binary.layout->objects.gil_enabled;

	return enabled_off == PY_ABSENT ||
	       read_int(interpreter, interpreter->runtime.main_gil_addr + enabled_off);
}
