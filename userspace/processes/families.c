/* Keeps sys.path for each family of processes, so that one's can't shorten another's file names. */
#include "processes/internal.h"

#include "util/text.h"

/* Below this, a service that is gone keeps its own, since a brief job may come back. */
#define KEPT_FAMILIES_MIN 1024

static uint64_t key_of(const struct process_table *table, const struct followed_process *process)
{
	if (table->env->is_trace || !process)
		return 0;
	if (!table->env->scope)
		return process->ancestor_id;
	return hash_text(hash_text(0, process->labels.values[FOUND_SERVICE] ?: ""),
			 process->labels.values[FOUND_NAMESPACE] ?: "");
}

const struct import_roots *process_import_roots(const struct process_table *table,
						const struct followed_process *process)
{
	const struct process_family *family =
		table_find(&table->families, &(uint64_t){ key_of(table, process) });

	return family ? &family->roots : NULL;
}

struct process_family *families_claim(struct process_table *table,
				      const struct followed_process *process)
{
	uint32_t old_cnt = table->families.count;
	struct process_family *family =
		table_upsert(&table->families, &(uint64_t){ key_of(table, process) });

	if (table->families.count > old_cnt) {
		import_roots_init(&family->roots);
		family->commands_with_settings = SET_OF(uint64_t);
	}
	return family;
}

static void free_family(struct process_family *family)
{
	import_roots_free(&family->roots);
	table_clear(&family->commands_with_settings);
}

void families_forget_gone(struct process_table *table)
{
	struct table used = SET_OF(uint64_t), kept = TABLE_OF(struct process_family);

	if (table->families.count <= KEPT_FAMILIES_MIN)
		return;
	vec_for_each(process, &table->processes)
		table_intern(&used, &(uint64_t){ key_of(table, *process) });
	table_for_each(struct process_family, family, &table->families) {
		if (table_find(&used, &family->key))
			*(struct process_family *)table_upsert(&kept, &family->key) = *family;
		else
			free_family(family);
	}
	table_clear(&used);
	table_clear(&table->families);
	table->families = kept;
}

void families_free(struct process_table *table)
{
	table_for_each(struct process_family, family, &table->families)
		free_family(family);
	table_clear(&table->families);
}
