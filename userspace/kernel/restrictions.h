/* After a refusal, finds out what is in the way: an errno alone seldom tells. */
#pragma once

#include <stdbool.h>

/* One with an older number isn't, if its distributor has added what 6.1 brought. */
bool kernel_is_too_old(const char *release);
/* As under lockdown=confidentiality. */
bool kernel_hides_its_memory(void);
bool bpf_jit_is_off(void);
bool seccomp_refuses_bpf(void);
bool seccomp_refuses_perf_events(void);
