/* Talks to the hook in each process, through the memory that they share. */
#include "recorder/tracer.h"

#include "cpython/objects.h"
#include "target/modules.h"
#include "target/proc.h"
#include "util/duration.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only a memfd can have this seal, and with it no access here can fault. */
static bool is_sealed_area(int fd)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstat(fd, &status) &&
	       status.st_size == sizeof(struct hook_area);
}

static struct hook_area *map_area(pid_t pid, uint64_t addr)
{
	struct module mapping = {
		.path = "",
		.start_addr = addr,
		.first_end_addr =
			(addr + sizeof(struct hook_area) + ARCH_PAGE_SZ - 1) & -ARCH_PAGE_SZ,
	};
	int fd = module_open(proc_live_thread(pid), &mapping);
	char path[32];

	if (fd < 0)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int writable_fd = is_sealed_area(fd) ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *area = mmap(NULL, sizeof(struct hook_area), PROT_READ | PROT_WRITE, MAP_SHARED,
			  writable_fd, 0);

	if (writable_fd >= 0)
		close(writable_fd);
	close(fd);
	return area == MAP_FAILED ? NULL : area;
}

struct hook_link *hook_link_of(const struct tracer *tracer, uint64_t image_id)
{
	vec_for_each(link, &tracer->links) {
		if ((*link)->image_id == image_id)
			return *link;
	}
	return NULL;
}

void hook_link_reply(struct hook_link *link, enum hook_answer answer)
{
	struct hook_header *header = &link->area->header;

	link->has_request = false;
	header->answer = answer;
	__atomic_store_n(&header->answered_cnt, read_once(header->asked_cnt), __ATOMIC_RELEASE);
	syscall(SYS_futex, &header->answered_cnt, FUTEX_WAKE, INT_MAX);
}

static void welcome(struct recorder *recorder, struct followed_process *process,
		    struct hook_link *link)
{
	const struct tracer *tracer = recorder->tracer;

	link->area->header.settings = (struct hook_settings){
		.session_id = tracer->session_id,
		.tracer_time_ns = monotonic_ns(),
		.uses_ticks = tracer->clock.uses_ticks,
		.traces_builtins = tracer->options.traces_builtins,
		.starts_paused = tracer->options.starts_paused,
		.follows_tasks = tracer->tasks != NULL,
	};
	process->slot->trace.feed = FEED_HOOK;
	process->trace.is_fed = true;
	process->was_traced = true;
	hook_link_reply(link, ANSWER_YES);
	if (process->trace.invitation.route != ROUTE_NONE)
		gaps_check_entry(recorder, process);
	invitation_withdraw(process);
}

static void take_refusal(struct recorder *recorder, struct followed_process *process,
			 enum hook_question question)
{
	struct failure reason;

	failure_set(
		&reason, "process %d %s. Stop that, or use 'pitviper record'.", process->pid,
		question == TELL_PROFILER_IN_USE
			? "already has a profile function, as cProfile and yappi set, and before "
			  "CPython 3.12 there is room for only one"
			: "has given the sys.monitoring tool ids 3 and 4 to other tools");
	tracer_refuse(recorder, process, &reason);
	invitation_withdraw(process);
}

static struct hook_link *open_link(struct recorder *recorder, struct followed_process *process)
{
	uint64_t addr = read_once(process->slot->trace.hook_area_addr);
	struct hook_link link = { process->trace.image_id, map_area(process->pid, addr), addr };

	return link.area ? vec_push(&recorder->tracer->links, alloc_copy(&link, sizeof(link)))
			 : NULL;
}

void hook_links_answer(struct recorder *recorder, struct followed_process *process)
{
	uint64_t ask_cnt = __atomic_load_n(&process->slot->trace.ask_cnt, __ATOMIC_ACQUIRE);

	if (ask_cnt == process->trace.seen_ask_cnt)
		return;
	process->trace.seen_ask_cnt = ask_cnt;

	struct hook_link *link = hook_link_of(recorder->tracer, process->trace.image_id);

	if (!link && !(link = open_link(recorder, process)))
		return;

	const struct hook_header *header = &link->area->header;
	enum hook_question question = read_once(header->question);
	bool is_open = !recorder->shared.control->trace.stop_ns;
	/* The child of a process that an earlier tracer left would use names that this one lacks.
	 */
	bool is_heir = question == ASK_TO_FOLLOW_FORK &&
		       header->settings.session_id == recorder->tracer->session_id;

	if (question == TELL_PROFILER_IN_USE || question == TELL_NO_TOOL_ID)
		take_refusal(recorder, process, question);
	if (is_open && !process->trace.is_fed && (question == ASK_TO_START || is_heir))
		welcome(recorder, process, link);
	else if (is_open && process->trace.is_fed &&
		 (question == ASK_TO_SAVE || question == ASK_TO_CLEAR))
		link->has_request = true;
	else
		hook_link_reply(link, ANSWER_NO);
}

/* Each record is copied before it is checked, since the target can change it meanwhile. */
static void read_names(struct recorder *recorder, struct hook_link *link)
{
	struct code_record *record = &recorder->walk->code;
	uint64_t names_sz = min_u64(__atomic_load_n(&link->area->header.names_sz, __ATOMIC_ACQUIRE),
				    sizeof(link->area->names));

	while (link->names_read_sz + HOOK_NAME_HEADER_BYTES <= names_sz) {
		const uint8_t *bytes = link->area->names + link->names_read_sz;

		memcpy(record, bytes, HOOK_NAME_HEADER_BYTES);

		uint64_t size = hook_name_size(record->name.size, record->filename.size);

		if (size > names_sz - link->names_read_sz)
			return;
		memcpy(record->data, bytes + HOOK_NAME_HEADER_BYTES, size - HOOK_NAME_HEADER_BYTES);
		record->line_table_sz = 0;
		link->names_read_sz += size;

		struct py_code *code = catalog_function(&recorder->catalog, record->function_id);

		if (!code->name)
			py_code_decode(code, record, size);
	}
}

void hook_links_read(struct recorder *recorder)
{
	vec_for_each(at, &recorder->tracer->links) {
		struct hook_link *link = *at;
		uint32_t refusal_cnt = read_once(link->area->header.refused_thread_cnt);

		read_names(recorder, link);
		if (recorder->tracer->tasks)
			task_tallies_read_caveats(recorder, link);
		__sync_fetch_and_add(&recorder->shared.control->lost[LOSS_THREADS_FULL],
				     excess_u64(refusal_cnt, link->counted_refusal_cnt));
		link->counted_refusal_cnt = refusal_cnt;
	}
}

static bool lacks_hook(const struct followed_thread *thread, const struct interpreter *interpreter)
{
	int32_t function_off = interpreter->binary.layout->objects.thread_profile_function;
	const struct py_thread *python = &thread->slot->python;

	if (python->interp_addr && python->interp_addr != interpreter_main_addr(interpreter))
		return true;
	/* A thread that was seen to run Python code, and now has no state, got one only for a call.
	 */
	return function_off != PY_ABSENT &&
	       !py_read_word(interpreter, python->state_addr, function_off);
}

void hook_links_check_threads(struct recorder *recorder)
{
	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		struct followed_thread *thread = recorder->thread_in_slot[i];

		if (!thread || thread->is_checked_for_hook || !read_once(thread->slot->ran_python))
			continue;

		const struct interpreter *interpreter = process_interpreter(thread->process);
		const struct hook_link *link =
			hook_link_of(recorder->tracer, thread->process->image_id);

		if (!interpreter || !link || !read_once(link->area->header.is_armed))
			continue;
		thread->is_checked_for_hook = true;
		/* Read last: a thread loses its state only after its first event. */
		if (lacks_hook(thread, interpreter) && read_once(link->area->header.is_armed) &&
		    !read_once(thread->slot->clock.traced_from_ns))
			tracer_note_gap(recorder, GAP_UNHOOKED_THREAD, thread->process);
	}
}

void hook_links_release(struct recorder *recorder, bool all)
{
	struct tracer *tracer = recorder->tracer;
	size_t kept_cnt = 0;

	vec_for_each(at, &tracer->links) {
		struct hook_link *link = *at;

		if (!all && (!link->is_gone || streams_have_image(recorder, link->image_id))) {
			tracer->links.items[kept_cnt++] = link;
			continue;
		}
		read_names(recorder, link);
		write_once(link->area->header.is_abandoned, true);
		hook_link_reply(link, ANSWER_NO);
		if (tracer->tasks && read_once(link->area->tasks.is_stopped))
			madvise(link->area->tasks.places,
				sizeof(struct task_area) - offsetof(struct task_area, places),
				MADV_REMOVE);
		munmap(link->area, sizeof(*link->area));
		free(link->places.items);
		free(link);
	}
	tracer->links.count = kept_cnt;
}
