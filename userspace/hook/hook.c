/* The state that all of the hook shares. */
#include "hook/hook.h"

struct hook hook;
struct process_state process;

void hook_renew_epoch(void)
{
	__atomic_store_n(&process.epoch, __atomic_add_fetch(&hook.epoch_cnt, 1, __ATOMIC_RELAXED),
			 __ATOMIC_RELEASE);
}
