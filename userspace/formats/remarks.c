#include "formats/remarks.h"

#include "portable.h"
#include "util/text.h"

/* A day of captures may have thousands. Those about the reading come last. */
#define WRITTEN_NOTES_MAX 50

void remarks_write_notes(FILE *out, const struct profile *profile)
{
	uint32_t omitted_cnt = excess_u64(profile->notes.count, WRITTEN_NOTES_MAX);

	if (profile->notes.count)
		fputs("\nNotes\n", out);
	if (omitted_cnt)
		fprintf(out, "  (%u earlier; --json lists all)\n", omitted_cnt);
	for (uint32_t i = omitted_cnt; i < profile->notes.count; i++) {
		const struct remark *note = table_at(&profile->notes, i);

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
