#include "symbols/unwind.h"

#include "util/alloc.h"

#include <dwarf.h>

#define OPERANDS_MAX 16
/* That of -X perf has a word that may be the frame pointer, and then the return address. */
#define TRAMPOLINE_FRAME_SZ 16

struct machine {
	const struct stack_copy *stack;
	const struct unwind_registers *registers;
	uint64_t cfa;
	uint64_t operands[OPERANDS_MAX];
	size_t count;
	bool has_failed;
	bool is_past_copy;
};

struct unwind_registers unwind_begin(const struct user_registers *registers)
{
	static const int numbers[] = { ARCH_DWARF_NUMBERS };
	struct unwind_registers out = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		out.values[numbers[i]] = registers->values[i];
		out.known_mask |= 1ULL << numbers[i];
	}
	return out;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->count < OPERANDS_MAX)
		machine->operands[machine->count++] = value;
	else
		machine->has_failed = true;
}

static uint64_t pop(struct machine *machine)
{
	machine->has_failed |= !machine->count;
	return machine->count ? machine->operands[--machine->count] : 0;
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
	bool is_known =
		number < ARCH_DWARF_REGISTER_CNT && machine->registers->known_mask >> number & 1;

	machine->has_failed |= !is_known;
	return is_known ? machine->registers->values[number] : 0;
}

static uint64_t read_stack(struct machine *machine, uint64_t addr)
{
	const struct stack_copy *stack = machine->stack;
	bool is_inside = addr >= stack->addr &&
			 addr - stack->addr < excess_u64(stack->size, sizeof(addr) - 1);

	machine->is_past_copy |= !machine->has_failed && !is_inside && addr >= stack->addr;
	machine->has_failed |= !is_inside;
	return is_inside ? load_u64(stack->bytes + (addr - stack->addr)) : 0;
}

static void run_binary(struct machine *machine, uint8_t atom)
{
	uint64_t right = pop(machine), left = pop(machine);

	switch (atom) {
	case DW_OP_plus:
		return push(machine, left + right);
	case DW_OP_minus:
		return push(machine, left - right);
	case DW_OP_mul:
		return push(machine, left * right);
	case DW_OP_and:
		return push(machine, left & right);
	case DW_OP_shl:
		return push(machine, left << (right & 63));
	case DW_OP_ge:
		return push(machine, (int64_t)left >= (int64_t)right);
	default:
		machine->has_failed = true;
	}
}

/* What compilers, PLTs, signal frames and OpenSSL's assembly use. */
static void run_one(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		push(machine, read_register(machine, op->atom - DW_OP_breg0) + op->number);
	else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		push(machine, op->atom - DW_OP_lit0);
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		push(machine, op->number);
	else if (op->atom == DW_OP_bregx)
		push(machine, read_register(machine, op->number) + op->number2);
	else if (op->atom == DW_OP_call_frame_cfa)
		push(machine, machine->cfa);
	else if (op->atom == DW_OP_plus_uconst)
		push(machine, pop(machine) + op->number);
	else if (op->atom == DW_OP_deref)
		push(machine, read_stack(machine, pop(machine)));
	else if (op->atom != DW_OP_stack_value)
		run_binary(machine, op->atom);
}

static uint64_t run(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
	machine->count = 0;
	for (size_t i = 0; i < count && !machine->has_failed; i++)
		run_one(machine, &ops[i]);
	return pop(machine);
}

/* Returns whether the rules say anything of it. */
static bool recover(struct machine *machine, Dwarf_Frame *rules, int number, uint64_t *out)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	machine->has_failed = dwarf_frame_register(rules, number, room, &ops, &count);
	if (machine->has_failed || !count)
		return machine->has_failed;
	if (count == 1 && ops->atom == DW_OP_regx)
		*out = read_register(machine, ops->number);
	else if (ops[count - 1].atom == DW_OP_stack_value)
		*out = run(machine, ops, count);
	else
		*out = read_stack(machine, run(machine, ops, count));
	return true;
}

/*
 * After a pop the rules may still place a register below the stack pointer, where the copy doesn't
 * reach. The register itself has that value by then, or for want of a push has never lost it.
 */
static void recover_register(struct machine *machine, Dwarf_Frame *rules, int number,
			     struct unwind_registers *caller)
{
	uint64_t value = 0;

	machine->is_past_copy = false;
	if (!recover(machine, rules, number, &value))
		return;
	if (!machine->has_failed) {
		caller->values[number] = value;
		caller->known_mask |= 1ULL << number;
	} else if (machine->is_past_copy) {
		caller->known_mask &= ~(1ULL << number);
	}
}

/* On arm64 it stays in the link register until a function saves that, and a leaf never does. */
static bool is_return_addr_in_register(Dwarf_Frame *rules)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	return IS_ARM64 &&
	       !dwarf_frame_register(rules, ARCH_DWARF_RETURN_ADDR, room, &ops, &count) && !ops;
}

enum unwind_result unwind_step(Dwarf_Frame *rules, const struct stack_copy *stack,
			       struct unwind_registers *registers)
{
	struct machine machine = { stack, registers };
	struct unwind_registers caller = *registers;
	bool is_signal_frame, is_in_register = is_return_addr_in_register(rules);
	uint64_t return_addr = 0;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_info(rules, NULL, NULL, &is_signal_frame) != ARCH_DWARF_RETURN_ADDR ||
	    dwarf_frame_cfa(rules, &ops, &count))
		return UNWIND_FAILED;
	machine.cfa = run(&machine, ops, count);
	if (is_in_register)
		return_addr = read_register(&machine, ARCH_DWARF_RETURN_ADDR);
	else if (!machine.has_failed &&
		 !recover(&machine, rules, ARCH_DWARF_RETURN_ADDR, &return_addr))
		return UNWIND_OUTERMOST;
	if (machine.has_failed)
		return machine.is_past_copy ? UNWIND_PAST_COPY : UNWIND_FAILED;
	/* Or it could go round for ever. The link register serves once: no call preserves it. */
	if (machine.cfa + is_in_register <= registers->values[ARCH_DWARF_SP])
		return UNWIND_FAILED;
	caller.values[ARCH_DWARF_PC] = arch_plain_return_addr(return_addr);
	caller.known_mask &= ARCH_DWARF_PRESERVED_MASK;
	for (int number = 0; number < ARCH_DWARF_PC; number++) {
		if (is_signal_frame || ARCH_DWARF_PRESERVED_MASK >> number & 1)
			recover_register(&machine, rules, number, &caller);
	}
	caller.values[ARCH_DWARF_SP] = machine.cfa;
	*registers = caller;
	return is_signal_frame ? UNWIND_INTERRUPTED : UNWIND_CALLER;
}

enum unwind_result unwind_step_trampoline(const struct stack_copy *stack,
					  struct unwind_registers *registers)
{
	struct machine machine = { stack, registers };
	uint64_t *values = registers->values, addr = values[ARCH_DWARF_SP];

	if (values[ARCH_DWARF_FP] == addr)
		values[ARCH_DWARF_FP] = read_stack(&machine, addr);
	values[ARCH_DWARF_PC] = arch_plain_return_addr(read_stack(&machine, addr + sizeof(addr)));
	values[ARCH_DWARF_SP] += TRAMPOLINE_FRAME_SZ;
	if (machine.has_failed)
		return machine.is_past_copy ? UNWIND_PAST_COPY : UNWIND_FAILED;
	return UNWIND_CALLER;
}

bool unwind_is_at_entry(Dwarf_Frame *rules)
{
	Dwarf_Op *ops;
	size_t count;

	return !dwarf_frame_cfa(rules, &ops, &count) && count == 1 && ops->atom == DW_OP_bregx &&
	       ops->number == ARCH_DWARF_SP && ops->number2 == ARCH_ENTRY_CFA_OFF;
}
