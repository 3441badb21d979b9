/*
 * Lists every system call that loading and running the hook takes, and the room that it needs.
 *
 * tests/e2e/test_trace_seccomp.py runs the hook under a filter that kills for any other call, so a
 * call that is missing here fails that test.
 */
#include "injection/hook_safety.h"

#include "cpython/remote_script.h"
#include "kernel/inspector.h"
#include "target/headroom.h"
#include "target/seccomp.h"
#include "util/priority_lock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define MIB (1024.0 * 1024)
/* The library, the script's objects and the first block. */
#define ENTRY_BYTES (1ULL << 20)
#define ENTRY_DESCRIPTOR_CNT 1ULL
/* The hook takes at most one part in so many of what a limit leaves free. */
#define ROOM_FACTOR 4

enum occasion {
	FOR_LOADING = 1, /* made by the interpreter, the dynamic linker and malloc */
	FOR_FREE_THREADING = 2,
	FOR_SIGNAL = 4,
	FOR_MAPPING = 8,
	FOR_UNMAPPING = 16,
	FOR_SLEEPING = 32,
	FOR_MUSL = 64, /* its loader's, beside those of FOR_LOADING */
};

struct needed_call {
	uint64_t occasions;
	const char *name;
	struct seccomp_call call;
	bool may_fail; /* an error does no harm */
};

#define CALL(name)                                                                                 \
#name,                                                                                     \
	{                                                                                          \
		__NR_##name                                                                        \
	}
#define CALL_WITH(name, index, value)                                                              \
#name,                                                                                     \
	{                                                                                          \
		__NR_##name, 1 << (index),                                                         \
		{                                                                                  \
			[index] = (value)                                                          \
		}                                                                                  \
	}
#define MMAP(protection, flags)                                                                    \
	"mmap",                                                                                    \
	{                                                                                          \
		__NR_mmap, 3 << 2,                                                                 \
		{                                                                                  \
			[2] = (protection), (flags)                                                \
		}                                                                                  \
	}
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define LIBRARY_PART (MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE)

static const struct needed_call needed_calls[] = {
	{ FOR_LOADING, CALL_WITH(openat, 2, O_RDONLY | O_CLOEXEC) },
	/* glibc has gone from the first to the second, and back. */
	{ FOR_LOADING, CALL(fstat) },
	{ FOR_LOADING, CALL(newfstatat) },
	{ FOR_LOADING, CALL(lseek) },
	{ FOR_LOADING, CALL(read) },
	{ FOR_LOADING, CALL(close) },
	{ FOR_LOADING, MMAP(PROT_READ, MAP_PRIVATE | MAP_DENYWRITE) },
	{ FOR_LOADING, MMAP(PROT_READ, LIBRARY_PART) },
	{ FOR_LOADING, MMAP(PROT_READ | PROT_EXEC, LIBRARY_PART) },
	{ FOR_LOADING, MMAP(READ_WRITE, LIBRARY_PART) },
	{ FOR_LOADING, MMAP(READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS) },
	{ FOR_LOADING, CALL_WITH(mprotect, 2, PROT_READ) },
	{ FOR_LOADING, CALL(brk), .may_fail = true },
	{ FOR_LOADING, MMAP(READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS) },
	{ FOR_LOADING, CALL_WITH(mprotect, 2, READ_WRITE) },
	/* The interpreter's locks. */
	{ FOR_LOADING, CALL(futex) },
	{ FOR_FREE_THREADING, CALL(sched_yield), .may_fail = true },

	{ FOR_MUSL, CALL(open) },
	{ FOR_MUSL, CALL_WITH(fcntl, 1, F_SETFD), .may_fail = true },
	{ FOR_MUSL, MMAP(PROT_READ, MAP_PRIVATE) },
	{ FOR_MUSL, MMAP(PROT_READ, MAP_PRIVATE | MAP_FIXED) },
	{ FOR_MUSL, MMAP(PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED) },
	{ FOR_MUSL, MMAP(READ_WRITE, MAP_PRIVATE | MAP_FIXED) },
	{ FOR_MUSL, CALL(rt_sigprocmask) },
	{ FOR_MUSL, CALL(rt_sigaction) },
	/* Where this fails, musl signals every thread, which would cut their waits short. */
	{ FOR_MUSL, CALL(membarrier) },

	{ FOR_SIGNAL, CALL(rt_sigreturn) },
	/* To the descriptor of signal.set_wakeup_fd(). */
	{ FOR_SIGNAL, CALL_WITH(write, 2, 1) },
	/* The module's open() asks whether the script is a terminal. */
	{ FOR_SIGNAL, CALL_WITH(ioctl, 1, TCGETS), .may_fail = true },

	{ FOR_MAPPING, MMAP(READ_WRITE, MAP_SHARED | MAP_ANONYMOUS) },
	{ FOR_MAPPING, CALL_WITH(madvise, 2, MADV_WIPEONFORK) },
	{ FOR_MAPPING, CALL_WITH(madvise, 2, MADV_DONTFORK) },
	{ FOR_MAPPING | FOR_UNMAPPING, CALL(munmap) },
	{ FOR_SLEEPING, CALL(clock_nanosleep) },
};

struct hook_safety {
	pthread_mutex_t inspector_lock;
	struct inspector *inspector;
	struct cgroup_mount memory_mount;
	bool has_memory_mount;
};

struct hook_safety *hook_safety_new(struct failure *failure)
{
	struct inspector *inspector = inspector_new(failure);

	if (!inspector)
		return NULL;

	struct hook_safety *safety = alloc_zeroed(1, sizeof(*safety));

	priority_lock_init(&safety->inspector_lock);
	safety->inspector = inspector;
	safety->has_memory_mount = cgroup_mount_find("memory", &safety->memory_mount);
	return safety;
}

void hook_safety_free(struct hook_safety *safety)
{
	if (safety)
		inspector_free(safety->inspector);
	free(safety);
}

static struct seccomp_verdict judge(const struct filter_dump *dump, const struct seccomp_call *call)
{
	struct seccomp_verdict worst = { dump->is_strict ? SECCOMP_KILLS : SECCOMP_ALLOWS };

	for (uint64_t at = 0; at < dump->word_cnt; at += 1 + dump->words[at]) {
		struct seccomp_verdict verdict = seccomp_judge(
			(const struct sock_filter *)&dump->words[at + 1], dump->words[at], call);

		if (verdict.outcome > worst.outcome)
			worst = verdict;
	}
	return worst;
}

static bool explain_filter(pid_t pid, const char *call_name, struct seccomp_verdict verdict,
			   struct failure *failure)
{
	char effect[96];

	if (verdict.outcome == SECCOMP_FAILS)
		snprintf(effect, sizeof(effect), "returns an error (%s) for",
			 strerror(verdict.error));
	else
		snprintf(effect, sizeof(effect), "%s",
			 verdict.outcome == SECCOMP_KILLS ? "may kill it for"
							  : "leaves it to a supervisor to allow");
	return fail(failure,
		    "process %d has a seccomp filter that %s the system call %s, which the hook "
		    "needs. Allow that call, or use a plain 'pitviper record', which makes none in "
		    "a target.",
		    pid, effect, call_name);
}

static bool check_dump(const struct filter_dump *dump, pid_t pid, unsigned occasions,
		       struct failure *failure)
{
	if (dump->is_incomplete)
		return fail(
			failure,
			"process %d has seccomp filters that pitviper can't read whole, so they "
			"might kill it for the hook's system calls. Use a plain 'pitviper record'.",
			pid);
	if (dump->lacks_ticks && occasions & FOR_LOADING)
		return fail(
			failure,
			"process %d has turned off its access to the CPU's clock, by PR_SET_TSC or "
			"seccomp's strict mode, and the hook would crash it. Use a plain 'pitviper "
			"record'.",
			pid);
	for (size_t i = 0; i < ARRAY_LEN(needed_calls); i++) {
		const struct needed_call *needed = &needed_calls[i];

		if (!(needed->occasions & occasions))
			continue;

		struct seccomp_verdict verdict = judge(dump, &needed->call);

		if (verdict.outcome > (needed->may_fail ? SECCOMP_FAILS : SECCOMP_ALLOWS))
			return explain_filter(pid, needed->name, verdict, failure);
	}
	return true;
}

static bool check_filters(struct hook_safety *safety, pid_t pid, pid_t tid, unsigned occasions,
			  struct failure *failure)
{
	pthread_mutex_lock(&safety->inspector_lock);

	const struct filter_dump *dump =
		inspector_read_filters(safety->inspector, pid, tid, failure);
	bool is_allowed = dump && check_dump(dump, pid, occasions, failure);

	pthread_mutex_unlock(&safety->inspector_lock);
	return is_allowed;
}

static bool check_size(pid_t pid, const char *limit_name, struct headroom room, uint64_t wanted_sz,
		       struct failure *failure)
{
	return headroom_has(room, wanted_sz) ||
	       fail(failure,
		    "process %d is too near %s: it has used %.1f of %.1f MiB, and the hook needs "
		    "%.1f MiB to be free. Raise the limit, or use a plain 'pitviper record'.",
		    pid, limit_name, (double)room.used / MIB, (double)room.limit / MIB,
		    (double)wanted_sz / MIB);
}

static bool check_memory(const struct hook_safety *safety, pid_t pid, pid_t tid, uint64_t size,
			 struct failure *failure)
{
	const struct cgroup_mount *mount = safety->has_memory_mount ? &safety->memory_mount : NULL;
	uint64_t wanted_sz = min_u64(size, UINT32_MAX) * ROOM_FACTOR;

	return check_size(pid, "its limit on address space (RLIMIT_AS, ulimit -v)",
			  headroom_of_address_space(tid), wanted_sz, failure) &&
	       check_size(pid, "its cgroup's memory limit",
			  headroom_of_cgroup_memory(mount, tid, wanted_sz), wanted_sz, failure);
}

static bool check_descriptors(pid_t pid, struct headroom room, struct failure *failure)
{
	return headroom_has(room, ENTRY_DESCRIPTOR_CNT * ROOM_FACTOR) ||
	       fail(failure,
		    "process %d is too near its limit on open descriptors (RLIMIT_NOFILE, ulimit "
		    "-n): it uses %" PRIu64 " of %" PRIu64
		    ", and loading the hook needs %llu to be "
		    "free. Raise the limit, or use a plain 'pitviper record'.",
		    pid, room.used, room.limit, ENTRY_DESCRIPTOR_CNT * ROOM_FACTOR);
}

bool hook_safety_check_entry(struct hook_safety *safety, const struct interpreter *interpreter,
			     struct failure *failure)
{
	unsigned occasions = FOR_LOADING | FOR_MAPPING |
			     interpreter->binary.layout->free_threaded * FOR_FREE_THREADING |
			     interpreter->binary.uses_musl * FOR_MUSL |
			     remote_script_hears_signal(interpreter) * FOR_SIGNAL;
	pid_t pid = interpreter->pid, tid = interpreter->memory.pid;

	return check_filters(safety, pid, 0, occasions, failure) &&
	       check_memory(safety, pid, tid, ENTRY_BYTES, failure) &&
	       check_size(pid, "its limit on data (RLIMIT_DATA, ulimit -d)", headroom_of_data(tid),
			  ENTRY_BYTES * ROOM_FACTOR, failure) &&
	       check_descriptors(pid, headroom_of_descriptors(tid), failure);
}

bool hook_safety_check_mapping(struct hook_safety *safety, pid_t pid, pid_t tid, uint64_t total_sz,
			       struct failure *failure)
{
	return check_filters(safety, pid, tid, FOR_MAPPING, failure) &&
	       check_memory(safety, pid, tid, total_sz, failure);
}

bool hook_safety_may_unmap(struct hook_safety *safety, pid_t pid)
{
	return check_filters(safety, pid, 0, FOR_UNMAPPING, &(struct failure){ 0 });
}

bool hook_safety_may_sleep(struct hook_safety *safety, pid_t tid)
{
	return check_filters(safety, 0, tid, FOR_SLEEPING, &(struct failure){ 0 });
}

struct thread_inspection hook_safety_inspect_thread(struct hook_safety *safety, pid_t tid)
{
	pthread_mutex_lock(&safety->inspector_lock);

	struct thread_inspection inspection = inspector_read_thread(safety->inspector, tid);

	pthread_mutex_unlock(&safety->inspector_lock);
	return inspection;
}
