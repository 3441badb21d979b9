/*
 * Maps the blocks of blocks.h, and gives them back.
 *
 * Each block takes two questions. The first comes before any system call: the tracer checks this
 * thread's seccomp filter and the process's limits. The second hands the block over, and waits
 * because the process may be gone a moment later.
 */
#include "hook/thread.h"

#include <errno.h>
#include <sys/mman.h>

/* Enough for eight threads. */
#define NEGLIGIBLE_BYTES (160UL << 10)

/* The wait shows as tracing's overhead, and not as time of the function that is running. */
static enum answer_kind ask(enum question_kind kind, __u64 size, const void *addr)
{
	struct hook_thread *thread = thread_if_begun();

	if (thread)
		emit(thread, EVENT_CARRY, TRACE_TRACER);

	enum answer_kind answer = tracer_ask(kind, size, addr);

	if (thread)
		emit(thread, EVENT_LEAVE, 0);
	return answer;
}

/* A child must not have the block, and must learn that even after a fork that libc didn't make. */
static struct block *map_for_this_process(size_t size)
{
	int error = errno;
	void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (block != MAP_FAILED && (madvise(&process, sizeof(process), MADV_WIPEONFORK) ||
				    madvise(block, size, MADV_DONTFORK))) {
		munmap(block, size);
		block = MAP_FAILED;
	}
	errno = error;
	return block == MAP_FAILED ? NULL : block;
}

/* The session ends at each thread's next event. */
static void dismiss(void)
{
	write_once(process.is_dismissed, true);
	hook_renew_epoch();
}

static void add_block(enum block_kind kind, __u32 segment)
{
	size_t size = block_size(kind, segment);
	enum answer_kind answer = ask(ASK_TO_MAP, process.mapped_sz + size, NULL);

	if (answer == ANSWER_NO)
		dismiss();
	if (answer != ANSWER_YES)
		return;

	struct block *block = map_for_this_process(size);

	if (!block) {
		tracer_report_phase(HOOK_NO_MEMORY);
		dismiss();
		return;
	}
	*block = (struct block){ hook.status.session_id, kind, segment };
	process.mapped_sz += size;
	ask(ASK_TO_TAKE, size, block);
	__atomic_store_n(&process.blocks.of[kind][segment], block, __ATOMIC_RELEASE);
}

void *memory_reach(enum block_kind kind, __u32 index)
{
	void *item = block_item(&process.blocks, kind, index);

	if (item || index >= array_shapes[kind].max_cnt || process.is_in_fork ||
	    !tracer_is_attached() || !tracer_may_be_asked())
		return item;
	/* The tracer leaves its word in that one, so it comes before any other. */
	if (!process.blocks.of[BLOCK_BUFFERS][0])
		add_block(BLOCK_BUFFERS, 0);
	if (process.blocks.of[BLOCK_BUFFERS][0] && tracer_may_be_asked() &&
	    !block_item(&process.blocks, kind, index))
		add_block(kind, segment_of(kind, index));
	return block_item(&process.blocks, kind, index);
}

/*
 * A tracer that was killed has not checked for the last second or so, and munmap may be forbidden
 * since. A little memory isn't worth that risk, and goes when the next tracer comes.
 */
static bool may_unmap(const struct block *first)
{
	return first &&
	       (__atomic_load_n(&first->is_abandoned, __ATOMIC_ACQUIRE) ||
		process.mapped_sz > NEGLIGIBLE_BYTES) &&
	       !read_once(first->forbids_unmapping);
}

void memory_release(bool is_checked_anew)
{
	if (!is_checked_anew && !may_unmap(process.blocks.of[BLOCK_BUFFERS][0]))
		return;
	for (enum block_kind kind = 0; kind < BLOCK_KIND_CNT; kind++) {
		for (__u32 segment = 0; segment < SEGMENTS_MAX; segment++) {
			struct block *block = process.blocks.of[kind][segment];

			process.blocks.of[kind][segment] = NULL;
			if (block)
				munmap(block, block_size(kind, segment));
		}
	}
	process.mapped_sz = 0;
}
