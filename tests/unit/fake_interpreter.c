#include "fake_interpreter.h"

#include "util/alloc.h"

#include <limits.h>

#define BASE_ADDR 0x10000000ULL
#define CODE_TYPE_ADDR 0xc0de0000ULL
#define INTERP_SZ 16384
#define GIL_SZ 256
#define STATE_SZ 512
#define CFRAME_SZ 32
#define FRAME_SZ 128
#define INSTRUCTION_OFF 4

static bool read_fake(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	struct fake_interpreter *fake = (struct fake_interpreter *)self;
	unsigned number = fake->read_cnt++;
	__u64 offset = addr - BASE_ADDR;

	if ((number >= fake->first_fault && number <= fake->last_fault) ||
	    offset > FAKE_MEMORY_BYTES || size > FAKE_MEMORY_BYTES - offset) {
		/* As bpf_probe_read_user() does. */
		memset(out, 0, size);
		return false;
	}
	memcpy(out, fake->memory + offset, size);
	return true;
}

static __u64 allocate(struct fake_interpreter *fake, size_t size)
{
	fake->used_sz += size;
	return BASE_ADDR + fake->used_sz - size;
}

static void put_bytes(struct fake_interpreter *fake, __u64 object_addr, __s32 offset,
		      const void *data, size_t size)
{
	if (offset != PY_ABSENT)
		memcpy(fake->memory + (object_addr - BASE_ADDR) + offset, data, size);
}

void fake_interpreter_put(struct fake_interpreter *fake, __u64 object_addr, __s32 offset,
			  __u64 value)
{
	put_bytes(fake, object_addr, offset, &value, sizeof(value));
}

static void put_int(struct fake_interpreter *fake, __u64 object_addr, __s32 offset, __u32 value)
{
	put_bytes(fake, object_addr, offset, &value, sizeof(value));
}

static __u64 new_str(struct fake_interpreter *fake, const char *text)
{
	const struct py_layout *layout = &fake->runtime.layout;
	const __u32 one_byte_compact_ascii = 1 | 8 | 16;
	__u64 addr = allocate(fake, 256);

	fake_interpreter_put(fake, addr, layout->str_length, strlen(text));
	put_int(fake, addr, layout->str_state, one_byte_compact_ascii << layout->str_kind_shift);
	put_bytes(fake, addr, layout->str_ascii_data, text, strlen(text));
	return addr;
}

/* The first two code units are on the first line, and the next two on the one after. */
static __u64 new_line_table(struct fake_interpreter *fake)
{
	static const __u8 tables[][6] = {
		[PY_LINES_LNOTAB] = { 0, 0, 0, 0, 4, 1 },
		[PY_LINES_RANGES] = { 2, 0, 2, 0, 4, 1 },
		[PY_LINES_LOCATIONS] = { 0xd1, 0, 0, 0xd9, 0, 0 },
	};
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 addr = allocate(fake, 128);

	fake_interpreter_put(fake, addr, layout->object_item_cnt, sizeof(*tables));
	put_bytes(fake, addr, layout->bytes_data, tables[layout->line_format], sizeof(*tables));
	return addr;
}

static __u64 new_code(struct fake_interpreter *fake, const char *name, const char *file, int line)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 addr = allocate(fake, 320), names_addr = allocate(fake, 64);
	__u64 copies_addr = allocate(fake, 64);

	fake_interpreter_put(fake, names_addr, layout->object_item_cnt, 1);
	fake_interpreter_put(fake, names_addr, layout->tuple_items, new_str(fake, "self"));
	fake_interpreter_put(fake, addr, layout->object_type, CODE_TYPE_ADDR);
	fake_interpreter_put(fake, addr, layout->code_name, new_str(fake, name));
	fake_interpreter_put(fake, addr, layout->code_filename, new_str(fake, file));
	fake_interpreter_put(fake, addr, layout->code_line_table, new_line_table(fake));
	fake_interpreter_put(fake, addr, layout->code_local_names, names_addr);
	fake_interpreter_put(fake, addr, layout->code_used_names, names_addr);
	fake_interpreter_put(fake, addr, layout->code_extent, 4);
	put_int(fake, addr, layout->code_first_line, line);
	put_int(fake, addr, layout->code_version, line);
	put_int(fake, addr, layout->code_first_traceable, 1);
	/* Where threads have their own bytecode, this one runs copy 1, which lies elsewhere. */
	fake_interpreter_put(fake, addr, layout->code_bytecode_copies, copies_addr);
	fake_interpreter_put(fake, copies_addr + 8, layout->bytecode_copies_items, addr + 0x100000);
	return addr;
}

static __u64 fill_frame(struct fake_interpreter *fake, __u64 addr, __u64 previous_addr,
			__u64 code_addr, __u8 owner, __u32 instruction_off)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 bytecode_addr = layout->frame_bytecode_index == PY_ABSENT
				      ? code_addr + layout->code_bytecode
				      : code_addr + 0x100000;

	fake_interpreter_put(fake, addr, layout->frame_previous, previous_addr);
	fake_interpreter_put(fake, addr, layout->frame_code,
			     code_addr | (layout->code_tag_mask & 1));
	put_bytes(fake, addr, layout->frame_owner, &owner, sizeof(owner));
	put_int(fake, addr, layout->frame_bytecode_index, 1);
	if (layout->instruction_unit_sz)
		put_int(fake, addr, layout->frame_instruction,
			instruction_off / layout->instruction_unit_sz);
	else
		fake_interpreter_put(fake, addr, layout->frame_instruction,
				     bytecode_addr + instruction_off);
	return addr;
}

/* FAKE_STACK, among the frames that Python hides: an entry frame and one that has not started. */
static void build_frames(struct fake_interpreter *fake, __u64 chunk_addr)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 recurse_addr = new_code(fake, "recurse", "lib.py", 20);
	__u64 next_addr = chunk_addr;
	__u64 top_addr = fill_frame(fake, next_addr, 0, new_code(fake, "main", "app.py", 10), 0,
				    INSTRUCTION_OFF);

	fake->root_frame_addr = top_addr;
	for (int i = 0; i < 2; i++)
		top_addr = fill_frame(fake, next_addr += FRAME_SZ, top_addr, recurse_addr, 0,
				      INSTRUCTION_OFF);
	if (layout->code_first_traceable != PY_ABSENT)
		top_addr = fill_frame(fake, next_addr += FRAME_SZ, top_addr,
				      new_code(fake, "phantom", "phantom.py", 90), 0, 0);
	if (layout->owner_first_internal < UINT8_MAX)
		top_addr = fill_frame(fake, allocate(fake, FRAME_SZ), top_addr, 0,
				      layout->owner_first_internal, 0);
	top_addr = fill_frame(fake, allocate(fake, FRAME_SZ), top_addr,
			      new_code(fake, "generate", "app.py", 30), layout->owner_generator,
			      INSTRUCTION_OFF);
	fake->leaf_frame_addr =
		fill_frame(fake, next_addr + FRAME_SZ, top_addr,
			   new_code(fake, "leaf", "<made>", 40), 0, INSTRUCTION_OFF);
}

static __u64 get(const struct fake_interpreter *fake, __u64 object_addr, __s32 offset)
{
	return load_u64(fake->memory + (object_addr - BASE_ADDR) + offset);
}

__u64 fake_interpreter_add_interp(struct fake_interpreter *fake)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 runtime_addr = fake->runtime.runtime_addr, addr = allocate(fake, INTERP_SZ);

	fake_interpreter_put(fake, addr, layout->interp_next,
			     get(fake, runtime_addr, layout->runtime_interpreters));
	fake_interpreter_put(fake, runtime_addr, layout->runtime_interpreters, addr);
	fake_interpreter_put(fake, addr, layout->interp_gil_pointer, allocate(fake, GIL_SZ));
	return addr;
}

void fake_interpreter_add_gc_callback(struct fake_interpreter *fake, __u64 gc_addr,
				      __u64 frame_addr, bool is_method)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 list_addr = allocate(fake, 64), items_addr = allocate(fake, 8);
	__u64 function_addr = allocate(fake, 128), method_addr = allocate(fake, 128);

	fake_interpreter_put(fake, function_addr, layout->function_code,
			     get(fake, frame_addr, layout->frame_code) &
				     ~(__u64)layout->code_tag_mask);
	fake_interpreter_put(fake, method_addr, layout->method_function, function_addr);
	fake_interpreter_put(fake, items_addr, 0, is_method ? method_addr : function_addr);
	fake_interpreter_put(fake, list_addr, layout->object_item_cnt, 1);
	fake_interpreter_put(fake, list_addr, layout->list_items, items_addr);
	fake_interpreter_put(fake, gc_addr, layout->gc_callbacks, list_addr);
}

void fake_state_set_frame(struct fake_interpreter *fake, __u64 addr, __u64 frame_addr)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 cframe_addr = addr + STATE_SZ;

	fake_interpreter_put(fake, cframe_addr, layout->cframe_frame, frame_addr);
	fake_interpreter_put(fake, addr, layout->thread_frame,
			     layout->cframe_frame == PY_ABSENT ? frame_addr : cframe_addr);
}

void fake_state_bind(struct fake_interpreter *fake, __u64 addr, __u64 ident)
{
	fake_interpreter_put(fake, addr, fake->runtime.layout.thread_ident, ident);
	put_int(fake, addr, fake->runtime.layout.thread_use_cnt, 1);
}

__u64 fake_state_new(struct fake_interpreter *fake, __u64 interp_addr, __u64 maker_ident,
		     __u64 reused_addr)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 addr = reused_addr ?: allocate(fake, STATE_SZ + CFRAME_SZ);
	__u64 next_addr = get(fake, interp_addr, layout->interp_threads);
	__u64 serial = get(fake, interp_addr, layout->interp_last_state_serial) + 1;

	memset(fake->memory + (addr - BASE_ADDR), 0, STATE_SZ);
	fake_interpreter_put(fake, addr, layout->thread_next, next_addr);
	fake_interpreter_put(fake, addr, layout->thread_interp, interp_addr);
	fake_interpreter_put(fake, addr, layout->thread_serial, serial);
	if (layout->thread_use_cnt != PY_ABSENT)
		fake_interpreter_put(fake, addr, layout->thread_ident, maker_ident);
	fake_state_set_frame(fake, addr, 0);
	if (next_addr)
		fake_interpreter_put(fake, next_addr, layout->thread_previous, addr);
	fake_interpreter_put(fake, interp_addr, layout->interp_threads, addr);
	fake_interpreter_put(fake, interp_addr, layout->interp_last_state_serial, serial);
	return addr;
}

__u64 fake_state_new_bound(struct fake_interpreter *fake, __u64 interp_addr, __u64 ident,
			   __u64 frame_addr)
{
	__u64 addr = fake_state_new(fake, interp_addr, ident, 0);

	fake_state_bind(fake, addr, ident);
	fake_state_set_frame(fake, addr, frame_addr);
	return addr;
}

void fake_state_free(struct fake_interpreter *fake, __u64 addr)
{
	const struct py_layout *layout = &fake->runtime.layout;
	__u64 previous_addr = get(fake, addr, layout->thread_previous);
	__u64 next_addr = get(fake, addr, layout->thread_next);

	fake_state_set_frame(fake, addr, 0);
	if (previous_addr)
		fake_interpreter_put(fake, previous_addr, layout->thread_next, next_addr);
	else
		fake_interpreter_put(fake, get(fake, addr, layout->thread_interp),
				     layout->interp_threads, next_addr);
	if (next_addr)
		fake_interpreter_put(fake, next_addr, layout->thread_previous, previous_addr);
}

struct fake_interpreter *fake_interpreter_new(const struct py_release_layout *release)
{
	struct fake_interpreter *fake = alloc_zeroed(1, sizeof(*fake));
	const struct py_layout *layout = &release->walker;

	fake->reader.read = read_fake;
	fake->first_fault = UINT_MAX;
	fake->runtime = (struct py_runtime){
		.image_id = 1,
		.runtime_addr = allocate(fake, 2048),
		.code_type_addr = CODE_TYPE_ADDR,
		.layout = *layout,
	};

	__u64 interp_addr = fake_interpreter_add_interp(fake);
	__u64 chunk_addr = allocate(fake, 8UL * FRAME_SZ);

	build_frames(fake, chunk_addr);

	/* Behind another thread's state, and behind one that this thread made for a new thread. */
	__u64 state_addr =
		fake_state_new_bound(fake, interp_addr, FAKE_THREAD_POINTER, fake->leaf_frame_addr);

	fake_interpreter_put(fake, state_addr, layout->thread_chunk, chunk_addr);
	fake_interpreter_put(fake, state_addr, layout->thread_chunk_top,
			     chunk_addr + 8UL * FRAME_SZ);
	fake->interp_addr = interp_addr;
	fake->state_addr = state_addr;
	fake_state_new_bound(fake, interp_addr, 1, fake->root_frame_addr);
	fake->unbound_state_addr = fake_state_new(fake, interp_addr, FAKE_THREAD_POINTER, 0);
	return fake;
}
