#include "tracing/call_ledger.h"

void call_ledger_init(struct call_ledger *ledger)
{
	*ledger = (struct call_ledger){ .entries = TABLE_OF(struct call_entry) };
}

void call_ledger_clear(struct call_ledger *ledger)
{
	table_clear(&ledger->entries);
	free(ledger->timeline.items);
	call_ledger_init(ledger);
}

void call_ledger_add(struct call_ledger *ledger, struct catalog *catalog,
		     struct call_key_in_window key, struct call_amount amount)
{
	uint64_t step_cnt = amount.call_cnt + amount.resume_cnt;

	if (call_amount_is_empty(amount))
		return;

	struct call_entry *entry = table_upsert(&ledger->entries, &key);

	call_amount_add(&entry->amount, amount);
	if (key.kind != TIME_CPU || !step_cnt)
		return;
	key.call = catalog_caller(catalog, key.call);
	entry = table_upsert(&ledger->entries, &key);
	entry->callee_step_cnt += step_cnt;
}
