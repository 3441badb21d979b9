/*
 * Samples allocations, for --memory. It wraps the functions of CPython's three allocators and of
 * numpy's, counts bytes down, and fires a probe when the count runs out. It never calls into the
 * interpreter from there, but to put the old functions back once no recorder hears the probe.
 *
 * Only the functions are changed, never their context. So a thread that meets a half-changed
 * allocator makes a right call either way, and no thread has to be stopped.
 */
#include "allocation_mark.h"
#include "hook/sampled_blocks.h"

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <sys/sdt.h>

#define SHARD_BITS 6
/* pymalloc passes larger requests on to the raw allocator, which must not count them again. */
#define NEVER_PASSED_ON_SZ 448
#define NUMPY_DEFAULT_HANDLER_INDEX 306

/* The first three are CPython's own numbers. */
enum domain {
	DOMAIN_RAW,
	DOMAIN_MEM,
	DOMAIN_OBJECT,
	DOMAIN_NUMPY,
	DOMAIN_CNT,
};

/* numpy's free() also takes a size. The others ignore that argument. */
struct allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block, size_t size);
};

struct numpy_handler {
	char name[127];
	__u8 version;
	struct allocator allocator;
};

/* Threads that share one may lose a few bytes of its count. That is cheaper than a lock. */
static struct shard {
	__s64 left_bytes;
	void *counting_thread; /* that is inside a call which has been counted already */
	__u64 random_state;
} __attribute__((aligned(64))) shards[1 << SHARD_BITS];

/* The kernel keeps this above zero for as long as any recorder is attached to the probe. */
__attribute__((section(".probes"))) volatile unsigned short pitviper_allocation_semaphore;

static struct allocator originals[DOMAIN_CNT];
static const struct allocator wrappers[DOMAIN_CNT];
static struct allocator *numpy_allocator;
static struct sampled_blocks *sampled; /* never freed, since a thread may be reading it */
static bool is_finalizing;

HOT_PATH struct shard *own_shard(void)
{
	return &shards[(__u64)__builtin_thread_pointer() * 0x9e3779b97f4a7c15ULL >>
		       (64 - SHARD_BITS)];
}

static __attribute__((noinline)) void fire(enum allocation_mark_kind kind, const void *block,
					   size_t size)
{
	if (!is_finalizing)
		STAP_PROBE3(pitviper, allocation, kind, block, size);
}

/* Exponential. The hook has no libm, and this series is right to five digits. */
static __s64 draw_gap_bytes(struct shard *shard)
{
	__u64 bits = hash_pair(shard->random_state++, arch_ticks()) | 1;
	int zero_cnt = __builtin_clzll(bits);
	double fraction = (double)(bits << zero_cnt >> 1) / 0x1p63;
	double ratio = (1 - fraction) / (1 + fraction), square = ratio * ratio;
	double logarithm = zero_cnt * 0.693147180560 +
			   2 * ratio * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square / 7)));

	return (__s64)(logarithm * MEMORY_GAP_BYTES) + 1;
}

static struct allocator get_allocator(enum domain domain)
{
	struct allocator allocator = { 0 };

	if (domain != DOMAIN_NUMPY)
		PyMem_GetAllocator(domain, &allocator);
	else if (numpy_allocator)
		allocator = *numpy_allocator;
	return allocator;
}

static void set_functions(enum domain domain, struct allocator functions)
{
	functions.context = originals[domain].context;
	order_accesses();
	if (domain == DOMAIN_NUMPY)
		*numpy_allocator = functions;
	else
		PyMem_SetAllocator(domain, &functions);
}

/* One that another tool has wrapped in turn stays, and only passes its calls on. */
static void unwrap_all(void)
{
	for (enum domain domain = 0; domain < DOMAIN_CNT; domain++) {
		if (get_allocator(domain).malloc == wrappers[domain].malloc)
			set_functions(domain, originals[domain]);
	}
}

/* Returns the shard that end_counted() needs, or NULL if an outer call has counted these bytes. */
HOT_PATH struct shard *begin_counted(void)
{
	struct shard *shard = own_shard();

	if (shard->counting_thread == __builtin_thread_pointer())
		return NULL;
	shard->counting_thread = __builtin_thread_pointer();
	return shard;
}

static void *end_counted(enum domain domain, struct shard *shard, void *block, size_t size)
{
	if (!shard)
		return block;
	if (shard->counting_thread == __builtin_thread_pointer())
		shard->counting_thread = NULL;
	if (!block || (shard->left_bytes -= (__s64)size) > 0)
		return block;
	shard->left_bytes = draw_gap_bytes(shard);
	if (pitviper_allocation_semaphore)
		fire(sampled_blocks_replace(sampled, NULL, block) ? BLOCK_ALLOCATED
								  : BLOCK_ALLOCATED_UNWATCHED,
		     block, size);
	else if (domain == DOMAIN_MEM || domain == DOMAIN_OBJECT) /* so the thread has its state */
		unwrap_all();
	return block;
}

/* Nearly every call ends here. The raw allocator's may be inside another. */
HOT_PATH bool count_quickly(enum domain domain, size_t size)
{
	struct shard *shard = own_shard();

	if (domain == DOMAIN_RAW || domain == DOMAIN_NUMPY || size > NEVER_PASSED_ON_SZ ||
	    shard->left_bytes <= (__s64)size)
		return false;
	shard->left_bytes -= (__s64)size;
	return true;
}

static __attribute__((noinline)) void *malloc_slowly(void *context, size_t size, enum domain domain)
{
	struct shard *shard = begin_counted();

	return end_counted(domain, shard, originals[domain].malloc(context, size), size);
}

static void *counted_calloc(void *context, size_t count, size_t size, enum domain domain)
{
	struct shard *shard = begin_counted();

	return end_counted(domain, shard, originals[domain].calloc(context, count, size),
			   count * size);
}

/* Before the block is free, so that the recorder hears of that before of its next use. */
static void forget(void *block)
{
	if (block && sampled_blocks_replace(sampled, block, NULL) && pitviper_allocation_semaphore)
		fire(BLOCK_FREED, block, 0);
}

static void *counted_realloc(void *context, void *block, size_t size, enum domain domain)
{
	struct shard *shard = begin_counted();

	if (sampled_blocks_may_have(sampled, block))
		forget(block);
	return end_counted(domain, shard, originals[domain].realloc(context, block, size), size);
}

static __attribute__((noinline)) void free_slowly(void *context, void *block, size_t size,
						  enum domain domain)
{
	forget(block);
	originals[domain].free(context, block, size);
}

/* clang-format off */
#define DEFINE_WRAPPERS(name, domain)                                                              \
	static void *name##_malloc(void *context, size_t size)                                     \
	{                                                                                          \
		return likely(count_quickly(domain, size))                                         \
			? originals[domain].malloc(context, size)                                  \
			: malloc_slowly(context, size, domain);                                    \
	}                                                                                          \
	static void *name##_calloc(void *context, size_t count, size_t size)                       \
	{                                                                                          \
		return counted_calloc(context, count, size, domain);                               \
	}                                                                                          \
	static void *name##_realloc(void *context, void *block, size_t size)                       \
	{                                                                                          \
		return counted_realloc(context, block, size, domain);                              \
	}                                                                                          \
	static void name##_free(void *context, void *block, size_t size)                           \
	{                                                                                          \
		if (likely(!sampled_blocks_may_have(sampled, block)))                              \
			originals[domain].free(context, block, size);                              \
		else                                                                               \
			free_slowly(context, block, size, domain);                                 \
	}
#define WRAPPERS(name) { NULL, name##_malloc, name##_calloc, name##_realloc, name##_free }

DEFINE_WRAPPERS(raw, DOMAIN_RAW)
DEFINE_WRAPPERS(mem, DOMAIN_MEM)
DEFINE_WRAPPERS(object, DOMAIN_OBJECT)
DEFINE_WRAPPERS(numpy, DOMAIN_NUMPY)

static const struct allocator wrappers[DOMAIN_CNT] = {
	WRAPPERS(raw), WRAPPERS(mem), WRAPPERS(object), WRAPPERS(numpy)
};
/* clang-format on */

/*
 * Since an earlier recording, tracemalloc may have wrapped the wrapper. To wrap it
 * twice would make an endless circle of calls, so a trial call finds out.
 */
static bool is_wrapped(enum domain domain, const struct allocator *current)
{
	struct shard *shard = own_shard();

	if (!originals[domain].malloc)
		return false;

	__s64 left_bytes = read_once(shard->left_bytes);

	current->free(current->context, current->malloc(current->context, 1), 1);
	return current->malloc == wrappers[domain].malloc ||
	       read_once(shard->left_bytes) != left_bytes;
}

static void wrap(enum domain domain)
{
	struct allocator current = get_allocator(domain);

	if (!current.malloc || is_wrapped(domain, &current))
		return;
	originals[domain] = current;
	set_functions(domain, wrappers[domain]);
}

PyObject *allocations_start(PyObject *self, PyObject *nothing)
{
	struct allocator current = get_allocator(DOMAIN_OBJECT);

	/* A tool that is there first drops the wrappers when it leaves, and frees would go unseen.
	 */
	if (_PyMem_GetCurrentAllocatorName && !_PyMem_GetCurrentAllocatorName() &&
	    !is_wrapped(DOMAIN_OBJECT, &current)) {
		fire(SAMPLING_IS_DECLINED, NULL, 0);
		return PyBool_FromLong(false);
	}
	if (!sampled) {
		sampled = PyMem_RawCalloc(1, sizeof(*sampled));
		if (!sampled)
			return PyErr_NoMemory();
		for (struct shard *shard = shards; shard < shards + (1 << SHARD_BITS); shard++)
			shard->left_bytes = draw_gap_bytes(shard);
	}
	/* Frees went unseen while the wrappers were off. */
	if (current.malloc != wrappers[DOMAIN_OBJECT].malloc) {
		for (size_t i = 0; i < sizeof(sampled->slots) / sizeof(*sampled->slots); i++) {
			void *block = read_once(sampled->slots[i]);

			if (block)
				sampled_blocks_replace(sampled, block, NULL);
		}
	}
	for (enum domain domain = 0; domain < DOMAIN_CNT; domain++)
		wrap(domain);
	fire(SAMPLING_BEGINS, NULL, 0);
	return PyBool_FromLong(true);
}

/*
 * Before 2.5, numpy calls malloc itself. This takes the capsule of its C API, of release 1.22 or
 * later, and returns False while numpy has yet to make its handler.
 */
PyObject *allocations_add_numpy(PyObject *self, PyObject *capsule)
{
	PyObject ***api = PyCapsule_GetPointer(capsule, NULL);
	PyObject *made = api ? *api[NUMPY_DEFAULT_HANDLER_INDEX] : NULL;
	struct numpy_handler *handler = made ? PyCapsule_GetPointer(made, "mem_handler") : NULL;

	/* It runs inside the program's own imports, which must not fail. */
	PyErr_Clear();
	if (handler && handler->version == 1) {
		numpy_allocator = &handler->allocator;
		wrap(DOMAIN_NUMPY);
	}
	return PyBool_FromLong(handler != NULL);
}

PyObject *allocations_are_heard(PyObject *self, PyObject *nothing)
{
	return PyBool_FromLong(pitviper_allocation_semaphore);
}

void allocations_stop_at_exit(void)
{
	is_finalizing = true;
}
