#include "cpython/thread_names.h"

#include "cpython/objects.h"
#include "cpython/thread_states.h"
#include "util/text.h"

struct listed_thread {
	uint64_t key; /* its ident */
	uint64_t object_addr;
};

static void find_active_threads(struct interpreter *interpreter)
{
	const struct py_object_layout *layout = &interpreter->binary.layout->objects;
	uint64_t modules_addr = py_modules_addr(interpreter);
	uint64_t stamp = py_dict_stamp(interpreter, modules_addr);

	if (stamp == interpreter->searched_modules_stamp)
		return;

	uint64_t module_addr = py_dict_get(interpreter, modules_addr, "threading");

	/* A module that is there but still being imported is worth another look. */
	if (!module_addr)
		interpreter->searched_modules_stamp = stamp;
	interpreter->active_threads_addr =
		py_dict_get(interpreter,
			    py_read_word(interpreter, module_addr, layout->module_dict), "_active");
}

void py_thread_directory_read(struct interpreter *interpreter, struct py_thread_directory *out)
{
	struct py_items active = { 0 };

	*out = (struct py_thread_directory){ interpreter, TABLE_OF(struct listed_thread) };
	if (!interpreter->active_threads_addr)
		find_active_threads(interpreter);
	py_dict_items(interpreter, interpreter->active_threads_addr, &active);
	/* An int below 2^61 is its own hash, so the keys need no reading, however many they are. */
	vec_for_each(item, &active.items) {
		struct listed_thread *thread = table_upsert(&out->threads, &item->key_hash);

		thread->object_addr = item->value_addr;
	}
	free(active.items.items);
}

void py_thread_directory_free(struct py_thread_directory *directory)
{
	table_clear(&directory->threads);
}

char *py_thread_directory_name(const struct py_thread_directory *directory, uint64_t thread_pointer)
{
	const struct listed_thread *thread = py_find_by_thread(&directory->threads, thread_pointer);

	if (!thread)
		return NULL;
	return py_read_str(directory->interpreter,
			   py_instance_get(directory->interpreter, thread->object_addr, "_name"));
}

char *py_thread_default_name(bool is_python_main, const char *kernel_name)
{
	return is_python_main ? alloc_string("MainThread")
			      : text_from_bytes(kernel_name, strlen(kernel_name));
}
