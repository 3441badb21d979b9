/* The arguments of USDT notes, as compilers write them. */
#include "unit.h"

#include "kernel/usdt_arguments.h"
#include "util/alloc.h"

#include <sys/user.h>

#define REGISTER(name) offsetof(struct user_regs_struct, name)

static void each_form_of_argument_is_located(void **state)
{
	static const struct {
		const char *text;
		union probe_argument expected;
	} cases[] = {
		{ "-4@112(%rsp)", { .number = 112, REGISTER(rsp), ARGUMENT_IN_MEMORY } },
		{ "-4@-292(%rbp) 8@%rdi", { .number = -292, REGISTER(rbp), ARGUMENT_IN_MEMORY } },
		{ "-4@(%rax)", { .number = 0, REGISTER(rax), ARGUMENT_IN_MEMORY } },
		{ "-4@%r13d", { .number = 0, REGISTER(r13), ARGUMENT_IN_REGISTER } },
		{ "-4@%esi 8@8(%rsp)", { .number = 0, REGISTER(rsi), ARGUMENT_IN_REGISTER } },
		{ "8@%r8", { .number = 0, REGISTER(r8), ARGUMENT_IN_REGISTER } },
		{ "-4@$2", { .number = 2, 0, ARGUMENT_CONSTANT } },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(usdt_parse_x86_argument(cases[i].text).cookie,
				 cases[i].expected.cookie);
}

static void any_other_form_is_unknown(void **state)
{
	static const char *const texts[] = {
		"",	      "-4@",	  "-4@ 2",	   "-4@$",	     "-4@$ 2",
		"-4@(",	      "-4@()",	  "-4@$2(%rax)",   "-4@%xmm0",	     "-4@8(%rax,%rbx,4)",
		"-4@8(%rip)", "-4@8%rax", "-4@name(%rip)", "-4@$4294967296", "%rax 8@%rdi",
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		assert_int_equal(usdt_parse_x86_argument(texts[i]).place, ARGUMENT_UNKNOWN);
}

static void arm64_has_forms_of_its_own(void **state)
{
	static const struct {
		const char *text;
		union probe_argument expected;
	} cases[] = {
		{ "-4@2 8@x1", { .number = 2, .place = ARGUMENT_CONSTANT } },
		{ "-4@x19", { .register_off = 152, .place = ARGUMENT_IN_REGISTER } },
		{ "-4@w1 8@x2", { .register_off = 8, .place = ARGUMENT_IN_REGISTER } },
		{ "8@[x2]", { .register_off = 16, .place = ARGUMENT_IN_MEMORY } },
		{ "-4@[sp, 152] 8@x1", { .number = 152, .register_off = 248, ARGUMENT_IN_MEMORY } },
		{ "-4@[x29, -20]", { .number = -20, .register_off = 232, ARGUMENT_IN_MEMORY } },
		{ "" },
		{ "-4@" },
		{ "-4@ 2" },
		{ "-4@x31" },
		{ "-4@[sp" },
		{ "-4@[x0, x1]" },
		{ "-4@[x0, 8]!" },
		{ "-4@4294967296" },
		{ "-4@d0" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(usdt_parse_arm64_argument(cases[i].text).cookie,
				 cases[i].expected.cookie);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_of_argument_is_located),
		cmocka_unit_test(any_other_form_is_unknown),
		cmocka_unit_test(arm64_has_forms_of_its_own),
	};

	return cmocka_run_group_tests_name("usdt_sites", tests, NULL, NULL);
}
