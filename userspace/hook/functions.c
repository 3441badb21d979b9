#include "hook/functions.h"

#include "walk/text.h"

#define BUILTIN_SLOTS 8192
#define BUILTIN_MAX_PROBES 16
#define HIDE_MARKER "__tracebackhide__"

struct text {
	const void *data;
	struct raw_text raw;
};

/* A PyMethodDef on the heap can be freed, and another take its place. */
struct known_builtin {
	const PyMethodDef *method;
	const char *name;
	__u64 id;
};

struct code_extras code_extras = { .index = -1 };

static struct known_builtin builtins[BUILTIN_SLOTS];

bool functions_begin_session(void)
{
	bool is_renamed = PyUnstable_Code_GetExtra;

	code_extras.get = is_renamed ? PyUnstable_Code_GetExtra : _PyCode_GetExtra;
	code_extras.set = is_renamed ? PyUnstable_Code_SetExtra : _PyCode_SetExtra;
	if (code_extras.index < 0)
		code_extras.index = is_renamed ? PyUnstable_Eval_RequestCodeExtraIndex(NULL)
					       : _PyEval_RequestCodeExtraIndex(NULL);
	code_extras.session_tag = hook.session_cnt % (SESSION_TAG_CNT - 1) + 1;
	if (hook.session_cnt > 1)
		memset(builtins, 0, sizeof(builtins));
	return code_extras.index >= 0;
}

/* As CPython stores it: encoding it would fail for a file name that isn't UTF-8. */
static struct text text_of(const PyObject *string)
{
	struct text_place place;

	if (!string || !locate_str(&hook.layout, (const __u8 *)string, OBJECT_MAX_BYTES,
				   (__u64)string, &place))
		return (struct text){ "", { 0, 1, false } };
	return (struct text){ (const void *)place.data_addr,
			      { min_u64(place.size, NAME_MAX_BYTES), place.char_sz,
				place.size > NAME_MAX_BYTES } };
}

static __u64 hash_text(__u64 hash, struct text text)
{
	hash = hash_step(hash, (__u64)text.raw.size << 8 | text.raw.char_sz);
	for (size_t done = 0; done < text.raw.size; done += sizeof(__u64)) {
		__u64 word = 0;

		memcpy(&word, (const char *)text.data + done,
		       min_u64(sizeof(word), text.raw.size - done));
		hash = hash_step(hash, word);
	}
	return hash;
}

/* A ring that is full loses only names: the calls show as <unknown>, and are counted as lost. */
static __u64 send_name(struct text name, struct text file, __s32 first_line, __u32 flags,
		       enum function_role role)
{
	const __u64 top_bit = 1ULL << 63;
	__u64 hash = hash_text(hash_text((__u64)flags << 32 | (__u32)first_line, name), file);
	__u64 id = ((hash | top_bit) >> SESSION_TAG_BITS & ~ROLE_MASK) | (__u64)role << ROLE_SHIFT;

	tracer_signal(SIGNAL_NAME, &(struct hook_name){ id, (__u64)name.data, (__u64)file.data,
							name.raw, file.raw, first_line, flags });
	return id;
}

static bool has_name(PyObject *code, int names_off, const char *wanted)
{
	PyObject *names = field(code, names_off);

	for (size_t i = 0; i < (size_t)field(names, hook.layout.object_item_cnt); i++) {
		struct text name =
			text_of(field(names, hook.layout.tuple_items + (int)(i * sizeof(void *))));

		if (name.raw.size == strlen(wanted) && !memcmp(name.data, wanted, name.raw.size))
			return true;
	}
	return false;
}

/* As walk/names.h finds them. */
static __u32 flags_of(PyObject *code)
{
	int used_off = hook.layout.code_used_names;

	return has_name(code, hook.layout.code_local_names, HIDE_MARKER) * CODE_HIDES_TRACEBACK |
	       (has_name(code, used_off, "run_forever") ||
		has_name(code, used_off, "run_until_complete")) *
		       CODE_MAY_RUN_ASYNCIO |
	       (has_name(code, used_off, "exec") || has_name(code, used_off, "exec_")) *
		       CODE_MAY_RUN_QT;
}

/* code.replace(co_name=...) leaves the qualified name as it was. */
static struct text shown_name(PyObject *code)
{
	struct text qualified = text_of(field(code, hook.layout.code_name));

	if (hook.layout.code_short_name == PY_ABSENT)
		return qualified;

	struct text name = text_of(field(code, hook.layout.code_short_name));

	if (name.raw.char_sz != qualified.raw.char_sz || qualified.raw.cut)
		return qualified;
	return name.raw.size <= qualified.raw.size &&
			       !memcmp((const char *)qualified.data + qualified.raw.size -
					       name.raw.size,
				       name.data, name.raw.size)
		       ? qualified
		       : name;
}

static bool is_of_greenlet(struct text file)
{
	static const char ending[] = "/greenlet/__init__.py";
	size_t size = (sizeof(ending) - 1) * file.raw.char_sz;
	const char *at = (const char *)file.data + file.raw.size - size;

	for (size_t i = 0; file.raw.size >= size && i < sizeof(ending) - 1; i++) {
		if (at[i * file.raw.char_sz] != ending[i])
			return false;
	}
	return file.raw.size >= size;
}

__u64 name_code(PyObject *code)
{
	struct text file = text_of(field(code, hook.layout.code_filename));
	__u64 id = send_name(shown_name(code), file, int_field(code, hook.layout.code_first_line),
			     flags_of(code),
			     hook.settings.follows_tasks ? role_of_code(code) : ROLE_NONE);
	struct saved_error error = save_error();

	hook_lock();
	code_extras.set(code, code_extras.index,
			(void *)(id << SESSION_TAG_BITS | code_extras.session_tag));
	hook_unlock();
	if (is_of_greenlet(file))
		arm_for_switches();
	restore_error(error);
	return id;
}

__u64 name_region(PyObject *name)
{
	return send_name(text_of(name), text_of(NULL), 0, CODE_IS_REGION, ROLE_NONE);
}

/* In cProfile's spelling, so that figures can be compared. Returns NULL if Python fails. */
static PyObject *spell_builtin(const char *name, PyObject *self, PyObject *module)
{
	if (module && !PyType_IsSubtype(type_of(module), &PyUnicode_Type))
		module = NULL;
	if (!self)
		return module && PyUnicode_CompareWithASCIIString(module, "builtins")
			       ? PyUnicode_FromFormat("<%U.%s>", module, name)
			       : PyUnicode_FromFormat("<%s>", name);

	PyObject *key = PyUnicode_InternFromString(name);
	PyObject *member = key ? _PyType_Lookup(type_of(self), key) : NULL;

	Py_IncRef(member);

	PyObject *spelled = member ? PyObject_Repr(member) : NULL;

	Py_DecRef(member);
	Py_DecRef(key);
	if (spelled)
		return spelled;
	PyErr_Clear();
	return module ? PyUnicode_FromFormat("<built-in method %U.%s>", module, name)
		      : PyUnicode_FromFormat("<built-in method %s>", name);
}

static __u64 name_builtin(const PyMethodDef *method, PyObject *self, PyObject *module)
{
	struct saved_error error = save_error();
	PyObject *spelled = spell_builtin(method->name, self, module);
	__u64 id =
		spelled ? send_name(text_of(spelled), text_of(NULL), 0, CODE_IS_BUILTIN, ROLE_NONE)
			: TRACE_UNKNOWN;

	Py_DecRef(spelled);
	restore_error(error);
	return id;
}

__u64 builtin_id(const PyMethodDef *method, PyObject *self, PyObject *module)
{
	size_t start = (__u64)method / sizeof(*method);
	struct known_builtin *slot = NULL;

	for (size_t i = 0; i < BUILTIN_MAX_PROBES && !slot; i++) {
		struct known_builtin *at = &builtins[(start + i) % BUILTIN_SLOTS];
		const PyMethodDef *known = __atomic_load_n(&at->method, __ATOMIC_ACQUIRE);

		if (known == method && at->name == method->name)
			return at->id;
		if (!known || known == method)
			slot = at;
	}

	__u64 id = name_builtin(method, self, module);

	hook_lock();
	if (slot && (!slot->method || slot->method == method)) {
		slot->id = id;
		slot->name = method->name;
		__atomic_store_n(&slot->method, method, __ATOMIC_RELEASE);
	}
	hook_unlock();
	return id;
}
