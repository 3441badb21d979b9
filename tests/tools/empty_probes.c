/*
 * empty_probes PID BINARY PROBE...: attaches a BPF program that does nothing to CPython's probes,
 * says so, and stays until its input ends. It is the floor that the USDT feed is measured against.
 */
#include "symbols/usdt_notes.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEMAPHORE_OFFSET_SHIFT 32

static uint64_t file_offset(int fd, uint64_t addr)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	uint64_t offset = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && addr - segment.p_vaddr < segment.p_filesz)
			offset = addr - segment.p_vaddr + segment.p_offset;
	}
	elf_end(elf);
	return offset;
}

static unsigned uprobe_event_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char text[16] = "";

	if (file) {
		if (!fgets(text, sizeof(text), file))
			text[0] = '\0';
		fclose(file);
	}
	return strtoul(text, NULL, 10);
}

static bool attach(int program_fd, pid_t pid, const char *path, int fd,
		   const struct usdt_note *note)
{
	struct perf_event_attr attributes = {
		.type = uprobe_event_type(),
		.size = sizeof(attributes),
		.config = file_offset(fd, note->semaphore_addr) << SEMAPHORE_OFFSET_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = file_offset(fd, note->addr),
	};
	int event_fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, 0);

	return event_fd >= 0 && !ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program_fd);
}

int main(int argc, char **argv)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	int program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero, 2, NULL);
	int fd = argc > 3 ? open(argv[2], O_RDONLY) : -1;
	struct elf_image *image = elf_image_from_file(fd);
	bool attached = image && program_fd >= 0;
	struct usdt_note note;

	for (int i = 3; attached && i < argc; i++)
		attached = usdt_find(image, "python", argv[i], &note) &&
			   attach(program_fd, (pid_t)strtol(argv[1], NULL, 10), argv[2], fd, &note);
	elf_image_close(image);
	if (!attached) {
		perror("can't attach");
		return 1;
	}
	puts("{}");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
