#include "analysis/pattern.h"

#include "portable.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

char *pattern_spell_place(const struct profile *profile, struct frame_key place)
{
	const struct function *function = profile_function(profile, place.function);
	const char *name = profile_string(profile, function->key.name);

	if (!function_has_place(&function->key))
		return text_printable(name);

	const char *file = profile_string(profile, function->short_file);
	/* Collapsed stacks, and native code without DWARF, have no first lines. */
	char *raw = !place.line && (profile->kind != PROFILE_SAMPLED ||
				    function->key.kind != FRAME_PYTHON)
			    ? alloc_format("%s:%s", file, name)
			    : alloc_format("%s:%s:%d", file, name, place.line);
	char *text = text_printable(raw);

	free(raw);
	return text;
}

char *pattern_spell_function(const struct profile *profile, uint32_t function)
{
	int32_t line = profile_function(profile, function)->key.first_line;

	return pattern_spell_place(profile, (struct frame_key){ function, line });
}

bool pattern_test_frame(const struct profile *profile, uint32_t frame, pattern_test *test,
			void *context)
{
	struct frame_key place = profile_frame(profile, frame)->key;
	char *at_line = pattern_spell_place(profile, place);
	char *at_first_line = pattern_spell_function(profile, place.function);
	bool passes = test(context, at_line) ||
		      (strcmp(at_line, at_first_line) != 0 && test(context, at_first_line));

	free(at_line);
	free(at_first_line);
	return passes;
}

/* Edit distance, where a match may start and end anywhere in the text at no cost. */
size_t pattern_distance(const char *pattern, const char *text)
{
	size_t pattern_sz = strlen(pattern), best = pattern_sz;
	size_t *costs = alloc_zeroed(pattern_sz + 1, sizeof(*costs));

	for (size_t i = 0; i <= pattern_sz; i++)
		costs[i] = i;
	for (; *text; text++) {
		int letter = tolower((unsigned char)*text);
		size_t diagonal = 0;

		for (size_t i = 1; i <= pattern_sz; i++) {
			size_t replaced =
				diagonal + (tolower((unsigned char)pattern[i - 1]) != letter);

			diagonal = costs[i];
			costs[i] = min_u64(replaced, min_u64(costs[i], costs[i - 1]) + 1);
		}
		best = min_u64(best, costs[pattern_sz]);
	}
	free(costs);
	return best;
}
