/* One step of unwinding a copied stack, by the rules that libdw reads from .eh_frame. */
#pragma once

#include "arch.h"

#include <elfutils/libdw.h>

/* By DWARF's numbers. */
struct unwind_registers {
	uint64_t values[ARCH_DWARF_REGISTER_CNT];
	uint64_t known_mask;
};

struct stack_copy {
	uint64_t addr;
	uint64_t size;
	const uint8_t *bytes;
};

enum unwind_result {
	UNWIND_CALLER,	    /* the registers are now the caller's */
	UNWIND_INTERRUPTED, /* likewise, but a signal came there, so it is no return address */
	UNWIND_OUTERMOST,
	UNWIND_PAST_COPY,
	UNWIND_FAILED,
};

struct unwind_registers unwind_begin(const struct user_registers *registers);
enum unwind_result unwind_step(Dwarf_Frame *rules, const struct stack_copy *stack,
			       struct unwind_registers *registers);
/* The same from the call in one of the trampolines of -X perf, which have no rules. */
enum unwind_result unwind_step_trampoline(const struct stack_copy *stack,
					  struct unwind_registers *registers);
/* Whether nothing is pushed yet, as at a function's entry but not in its split-off parts. */
bool unwind_is_at_entry(Dwarf_Frame *rules);
