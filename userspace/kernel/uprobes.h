/* Attaches a program to a USDT probe in one process, as cheaply for it as the kernel allows. */
#pragma once

#include "kernel/usdt_sites.h"

#include <sys/types.h>

struct bpf_program;
struct uprobes;

/* Whether the kernel has uprobe_multi links that follow all of a process's threads. */
bool uprobes_can_use_links(void);
bool uprobes_is_linked(const struct bpf_program *program);
/* Call before the program is loaded. It can then be attached in no other way. */
void uprobes_use_link(struct bpf_program *program);

/* Returns NULL, with errno set: ESRCH if the process, or only its first thread, has ended. */
struct uprobes *uprobes_attach(const struct bpf_program *program, pid_t pid, int binary_fd,
			       const struct usdt_sites *sites);
/* The kernel takes long over this. */
void uprobes_detach(struct uprobes *uprobes);
