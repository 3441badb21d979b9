#include "unit.h"

#include "formats/import_limits.h"

#include <string.h>

static bool allows(uint64_t line_cnt, uint64_t read_sz, struct failure *failure)
{
	struct line_reader reader = { input_stream_open("/dev/null"), .number = line_cnt,
				      .read_sz = read_sz };
	struct imported_stacks stacks = { profile_new() };
	bool is_allowed = import_limits_check(&reader, &stacks, failure);

	profile_free(stacks.profile);
	input_stream_close(reader.stream);
	return is_allowed;
}

static void ordinary_text_is_read_up_to_its_limits(void **state)
{
	struct failure failure;

	assert_true(allows(100000000, 4ULL << 30, &failure));
	assert_false(allows(100000001, 4ULL << 30, &failure));
	assert_non_null(strstr(failure.text, "100 million lines"));
	assert_false(allows(1000, (4ULL << 30) + 1, &failure));
	assert_non_null(strstr(failure.text, "4 GiB"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_text_is_read_up_to_its_limits),
	};

	return cmocka_run_group_tests_name("import limits", tests, NULL, NULL);
}
