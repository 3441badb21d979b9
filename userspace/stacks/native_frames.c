/*
 * Adds native and kernel frames to Python stacks. BPF sends registers and a copy of the C stack;
 * this unwinds the copy against the process's mappings, names the frames, and keeps the result.
 * Libraries are opened as soon as they are loaded, since their process may be gone by the sample.
 */
#include "stacks/internal.h"

#include "cpython/plumbing.h"
#include "stacks/unwinder.h"
#include "symbols/demangle.h"
#include "symbols/kernel_symbols.h"
#include "target/proc.h"
#include "util/file.h"
#include "util/text.h"

/* A JIT's code is in no file, however often the mappings are read. */
#define REREAD_PAUSE_NS (100 * NS_PER_MS)
/* Longer than BPF counts under one id. */
#define ALIAS_LIFE_NS (10 * NS_PER_S)
#define KERNEL_STACK_MAX_BYTES 8192

struct weaver {
	struct native *native;
	native_links links;
};

static struct code_map *map_of(const struct native *native, const struct followed_process *process)
{
	return side_table_get(native->code_maps, process->id);
}

static bool is_map_stale(const struct code_map *map, const struct process_slot *slot)
{
	return map->image_id != read_once(slot->image_id) ||
	       map->load_cnt != read_once(slot->code.load_cnt);
}

static void open_libraries(struct native *native, struct followed_process *process)
{
	struct code_map *map = map_of(native, process);

	code_map_update(map, &native->files, process->pid, process->slot);
	if (!is_map_stale(map, process->slot))
		process->slot->code.known_load_cnt = map->load_cnt + 1;
}

static bool has_code_to_follow(const struct stack_store *store,
			       const struct followed_process *process)
{
	return store->has_native_frames && !process->ending &&
	       !read_once(process->slot->awaits_exec);
}

/* Unpacking libc's DWARF takes over 100 ms, in which a library or its process may come and go. */
static void open_new_libraries(void *context)
{
	struct stack_store *store = context;

	for_each_live_process(process, store->table) {
		const struct code_map *map = map_of(store->native, process);

		if (!has_code_to_follow(store, process) || !map->image_id)
			continue;
		/* The read that saw a load may have come in the middle of it. */
		if (is_map_stale(map, process->slot) ||
		    monotonic_ns() - map->load_seen_ns < REREAD_PAUSE_NS)
			open_libraries(store->native, process);
	}
}

static void release_map(void *map)
{
	code_map_clear(map);
}

struct native *native_new(struct stack_store *store)
{
	if (!store->has_native_frames && !store->has_kernel_frames)
		return NULL;

	struct native *native = alloc_zeroed(1, sizeof(*native));

	native->files.while_reading_dwarf = (struct chore){ open_new_libraries, store };
	native->code_maps = side_table_new(sizeof(struct code_map), release_map);
	native_stacks_init(&native->stacks);
	native->blocked = alloc_zeroed(1, sizeof(*native->blocked));
	if (store->has_kernel_frames && !kernel_symbols_read(&native->kernel, "/proc/kallsyms"))
		notes_add(store->env->notes,
			  "The kernel hides its symbols, so all its frames are one <kernel>. Run "
			  "as root or with CAP_SYSLOG, and with kernel.kptr_restrict below 2.");
	return native;
}

void native_free(struct native *native)
{
	if (!native)
		return;
	side_table_free(native->code_maps);
	native_files_free(&native->files);
	native_stacks_free(&native->stacks);
	symbol_table_free(&native->kernel);
	free(native->blocked);
	free(native);
}

/* A forked child starts with its parent's map, in case it is gone before its own can be read. */
void native_follow_forks(struct stack_store *store)
{
	const struct side_table *maps = store->native->code_maps;

	for_each_live_process(process, store->table) {
		if (side_table_find(maps, process->id))
			continue;
		const struct process_slot *slot = process->slot;
		const struct followed_process *parent =
			process_by_id(store->table, slot->parent_id);
		const struct code_map *inherited =
			parent ? side_table_find(maps, parent->id) : NULL;
		struct code_map *map = map_of(store->native, process);

		if (inherited && read_once(slot->image_id) == slot->id &&
		    inherited->image_id == read_once(parent->slot->image_id) &&
		    inherited->load_cnt <= read_once(slot->code.load_cnt))
			code_map_copy(map, inherited, slot->id);
	}
}

void stacks_note_exit(struct stack_store *store, const struct followed_process *process)
{
	if (store->native)
		code_map_clear(map_of(store->native, process));
}

uint64_t stacks_resolve(const struct stack_store *store, uint64_t stack_id)
{
	return store->native ? native_stacks_resolve(&store->native->stacks, stack_id) : stack_id;
}

/* BPF copies less while a thread is in the interpreter's own loop. */
static void find_eval_loop(struct native *native, struct followed_process *process)
{
	const struct interpreter *interpreter = process_interpreter(process);
	const struct code_map *map = map_of(native, process);
	struct process_code *code = &process->slot->code;

	vec_for_each(range, &map->ranges) {
		if (!interpreter || range->start_addr < interpreter->runtime.static_start_addr ||
		    range->start_addr >= interpreter->runtime.static_end_addr ||
		    (range->file->is_interpreter && code->eval_end_addr))
			continue;
		range->file->is_interpreter = true;

		struct symbol eval =
			native_file_find_symbol(&native->files, range->file, PY_EVAL_SYMBOL);
		uint64_t offset = eval.addr - code_range_file_addr(range, range->start_addr);

		if (eval.size && offset < range->end_addr - range->start_addr) {
			code->eval_end_addr = 0;
			code->eval_start_addr = range->start_addr + offset;
			code->eval_end_addr = range->start_addr + offset + eval.size;
		}
	}
}

static void read_map(struct native *native, struct followed_process *process)
{
	open_libraries(native, process);
	find_eval_loop(native, process);
}

void stacks_look(struct stack_store *store)
{
	if (!store->native)
		return;
	if (*store->native->files.left_unopened.text)
		notes_add(store->env->notes, "Some native frames have no names or callers: %s",
			  store->native->files.left_unopened.text);
	for_each_live_process(process, store->table) {
		const struct code_map *map = map_of(store->native, process);

		if (!has_code_to_follow(store, process))
			continue;
		/* Most of an agent's processes never run, and those that do wake it. */
		if (is_map_stale(map, process->slot) &&
		    (!store->env->runs_for_long || map->image_id))
			read_map(store->native, process);
		else if (!read_once(process->slot->code.eval_end_addr))
			find_eval_loop(store->native, process);
	}
}

static void add_frame(struct weaver *weaver, uint32_t depth, struct native_frame frame)
{
	vec_push(&weaver->links,
		 (struct native_link){ depth,
				       native_stacks_add_frame(&weaver->native->stacks, &frame) });
}

/* A compiler's copies and parts of a function, such as name.cold and name.isra.0, are that one. */
static size_t size_without_suffixes(const char *symbol)
{
	static const char *const suffixes[] = { "cold",	    "isra", "part",	  "constprop",
						"lto_priv", "llvm", "localalias", "_omp_fn" };

	/* Go's names have dots of their own. */
	for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
		size_t word_sz = strcspn(dot + 1, ".");
		bool is_suffix = word_sz && word_sz == strspn(dot + 1, "0123456789");

		for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
			is_suffix |= strlen(suffixes[i]) == word_sz &&
				     text_starts_with(dot + 1, suffixes[i]);
		if (is_suffix)
			return dot - symbol;
	}
	return strlen(symbol);
}

static char *spell_symbol(const char *symbol)
{
	size_t size = text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R")
			      ? strlen(symbol)
			      : size_without_suffixes(symbol);
	char *plain = alloc_format("%.*s", (int)size, symbol), *name = demangle(plain);

	free(plain);
	return name;
}

static void name_place(struct native *native, const struct unwound_frame *unwound,
		       struct named_place *out)
{
	struct source_frame sources[INLINING_MAX_DEPTH] = { 0 };
	struct code_place place = *native_file_find(&native->files, unwound->file, unwound->addr);
	size_t count = max_u64(
		native_file_find_lines(&native->files, unwound->file, unwound->addr, sources), 1);

	sources[0].name = place.symbol ?: sources[0].name;
	while (count--) {
		const struct source_frame *source = &sources[count];
		char *name = spell_symbol(source->name ?: "");
		struct native_frame frame = {
			FRAME_NATIVE,	    name,	  *name ? source->file : NULL,
			source->first_line, source->line, unwound->file,
			place.addr
		};

		if (*name || !count)
			out->frames[out->frame_cnt++] =
				native_stacks_add_frame(&native->stacks, &frame);
		free(name);
	}
}

static void add_code(struct weaver *weaver, const struct unwound_frame *unwound)
{
	struct named_place *place =
		native_stacks_find_place(&weaver->native->stacks, unwound->file, unwound->addr);

	if (!place->frame_cnt)
		name_place(weaver->native, unwound, place);
	for (uint32_t i = 0; i < place->frame_cnt; i++)
		vec_push(&weaver->links, (struct native_link){ unwound->depth, place->frames[i] });
}

/* Returns whether it has a gap. */
static bool add_user_frames(struct weaver *weaver, struct followed_process *process,
			    const struct native_record *record)
{
	struct native *native = weaver->native;
	const struct code_map *map = process ? map_of(native, process) : NULL;
	struct unwinding unwinding = { .has_gap = true };

	if (process && is_map_stale(map, process->slot) &&
	    map->read_ns < monotonic_ns() - NS_PER_MS)
		read_map(native, process);
	if (process && map->image_id == record->image_id) {
		const struct py_layout *layout = &process->slot->runtime.layout;

		unwinding = unwinder_run(&native->files, map, record, layout);
		/* The last read may have come in the middle of a load, or the linker be musl's. */
		if (unwinding.met_unknown_code && map->read_ns < monotonic_ns() - REREAD_PAUSE_NS) {
			free(unwinding.frames.items);
			read_map(native, process);
			unwinding = unwinder_run(&native->files, map, record, layout);
		}
	} else {
		vec_push(&unwinding.frames, (struct unwound_frame){ 0 });
	}
	vec_for_each(frame, &unwinding.frames) {
		if (frame->file)
			add_code(weaver, frame);
		else
			add_frame(weaver, frame->depth,
				  (struct native_frame){ FRAME_NATIVE, FRAME_NAME_NATIVE_GAP });
	}
	free(unwinding.frames.items);
	return unwinding.has_gap;
}

/* Every wait has these at its leaf: pitviper's own, and the scheduler's. */
static bool is_of_every_wait(const char *name)
{
	static const char *const starts[] = { "<",	    "bpf_",
					      "__bpf_",	    "__traceiter_",
					      "__schedule", "finish_task_switch" };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		if (text_starts_with(name, starts[i]))
			return true;
	}
	return !strcmp(name, "schedule");
}

static void add_kernel_frame(struct weaver *weaver, const char *symbol, bool is_wait)
{
	char *name = spell_symbol(symbol);
	struct native_frame frame = { FRAME_KERNEL, name };

	if (!is_wait || weaver->links.count || !is_of_every_wait(name)) {
		uint32_t index = native_stacks_add_frame(&weaver->native->stacks, &frame);

		if (*name != '<' || !weaver->links.count ||
		    weaver->links.items[weaver->links.count - 1].frame != index)
			vec_push(&weaver->links, (struct native_link){ 0, index });
	}
	free(name);
}

static void add_kernel_frames(struct weaver *weaver, const struct native_record *record)
{
	const struct symbol_table *kernel = &weaver->native->kernel;

	for (uint32_t i = 0; i < record->kernel_frame_cnt && i < KERNEL_MAX_FRAMES; i++) {
		const struct symbol *symbol =
			symbol_table_find(kernel, record->kernel_addrs[i] - (i > 0), 0);

		add_kernel_frame(weaver, symbol ? symbol_name(kernel, symbol) : FRAME_NAME_KERNEL,
				 record->is_wait);
	}
}

/* The weaver has the kernel's frames, if any. Returns the whole stack's id. */
static uint64_t finish(struct stack_store *store, struct weaver *weaver,
		       struct followed_process *process, const struct native_record *record)
{
	bool has_gap = store->has_native_frames && add_user_frames(weaver, process, record);

	if (record->lacks_gil) {
		size_t leaf_cnt = 0;

		while (leaf_cnt < weaver->links.count && !weaver->links.items[leaf_cnt].depth)
			leaf_cnt++;
		add_frame(weaver, 0,
			  (struct native_frame){ FRAME_NATIVE, FRAME_NAME_GIL_RELEASED });

		struct native_link *links = weaver->links.items,
				   mark = links[weaver->links.count - 1];

		memmove(links + leaf_cnt + 1, links + leaf_cnt,
			(weaver->links.count - 1 - leaf_cnt) * sizeof(*links));
		links[leaf_cnt] = mark;
	}
	return native_stacks_add(&weaver->native->stacks,
				 (struct native_stack){ 0, record->stack_id, weaver->links.items,
							weaver->links.count,
							store->catalog.generation, has_gap });
}

void stacks_take_native(struct stack_store *store, const struct native_record *record)
{
	struct weaver weaver = { store->native };

	add_kernel_frames(&weaver, record);
	native_stacks_add_alias(&store->native->stacks, record->id,
				finish(store, &weaver,
				       store->table->process_in_slot[record->process_index],
				       record));
}

void native_begin_blocked(struct stack_store *store)
{
	struct native_record *record = store->native->blocked;
	const struct walk *walk = store->walk;

	record->type = walk->in_gc ? 0 : RECORD_NATIVE;
	record->frame_cnt = walk->stack.frame_cnt;
	record->is_whole = walk->stack.end == STACK_COMPLETE;
	record->run_cnt = walk->run_cnt;
	memcpy(record->runs, walk->runs, walk->run_cnt * sizeof(*walk->runs));
}

/* Lines such as [<0>] do_nanosleep+0x60/0x180. To read them takes CAP_SYS_ADMIN. */
static void add_blocked_kernel_frames(struct weaver *weaver, pid_t tid)
{
	char *text = file_read_start(proc_path(tid, "stack").text, KERNEL_STACK_MAX_BYTES, NULL);

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && strchr(line, ' ');) {
		char *name = strchr(line, ' ') + 1;

		name[strcspn(name, "+")] = '\0';
		add_kernel_frame(weaver,
				 weaver->native->kernel.symbols.count ? name : FRAME_NAME_KERNEL,
				 true);
	}
	free(text);
}

static void copy_blocked_stack(struct native_record *record, const struct followed_thread *thread)
{
	const struct memory_reader *memory = &thread->process->interpreter->memory.reader;
	uint64_t addr = record->registers.values[ARCH_SP];
	uint64_t size = native_copy_size(record, thread->slot->thread_pointer,
					 thread->process->slot->code.main_stack_addr);

	for (uint64_t offset = 0, part_sz; offset < size; offset += part_sz) {
		part_sz = MIN_PAGE_SZ - (addr + offset) % MIN_PAGE_SZ;
		if (!memory_read(memory, record->stack + offset, part_sz, addr + offset))
			memset(record->stack + offset, 0, part_sz);
	}
	record->stack_sz = size;
}

uint64_t native_end_blocked(struct stack_store *store, const struct followed_thread *thread,
			    uint64_t stack_id)
{
	struct native_record *record = store->native->blocked;
	struct weaver weaver = { store->native };

	if (!record->type)
		return stack_id;
	record->stack_id = stack_id;
	record->image_id = thread->process->image_id;
	record->load_cnt = read_once(thread->process->slot->code.load_cnt);
	record->registers = thread->slot->registers;
	if (store->has_kernel_frames)
		add_blocked_kernel_frames(&weaver, (pid_t)thread->slot->tid);
	if (store->has_native_frames)
		copy_blocked_stack(record, thread);
	return finish(store, &weaver, thread->process, record);
}

void stacks_tidy(struct stack_store *store, uint64_t history_ns)
{
	if (!store->native)
		return;
	uint64_t uncut_ns = monotonic_ns() - store->env->last_cut_ns;

	/* A wait is counted at the thread's next switch or sample. */
	table_for_each(struct thread_by_id, entry, &store->table->threads)
		stacks_resolve(store, read_once(entry->thread->slot->clock.stack_id));
	native_stacks_expire_aliases(&store->native->stacks, min_u64(history_ns, UINT64_MAX / 2) +
								     uncut_ns + ALIAS_LIFE_NS);
	native_files_trim(&store->native->files);
}
