#include "hook/visits.h"

#include "hook/thread.h"

static bool has_visitors(void)
{
	for (size_t i = 0; i < VISIT_SHARD_CNT; i++) {
		if (__atomic_load_n(&process.visits[i].count, __ATOMIC_SEQ_CST))
			return true;
	}
	return false;
}

/* A thread that comes in after this check finds the session ended, and touches no buffer. */
bool visits_release_memory(bool is_checked_anew)
{
	if (has_visitors())
		return false;
	threads_drop_buffers();
	memory_release(is_checked_anew);
	write_once(process.must_release, false);
	write_once(process.chore_cnt, 0);
	return true;
}

void visits_release_memory_later(void)
{
	write_once(process.must_release, true);
	__atomic_add_fetch(&process.chore_cnt, 1, __ATOMIC_SEQ_CST);
}

void visit_do_chores(void)
{
	if (!read_once(process.must_release)) {
		thread_flush_early();
		return;
	}
	hook_lock();
	if (process.must_release)
		visits_release_memory(false);
	hook_unlock();
}
