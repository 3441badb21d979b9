#include "unit.h"

#include "portable.h"
#include "triggers/rules.h"

#include <stdio.h>

static void rules_are_read_whatever_their_spacing(void **state)
{
	static const char *const texts[] = { "stall>2s",    " stall > 200 ms\r\n", "stall>0.2s",
					     "gil_wait>1m", "cpu>250%:10s",	   "crash" };
	struct trigger_list list = { 0 };
	struct failure failure;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		assert_true(trigger_list_add(&list, texts[i], &failure));
	assert_int_equal(list.count, 5);
	assert_string_equal(list.items[1].text, "stall>200ms");
	assert_int_equal(trigger_list_limit_ns(&list, INCIDENT_STALL), 200 * NS_PER_MS);
	assert_int_equal(trigger_list_limit_ns(&list, INCIDENT_GIL_WAIT), 60 * NS_PER_S);
	assert_int_equal(trigger_list_limit_ns(&list, INCIDENT_GC), 0);
	assert_int_equal(list.items[3].cpu_percent, 250);
	assert_int_equal(list.items[3].limit_ns, 10 * NS_PER_S);
}

static void a_malformed_rule_gets_an_example_of_its_kind(void **state)
{
	static const char *const cases[][2] = {
		{ "", "'crash'" },
		{ "stalls>1s", "'gc>100ms'" },
		{ "stall", "quotes" },
		{ "stall>", "'stall>200ms'" },
		{ "stall>200", "unit" },
		{ "stall<200ms", "'stall>200ms'" },
		{ "gc>-1s", "'gc>100ms'" },
		{ "gc>0ms", "from 10" },
		{ "gil_wait>2h", "to 1 h" },
		{ "cpu>90%", "'cpu>90%:10s'" },
		{ "cpu>90:10s", "'cpu>90%:10s'" },
		{ "cpu>-90%:10s", "'cpu>90%:10s'" },
		{ "cpu>99999999999999999999%:10s", "'cpu>90%:10s'" },
		{ "cpu>90%:", "'cpu>90%:10s'" },
		{ "crash>1s", "no limit" },
		{ "stall>200000000000000000000000000000000000000000000000ms", "short" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct trigger_list list = { 0 };
		struct failure failure;

		assert_false(trigger_list_add(&list, cases[i][0], &failure));
		if (!strstr(failure.text, cases[i][1]))
			assert_string_equal(failure.text, cases[i][1]);
	}
}

static void there_is_a_limit_to_rules(void **state)
{
	struct trigger_list list = { 0 };
	struct failure failure;
	char text[32];

	for (int i = 1; i <= TRIGGERS_MAX + 1; i++) {
		snprintf(text, sizeof(text), "gc>%ds", i);
		assert_int_equal(trigger_list_add(&list, text, &failure), i <= TRIGGERS_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_are_read_whatever_their_spacing),
		cmocka_unit_test(a_malformed_rule_gets_an_example_of_its_kind),
		cmocka_unit_test(there_is_a_limit_to_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
