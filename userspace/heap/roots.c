#include "heap/roots.h"

#include "cpython/locals.h"
#include "cpython/objects.h"
#include "cpython/thread_states.h"
#include "cpython/walker.h"
#include "util/text.h"

struct root_visit {
	const struct interpreter *interpreter;
	root_visitor *visit;
	void *context;
	const char *owner;
	uint64_t frame_addr;
};

static void visit_module(const struct root_visit *roots, uint64_t module_addr)
{
	const struct interpreter *interpreter = roots->interpreter;
	uint64_t dict_addr =
		py_read_word(interpreter, module_addr, interpreter->heap.objects.module_dict);
	char *name = py_read_str(interpreter, py_dict_get(interpreter, dict_addr, "__name__"));
	struct py_items globals = { 0 };

	if (!name)
		return;
	py_dict_items(interpreter, dict_addr, &globals);
	vec_for_each(global, &globals.items)
		roots->visit(roots->context, name, global->key_addr, global->value_addr);
	roots->visit(roots->context, name, 0, dict_addr);
	free(globals.items.items);
	free(name);
}

/* importlib moves a module to the end of sys.modules once it has run, but not __main__. */
void roots_visit_globals(struct heap_view *view, root_visitor *visit, void *context)
{
	const struct interpreter *interpreter = &view->interpreter;
	const struct root_visit roots = { interpreter, visit, context };
	uint64_t modules_addr = py_modules_addr(interpreter);
	uint64_t main_addr = py_dict_get(interpreter, modules_addr, "__main__");
	struct py_items modules = { 0 };

	py_dict_items(interpreter, modules_addr, &modules);
	vec_for_each(module, &modules.items) {
		if (module->value_addr != main_addr)
			visit_module(&roots, module->value_addr);
	}
	visit_module(&roots, main_addr);
	free(modules.items.items);
}

static void visit_local(void *context, uint64_t name_addr, uint64_t slot, bool has_cell)
{
	const struct root_visit *roots = context;

	roots->visit(roots->context, roots->owner, name_addr,
		     py_read_slot(&roots->interpreter->heap, roots->frame_addr, slot));
}

static void visit_frame(struct root_visit roots, uint64_t frame_addr, uint64_t code_addr)
{
	const struct interpreter *interpreter = roots.interpreter;
	const struct py_layout *layout = &interpreter->runtime.layout;
	char *name =
		py_read_str(interpreter, py_read_word(interpreter, code_addr, layout->code_name));
	char *file = py_read_str(interpreter,
				 py_read_word(interpreter, code_addr, layout->code_filename));

	if (name && file) {
		char *owner = alloc_format("%s:%s.<locals>", text_base_name(file), name);

		roots.owner = owner;
		roots.frame_addr = frame_addr;
		py_visit_locals(&interpreter->heap, code_addr, visit_local, &roots);
		free(owner);
	}
	free(name);
	free(file);
}

void roots_visit_threads(struct heap_view *view, root_visitor *visit, void *context)
{
	const struct interpreter *interpreter = &view->interpreter;
	const struct py_task_layout *layout = &interpreter->heap.tasks;
	const struct root_visit roots = { interpreter, visit, context };
	struct table states = TABLE_OF(struct py_thread_state);
	struct walk *walk = walker_new();

	py_thread_states_read(interpreter, &states);
	table_for_each(const struct py_thread_state, state, &states) {
		uint64_t addr = state->place.state_addr;

		walker_read_stack(walk,
				  &(struct walker_request){ .memory = interpreter->heap.memory,
							    .runtime = &interpreter->runtime,
							    .thread_pointer = state->key,
							    .thread = state->place });
		/* Outermost first: a caller that has passed a container on is the one that keeps
		 * it. */
		for (size_t i = walk->stack.frame_cnt; i--;)
			visit_frame(roots, walk->frame_addrs[i], walk->code_addrs[i]);
		visit(context, "<thread-local data>", 0,
		      py_read_word(interpreter, addr, layout->thread_dict));
		visit(context, "<context variables>", 0,
		      py_read_word(interpreter, addr,
				   layout->thread_context_version - (int64_t)WORD_BYTES));
	}
	walker_free(walk);
	table_clear(&states);
}
