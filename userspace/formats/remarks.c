#include "formats/remarks.h"

#include "util/text.h"

#include <string.h>

bool remarks_say_estimated(const struct profile *profile, const char *figure)
{
	table_for_each(const struct remark, remark, &profile->estimated) {
		if (!strcmp(profile_string(profile, remark->key), figure))
			return true;
	}
	return false;
}

void remarks_write_notes(FILE *out, const struct profile *profile)
{
	if (profile->notes.count)
		fputs("\nNotes\n", out);
	table_for_each(const struct remark, note, &profile->notes) {
		fputs("  ", out);
		text_print(out, profile_string(profile, note->key));
		fputc('\n', out);
	}
}

static void append_all(json_object *list, const struct profile *profile,
		       const struct table *remarks)
{
	table_for_each(const struct remark, remark, remarks)
		json_append_text(list, profile_string(profile, remark->key));
}

void remarks_put_json(json_object *root, const struct profile *profile)
{
	append_all(json_put_array(root, "estimated"), profile, &profile->estimated);
	append_all(json_put_array(root, "notes"), profile, &profile->notes);
}
