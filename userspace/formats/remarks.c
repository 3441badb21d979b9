#include "formats/remarks.h"

#include "util/text.h"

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

void remarks_put_losses_json(json_object *root, const struct profile *profile)
{
	json_object *lost = json_put_object(root, "lost");

	table_for_each(const struct loss, loss, &profile->losses)
		json_put_amount(lost, profile_string(profile, loss->key), loss->count);
}
