/* The judge of filters, against the kernel's own verdict on random ones. */
#include "unit.h"

#include "target/seccomp.h"
#include "util/alloc.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM_CNT 600
#define RANDOM_STEP_CNT 14
#define ERROR_CNT 3
#define FIRST_RANDOM_STEP 5
#define STEP_CNT (FIRST_RANDOM_STEP + RANDOM_STEP_CNT + 1 + ERROR_CNT)

static uint32_t draw(uint32_t count)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return nrand48(seed) % count;
}

/* `left_cnt` steps follow it. */
static struct sock_filter random_step(uint32_t left_cnt)
{
	static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
					       BPF_OR,	BPF_XOR, BPF_LSH, BPF_RSH };
	static const uint16_t comparisons[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const uint16_t moves[] = { BPF_ST,
					  BPF_STX,
					  BPF_LD | BPF_MEM,
					  BPF_LDX | BPF_MEM,
					  BPF_MISC | BPF_TAX,
					  BPF_MISC | BPF_TXA,
					  BPF_ALU | BPF_NEG,
					  BPF_LD | BPF_W | BPF_LEN,
					  BPF_JMP | BPF_JA };
	uint16_t source = draw(2) ? BPF_X : BPF_K;

	switch (draw(5)) {
	case 0:
		return (struct sock_filter){ BPF_LD | BPF_W | BPF_ABS, 0, 0,
					     offsetof(struct seccomp_data, args) + 4UL * draw(4) };
	case 1:
		return (struct sock_filter){
			BPF_ALU | operations[draw(ARRAY_LEN(operations))] | source, 0, 0, draw(8)
		};
	case 2:
		return (struct sock_filter){ moves[draw(ARRAY_LEN(moves))] };
	case 3:
		return (struct sock_filter){ BPF_LDX | BPF_IMM, 0, 0, draw(8) };
	default:
		return (struct sock_filter){ BPF_JMP | comparisons[draw(ARRAY_LEN(comparisons))] |
						     source,
					     draw(left_cnt), draw(left_cnt), draw(8) };
	}
}

/* It allows every call but getppid, and for that returns any of a few errors, or none. */
static void make_program(struct sock_filter steps[STEP_CNT])
{
	size_t count = 0;

	steps[count++] = (struct sock_filter){ BPF_LD | BPF_W | BPF_ABS };
	steps[count++] = (struct sock_filter){ BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_getppid };
	steps[count++] = (struct sock_filter){ BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW };
	steps[count++] = (struct sock_filter){ BPF_LDX | BPF_IMM, 0, 0, 1 };
	steps[count++] = (struct sock_filter){ BPF_ST };
	for (; count < FIRST_RANDOM_STEP + RANDOM_STEP_CNT; count++)
		steps[count] = random_step(STEP_CNT - count - 1);
	steps[count++] = (struct sock_filter){ BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW };
	for (uint32_t error = 1; error <= ERROR_CNT; error++)
		steps[count++] =
			(struct sock_filter){ BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error };
}

static int error_from_kernel(struct sock_filter steps[STEP_CNT], const struct seccomp_call *call)
{
	pid_t child = fork();
	int status;

	if (!child) {
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ STEP_CNT, steps }))
			_exit(ERROR_CNT + 1);
		_exit(syscall(SYS_getppid, call->args[0], call->args[1]) < 0 ? errno : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void it_agrees_with_the_kernel_and_errs_only_to_the_safe_side(void **state)
{
	unsigned error_cnts[ERROR_CNT + 1] = { 0 }, doubted_cnt = 0;

	for (int i = 0; i < PROGRAM_CNT; i++) {
		struct seccomp_call call = { SYS_getppid,
					     3,
					     { (uint64_t)draw(4) << 32 | draw(8), draw(8) } };
		struct sock_filter steps[STEP_CNT];

		make_program(steps);

		int error = error_from_kernel(steps, &call);

		assert_int_equal(seccomp_judge(steps, STEP_CNT, &call).error, error);
		error_cnts[error]++;
		call.known_mask = 0;

		enum seccomp_outcome blind = seccomp_judge(steps, STEP_CNT, &call).outcome;

		assert_in_range(blind, error ? SECCOMP_FAILS : SECCOMP_ALLOWS, SECCOMP_FAILS);
		doubted_cnt += !error && blind == SECCOMP_FAILS;
	}
	for (int error = 0; error <= ERROR_CNT; error++)
		assert_true(error_cnts[error] > 10);
	assert_true(doubted_cnt > 10);
}

static void what_it_cannot_follow_is_a_kill(void **state)
{
	const struct sock_filter load_address = {
		BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, instruction_pointer)
	};
	const struct sock_filter allow = { BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW };
	const struct sock_filter programs[][2] = {
		{ load_address, { BPF_RET | BPF_A } },
		{ { BPF_JMP | BPF_JA, 0, 0, 7 }, allow },
		{ { BPF_ALU | BPF_DIV | BPF_X }, allow },
	};

	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		assert_int_equal(seccomp_judge(programs[i], 2, &(struct seccomp_call){ 0 }).outcome,
				 SECCOMP_KILLS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_agrees_with_the_kernel_and_errs_only_to_the_safe_side),
		cmocka_unit_test(what_it_cannot_follow_is_a_kill),
	};

	return cmocka_run_group_tests_name("seccomp", tests, NULL, NULL);
}
