/*
 * Runs a classic BPF program on a system call of which some arguments are unknown.
 *
 * The kernel keeps a bitmap of the calls that a filter always allows. That isn't enough: systemd
 * and container runtimes test the arguments of mmap and others, and the bitmap doesn't tell an
 * error from a kill. So each value here is either known or not, and a jump that depends on an
 * unknown one goes both ways. All jumps go forward, so one pass sees every path.
 */
#include "target/seccomp.h"

#include "arch.h"
#include "util/alloc.h"

#include <linux/seccomp.h>

struct value {
	bool is_known;
	uint32_t number;
};

enum {
	ACCUMULATOR = BPF_MEMWORDS,
	INDEX,
	VALUE_CNT
};

/* What holds on every path to a step. */
struct machine {
	bool is_reached;
	struct value values[VALUE_CNT];
};

static const struct value unknown;

static struct value known(uint32_t number)
{
	return (struct value){ true, number };
}

static struct value load_word(const struct seccomp_call *call, uint32_t off)
{
	struct seccomp_data data = { call->number, ARCH_AUDIT_NUMBER };
	size_t args_off = offsetof(struct seccomp_data, args);
	uint32_t word;

	if (off > sizeof(data) - sizeof(word) ||
	    (off >= offsetof(struct seccomp_data, instruction_pointer) &&
	     (off < args_off || !(call->known_mask >> (off - args_off) / sizeof(*data.args) & 1))))
		return unknown;
	memcpy(data.args, call->args, sizeof(data.args));
	memcpy(&word, (const char *)&data + off, sizeof(word));
	return known(word);
}

static struct value load(const struct machine *machine, const struct sock_filter *step,
			 const struct seccomp_call *call)
{
	switch (BPF_MODE(step->code)) {
	case BPF_ABS:
		return load_word(call, step->k);
	case BPF_IMM:
		return known(step->k);
	case BPF_LEN:
		return known(sizeof(struct seccomp_data));
	case BPF_MEM:
		return machine->values[step->k % BPF_MEMWORDS];
	default:
		return unknown;
	}
}

static struct value calculate(int operation, struct value left, struct value right)
{
	uint32_t a = left.number, b = right.number;

	/* libseccomp masks each half of an argument, often with nothing. */
	if (operation == BPF_AND && right.is_known && !b)
		return known(0);
	if (!left.is_known || !right.is_known)
		return unknown;
	switch (operation) {
	case BPF_ADD:
		return known(a + b);
	case BPF_SUB:
		return known(a - b);
	case BPF_MUL:
		return known(a * b);
	case BPF_DIV:
		return b ? known(a / b) : unknown;
	case BPF_AND:
		return known(a & b);
	case BPF_OR:
		return known(a | b);
	case BPF_XOR:
		return known(a ^ b);
	case BPF_LSH:
		return known(a << b % 32);
	case BPF_RSH:
		return known(a >> b % 32);
	case BPF_NEG:
		return known(-a);
	default:
		return unknown;
	}
}

static bool holds(int comparison, uint32_t left, uint32_t right)
{
	return comparison == BPF_JEQ   ? left == right
	       : comparison == BPF_JGT ? left > right
	       : comparison == BPF_JGE ? left >= right
				       : (left & right) != 0;
}

static struct seccomp_verdict verdict_of(struct value result)
{
	switch (result.is_known ? result.number & SECCOMP_RET_ACTION_FULL : SECCOMP_RET_KILL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return (struct seccomp_verdict){ SECCOMP_ALLOWS };
	case SECCOMP_RET_ERRNO:
		return (struct seccomp_verdict){ SECCOMP_FAILS,
						 (int)(result.number & SECCOMP_RET_DATA) };
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_USER_NOTIF:
		return (struct seccomp_verdict){ SECCOMP_ASKS_SUPERVISOR };
	default:
		return (struct seccomp_verdict){ SECCOMP_KILLS };
	}
}

struct run {
	const struct seccomp_call *call;
	struct machine *before; /* each step */
	size_t step_cnt;
	struct seccomp_verdict worst;
};

static void end_path(struct run *run, struct value result)
{
	struct seccomp_verdict verdict = verdict_of(result);

	if (verdict.outcome > run->worst.outcome)
		run->worst = verdict;
}

static void go_to(struct run *run, size_t index, const struct machine *machine)
{
	if (index >= run->step_cnt) {
		end_path(run, unknown);
		return;
	}

	struct machine *there = &run->before[index];

	if (!there->is_reached)
		*there = *machine;
	for (int i = 0; i < VALUE_CNT; i++)
		there->values[i].is_known &= machine->values[i].is_known &&
					     machine->values[i].number == there->values[i].number;
}

static void jump(struct run *run, size_t next, const struct sock_filter *step,
		 const struct machine *machine, struct value operand)
{
	struct value tested = machine->values[ACCUMULATOR];
	bool is_open = !tested.is_known || !operand.is_known;
	bool is_taken = holds(BPF_OP(step->code), tested.number, operand.number);

	if (BPF_OP(step->code) == BPF_JA) {
		go_to(run, next + step->k, machine);
		return;
	}
	if (is_open || is_taken)
		go_to(run, next + step->jt, machine);
	if (is_open || !is_taken)
		go_to(run, next + step->jf, machine);
}

static void take_step(struct run *run, size_t index, const struct sock_filter *step)
{
	struct machine machine = run->before[index];
	struct value *a = &machine.values[ACCUMULATOR], *x = &machine.values[INDEX];
	struct value operand = BPF_SRC(step->code) == BPF_X ? *x : known(step->k);

	switch (BPF_CLASS(step->code)) {
	case BPF_LD:
	case BPF_LDX:
		*(BPF_CLASS(step->code) == BPF_LD ? a : x) = load(&machine, step, run->call);
		break;
	case BPF_ST:
	case BPF_STX:
		machine.values[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? *a : *x;
		break;
	case BPF_ALU:
		/* A division by zero ends the program with 0, which is a kill. */
		if (BPF_OP(step->code) == BPF_DIV && (!operand.is_known || !operand.number))
			end_path(run, known(0));
		*a = calculate(BPF_OP(step->code), *a, operand);
		break;
	case BPF_MISC:
		*a = *x = BPF_MISCOP(step->code) == BPF_TAX ? *a : *x;
		break;
	case BPF_JMP:
		jump(run, index + 1, step, &machine, operand);
		return;
	default:
		end_path(run, BPF_RVAL(step->code) == BPF_A ? *a : known(step->k));
		return;
	}
	go_to(run, index + 1, &machine);
}

struct seccomp_verdict seccomp_judge(const struct sock_filter *steps, size_t step_cnt,
				     const struct seccomp_call *call)
{
	struct run run = { call, alloc_zeroed(step_cnt, sizeof(*run.before)), step_cnt };
	struct machine start = { true, { [ACCUMULATOR] = known(0), [INDEX] = known(0) } };

	go_to(&run, 0, &start);
	for (size_t i = 0; i < step_cnt; i++) {
		if (run.before[i].is_reached)
			take_step(&run, i, &steps[i]);
	}
	free(run.before);
	return run.worst;
}
