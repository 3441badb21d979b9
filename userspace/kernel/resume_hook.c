/* Attaches the program for the end of a wait: to a tracepoint from Linux 6.15, else to a kprobe. */
#include "kernel/internal.h"

#include "util/text.h"

#include <stdio.h>

#define TRACEPOINT "sched_exit_tp"
#define FUNCTION "finish_task_switch"
#define SYMBOL_MAX_BYTES 512

static struct bpf_program *program_of(const struct probe *probe)
{
	const struct pitviper_bpf *bpf = probe->bpf;

	if (probe->options.purpose != PROBE_SAMPLES)
		return bpf->progs.on_traced_resume;
	return probe->options.follows_tasks ? bpf->progs.on_task_resume : bpf->progs.on_resume;
}

void probe_prepare_resume_hook(struct probe *probe)
{
	const struct pitviper_bpf *bpf = probe->bpf;
	struct bpf_program *all[] = { bpf->progs.on_resume, bpf->progs.on_task_resume,
				      bpf->progs.on_traced_resume };

	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		bpf_program__set_autoload(all[i], all[i] == program_of(probe));
	if (!probe_has_tracepoint(TRACEPOINT))
		bpf_program__set_type(program_of(probe), BPF_PROG_TYPE_KPROBE);
}

/* The compiler may have added a suffix, such as .isra.0. A .cold part is not the entry. */
static struct bpf_link *attach_kprobe(const struct bpf_program *program)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char name[SYMBOL_MAX_BYTES];
	bool is_found = false;

	while (symbols && !is_found && fscanf(symbols, "%*s %*s %511s%*[^\n]", name) == 1)
		is_found = !strcmp(name, FUNCTION) ||
			   (text_starts_with(name, FUNCTION ".") && !strstr(name, ".cold"));
	if (symbols)
		fclose(symbols);
	return is_found ? bpf_program__attach_kprobe(program, false, name) : NULL;
}

void probe_attach_resume_hook(struct probe *probe)
{
	const struct bpf_program *program = program_of(probe);
	struct bpf_link *link = NULL;

	if (!getenv("PITVIPER_NO_RESUME_HOOK"))
		link = bpf_program__type(program) == BPF_PROG_TYPE_KPROBE
			       ? attach_kprobe(program)
			       : bpf_program__attach_raw_tracepoint(program, TRACEPOINT);
	if (link)
		vec_push(&probe->links, link);
	probe->shared.control->polls_waits = !link;
}
