#include "hook/asyncio.h"

#include "hook/frames.h"
#include "walk/future_fields.h"
#include "walk/text.h"

#include <stdlib.h>

#define DEFAULT_NAME_PREFIX "Task-"

/* They last as long as asyncio does, and hold no task for longer than it would. */
static PyObject *get_running_loop, *current_tasks, *registry, *c_task_type;

static bool has_type_name(const PyObject *type, const char *name)
{
	return !strcmp(field(type, hook.tasks.type_name), name);
}

static PyObject *module_dict(const char *name)
{
	PyObject *modules = PySys_GetObject("modules");
	PyObject *module = modules ? PyDict_GetItemString(modules, name) : NULL;

	return module && type_of(module) == &PyModule_Type ? field(module, hook.objects.module_dict)
							   : NULL;
}

static void keep_globals(PyObject *of_tasks, PyObject *of_c_module)
{
	PyObject *getter = PyDict_GetItemString(of_c_module, "_get_running_loop");
	PyObject *current = PyDict_GetItemString(of_tasks, "_current_tasks");
	PyObject *set = PyDict_GetItemString(of_tasks, "_scheduled_tasks")
				?: PyDict_GetItemString(of_tasks, "_all_tasks");

	if (!getter || type_of(getter) != &PyCFunction_Type || !current ||
	    type_of(current) != &PyDict_Type || !set)
		return;
	Py_IncRef(getter);
	Py_IncRef(current);
	Py_IncRef(set);
	current_tasks = current;
	registry = set;
	__atomic_store_n(&get_running_loop, getter, __ATOMIC_RELEASE);
}

bool asyncio_find(void)
{
	if (hook.is_finalizing)
		return false;
	if (likely(__atomic_load_n(&get_running_loop, __ATOMIC_ACQUIRE)))
		return true;

	struct saved_error error = save_error();
	PyObject *of_tasks = module_dict("asyncio.tasks");
	PyObject *of_c_module = of_tasks ? module_dict("_asyncio") : NULL;

	/* Until it has this name, the module has not taken the C module's globals for its own. */
	if (of_c_module && PyDict_GetItemString(of_tasks, "_c_register_task"))
		keep_globals(of_tasks, of_c_module);
	restore_error(error);
	return get_running_loop;
}

PyObject *asyncio_running_loop(void)
{
	if (!get_running_loop || hook.is_finalizing)
		return NULL;
	if (hook.tasks.thread_running_loop != PY_ABSENT) {
		PyObject *loop = field(PyThreadState_Get(), hook.tasks.thread_running_loop);

		return loop == Py_None ? NULL : loop;
	}

	const PyMethodDef *method = field(get_running_loop, hook.objects.builtin_method);
	struct saved_error error = save_error();
	PyObject *loop = method->function(field(get_running_loop, hook.objects.builtin_self), NULL);

	restore_error(error);
	Py_DecRef(loop);
	return loop == Py_None ? NULL : loop;
}

PyObject *asyncio_current_task(PyObject *loop)
{
	PyObject *task = hook.tasks.thread_running_task == PY_ABSENT
				 ? NULL
				 : field(PyThreadState_Get(), hook.tasks.thread_running_task);

	return task ?: PyDict_GetItem(current_tasks, loop);
}

bool asyncio_is_registry(const PyObject *set)
{
	return set == registry;
}

PyObject *asyncio_linked_task(const struct task_link *link)
{
	return (PyObject *)((char *)link - hook.tasks.object_sz -
			    (WORDS_BEFORE_TASK_FIELDS_314 + TASK_LINK) * sizeof(void *));
}

static PyObject *nth_field(const PyObject *object, int index)
{
	return field(object, hook.tasks.object_sz + index * (int)sizeof(void *));
}

static bool is_generator(const PyObject *object)
{
	return type_of(object) == &PyCoro_Type || type_of(object) == &PyGen_Type;
}

static signed char state_of(const PyObject *generator)
{
	return *((const signed char *)generator + hook.tasks.generator_state);
}

/* Returns NULL once it has finished. */
static const void *frame_of(const PyObject *generator)
{
	if (hook.tasks.generator_frame == PY_ABSENT)
		return field(generator, hook.tasks.generator_frame_pointer);
	return state_of(generator) > hook.tasks.state_executing
		       ? NULL
		       : (const char *)generator + hook.tasks.generator_frame;
}

bool coroutine_frame_is_suspended(const void *frame)
{
	const struct py_task_layout *layout = &hook.tasks;

	if (layout->generator_frame != PY_ABSENT)
		return state_of((const PyObject *)((const char *)frame - layout->generator_frame)) <
		       layout->state_executing;
	if (layout->frame_state != PY_ABSENT)
		return *((const signed char *)frame + layout->frame_state) <
		       layout->state_executing;
	return field(frame, layout->frame_stack_end);
}

bool coroutine_is_item(const PyObject *yielded)
{
	return has_type_name(type_of(yielded), "async_generator_wrapped_value");
}

/* Of an instance itself, so that no property runs, and the instance keeps it alive. */
static PyObject *own_attribute(PyObject *object, const char *name)
{
	struct saved_error error = save_error();
	PyObject *key = PyUnicode_InternFromString(name);
	const PyObject *of_class = key ? _PyType_Lookup(type_of(object), key) : NULL;
	PyObject *value = key && (!of_class || of_class == Py_None)
				  ? PyObject_GenericGetAttr(object, key)
				  : NULL;

	Py_DecRef(value);
	Py_DecRef(key);
	restore_error(error);
	return value;
}

static bool is_c_task(const PyObject *task)
{
	for (PyObject *type = type_of(task); type; type = field(type, hook.tasks.type_base)) {
		if (!c_task_type && has_type_name(type, "_asyncio.Task")) {
			Py_IncRef(type);
			c_task_type = type;
		}
		if (type == c_task_type)
			return true;
	}
	return false;
}

static PyObject *c_task_field(const PyObject *task, enum task_field which)
{
	const PyObject *future_type = field(c_task_type, hook.tasks.type_base);

	return field(task,
		     (int)task_field_offset((__u64)field(future_type, hook.objects.type_basic_sz),
					    hook.minor, which));
}

bool asyncio_read_task(PyObject *task, struct task_facts *out)
{
	*out = is_c_task(task) ? (struct task_facts){ task, nth_field(task, FUTURE_LOOP),
						      c_task_field(task, TASK_COROUTINE),
						      c_task_field(task, TASK_NAME) }
			       : (struct task_facts){ task, own_attribute(task, "_loop"),
						      own_attribute(task, "_coro"),
						      own_attribute(task, "_name") };
	if (!out->coroutine || out->coroutine == Py_None)
		return false;
	out->frame = is_generator(out->coroutine) ? frame_of(out->coroutine) : NULL;
	out->key = is_generator(out->coroutine) ? out->frame : out->coroutine;
	out->has_run = out->frame && frame_has_run(out->frame);
	if (out->name && type_of(out->name) == &PyLong_Type)
		out->number = PyLong_AsUnsignedLongMask(out->name);
	return out->key;
}

PyObject *asyncio_given_name(const struct task_facts *facts)
{
	const size_t prefix_sz = strlen(DEFAULT_NAME_PREFIX);
	struct text_place text;

	if (!facts->name || !PyType_IsSubtype(type_of(facts->name), &PyUnicode_Type) ||
	    !locate_str(&hook.layout, (const __u8 *)facts->name, OBJECT_MAX_BYTES,
			(__u64)facts->name, &text) ||
	    !text.size)
		return NULL;

	const char *data = (const char *)text.data_addr;

	/* Some releases make this of a name that wasn't given, if there is a task factory. */
	if (text.char_sz == 1 && !strcmp(data, "None"))
		return NULL;
	if (text.char_sz == 1 && text.size > prefix_sz &&
	    !memcmp(data, DEFAULT_NAME_PREFIX, prefix_sz) &&
	    strspn(data + prefix_sz, "0123456789") == text.size - prefix_sz)
		return NULL;
	return facts->name;
}

struct visitor {
	const PyObject *loop;
	void (*visit)(void *context, const struct task_facts *);
	void *context;
};

/* Takes the reference. */
static void visit_task(const struct visitor *visitor, PyObject *task)
{
	struct task_facts facts;

	/* Another loop's task may be running, so only its loop is safe to look at. */
	if (task && task != Py_None &&
	    (is_c_task(task) ? nth_field(task, FUTURE_LOOP) : own_attribute(task, "_loop")) ==
		    visitor->loop &&
	    asyncio_read_task(task, &facts))
		visitor->visit(visitor->context, &facts);
	Py_DecRef(task);
}

/* A visit can let other threads run, and they can unlink a task. */
static void visit_linked_tasks(const struct visitor *visitor)
{
	const struct task_link *head = asyncio_own_tasks();
	size_t count = 0;

	for (const struct task_link *link = head->next; link != head; link = link->next)
		count++;

	PyObject **tasks = count ? calloc(count, sizeof(void *)) : NULL;

	count = 0;
	for (const struct task_link *link = head->next; tasks && link != head; link = link->next) {
		if (PyUnstable_TryIncRef(asyncio_linked_task(link)))
			tasks[count++] = asyncio_linked_task(link);
	}
	for (size_t i = 0; i < count; i++)
		visit_task(visitor, tasks[i]);
	free(tasks);
}

void asyncio_visit_tasks(const PyObject *loop,
			 void (*visit)(void *context, const struct task_facts *), void *context)
{
	const struct visitor visitor = { loop, visit, context };
	struct saved_error error = save_error();
	PyObject *set = own_attribute(registry, "data");
	PyObject *references = set && type_of(set) == &PySet_Type ? PySequence_List(set) : NULL;

	for (ssize_t i = 0; references && i < PyList_Size(references); i++) {
		PyObject *reference = PyList_GetItem(references, i);

		if (type_of(reference) == &_PyWeakref_RefType)
			visit_task(&visitor, PyObject_CallFunction(reference, NULL));
	}
	Py_DecRef(references);
	if (hook.tasks.thread_tasks != PY_ABSENT)
		visit_linked_tasks(&visitor);
	restore_error(error);
}

/* The generator that an awaited object stands for, or NULL. */
static PyObject *unwrap(PyObject *awaited)
{
	const PyObject *type = type_of(awaited);

	if (has_type_name(type, "coroutine_wrapper") ||
	    has_type_name(type, "async_generator_asend") ||
	    has_type_name(type, "async_generator_athrow"))
		return nth_field(awaited, 0);
	return is_generator(awaited) ? awaited : NULL;
}

static PyObject *awaited_by(PyObject *generator)
{
	const char *name = type_of(generator) == &PyCoro_Type  ? "cr_await"
			   : type_of(generator) == &PyGen_Type ? "gi_yieldfrom"
							       : "ag_await";
	struct saved_error error = save_error();
	PyObject *awaited = attribute_of(generator, name);

	Py_DecRef(awaited);
	restore_error(error);
	return awaited;
}

size_t coroutine_chain(PyObject *coroutine, const void **out_frames, size_t max_cnt)
{
	size_t count = 0;

	for (PyObject *at = coroutine; at && count < max_cnt && (at = unwrap(at));
	     at = awaited_by(at)) {
		const void *frame = frame_of(at);

		if (!frame || !coroutine_frame_is_suspended(frame))
			break;
		out_frames[count++] = frame;
	}
	return count;
}
