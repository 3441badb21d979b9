#include "cpython/unencodable.h"

#include "cpython/objects.h"
#include "target/proc.h"
#include "target/resident.h"
#include "util/text.h"

#include <limits.h>
#include <unistd.h>

#define SYS_PATH_MAX_ENTRIES 4096
#define OBJECT_ALIGNMENT 8
#define SEARCH_STEP_BYTES (1 << 20)

static char *read_if_unencodable(const struct interpreter *interpreter, uint64_t str_addr)
{
	return py_str_has_surrogates(interpreter, str_addr) ? py_read_str(interpreter, str_addr)
							    : NULL;
}

/* A freed object keeps its type, but the allocator puts a pointer or NULL over its count. */
static char *check_code(const struct interpreter *interpreter, uint64_t addr)
{
	const struct py_layout *layout = &interpreter->runtime.layout;
	uint64_t reference_cnt = py_read_word(interpreter, addr, 0);

	if (!reference_cnt ||
	    (reference_cnt > UINT32_MAX && !interpreter->binary.layout->free_threaded))
		return NULL;

	/* co_name follows it. The layout's own name is the qualified one, which no probe encodes.
	 */
	int64_t name_off = layout->code_filename + (int64_t)sizeof(uint64_t);

	return read_if_unencodable(interpreter,
				   py_read_word(interpreter, addr, layout->code_filename))
		       ?: read_if_unencodable(interpreter,
					      py_read_word(interpreter, addr, name_off));
}

/* No list in the interpreter has every code object, so they are found by their type pointer. */
static char *search_run(const struct interpreter *interpreter,
			const struct resident_memory *resident, struct address_range run)
{
	const struct py_runtime *runtime = &interpreter->runtime;
	uint8_t *bytes = alloc_zeroed(1, SEARCH_STEP_BYTES);
	char *found = NULL;

	for (uint64_t addr = run.start_addr; addr < run.end_addr && !found;
	     addr += SEARCH_STEP_BYTES) {
		size_t size = min_u64(run.end_addr - addr, SEARCH_STEP_BYTES);

		if (!memory_read(&resident->reader, bytes, size, addr))
			continue;
		for (size_t off = 0; off < size && !found; off += OBJECT_ALIGNMENT) {
			if (load_u64(bytes + off) == runtime->code_type_addr)
				found = check_code(interpreter,
						   addr + off - runtime->layout.object_type);
		}
	}
	free(bytes);
	return found;
}

char *unencodable_find_code(const struct interpreter *interpreter)
{
	struct resident_memory resident;
	struct failure ignored;
	address_range_list runs = { 0 };
	char *found = NULL;

	if (resident_open(&resident, &interpreter->memory, &ignored))
		runs = resident_list_heap(&resident, &(address_list){ 0 });
	vec_for_each(run, &runs)
		found = found ?: search_run(interpreter, &resident, *run);
	free(runs.items);
	resident_close(&resident);
	return found;
}

static char *spell_if_unencodable(const char *path)
{
	char *spelled = path ? text_from_bytes(path, strlen(path)) : NULL;

	if (spelled && strcmp(spelled, path) != 0)
		return spelled;
	free(spelled);
	return NULL;
}

static char *check_working_directory(pid_t pid)
{
	char path[PATH_MAX] = "";

	return readlink(proc_path(pid, "cwd").text, path, sizeof(path) - 1) > 0
		       ? spell_if_unencodable(path)
		       : NULL;
}

char *unencodable_find_folder(const struct interpreter *interpreter)
{
	uint64_t list_addr = py_module_get(interpreter, "sys", "path"), entry_addr;
	char *found = check_working_directory(interpreter->memory.pid);

	for (uint64_t i = 0; !found && i < SYS_PATH_MAX_ENTRIES &&
			     (entry_addr = py_list_item(&interpreter->heap, list_addr, i));
	     i++)
		found = read_if_unencodable(interpreter, entry_addr);
	return found;
}

char *unencodable_find_in_command(char *const *words)
{
	char *found =
		check_working_directory(getpid()) ?: spell_if_unencodable(getenv("PYTHONPATH"));

	for (char *const *word = words; *word && !found; word++) {
		if (word == words || text_ends_with(*word, ".py"))
			found = spell_if_unencodable(*word);
	}
	return found;
}
