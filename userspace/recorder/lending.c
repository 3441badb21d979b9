#include "recorder/lending.h"

#include "util/alloc.h"

struct lender {
	struct counter_key key;
	uint64_t weight;
};

struct pool {
	struct counter_key key; /* an account's, with the family for its thread */
	VEC(struct lender) lenders;
	VEC(struct ledger_share) borrowers;
	struct split split;
	uint64_t borrowed_ns;
};

void lending_init(struct lending *lending)
{
	lending->pools = TABLE_OF(struct pool);
}

static struct pool *pool_of(struct lending *lending, uint32_t family,
			    const struct counter_key *entry)
{
	struct counter_key key = ledger_account_key(entry);

	key.thread_id = family;
	return table_upsert(&lending->pools, &key);
}

void lending_add_lender(struct lending *lending, uint32_t family, const struct counter_key *key,
			uint64_t weight)
{
	struct pool *pool = pool_of(lending, family, key);

	if (weight)
		vec_push(&pool->lenders, (struct lender){ *key, weight });
	pool->split.weight_sum += weight;
}

void lending_add_borrower(struct lending *lending, uint32_t family,
			  const struct ledger_share *share)
{
	struct pool *pool = pool_of(lending, family, &share->key);

	vec_push(&pool->borrowers, *share);
	pool->borrowed_ns += share->time_ns;
}

/* Lays the lenders' parts and the borrowers' times side by side, so each gets one stack or few. */
static void settle_pool(struct pool *pool, void (*take)(void *context, const struct ledger_share *),
			void *context)
{
	const struct lender *lender = NULL;
	size_t used_cnt = 0;
	uint64_t offered_ns = 0;

	vec_for_each(borrower, &pool->borrowers) {
		while (borrower->time_ns) {
			while (!offered_ns && used_cnt < pool->lenders.count &&
			       pool->lenders.count >= LENDERS_MIN) {
				lender = &pool->lenders.items[used_cnt++];
				offered_ns =
					split_take(&pool->split, pool->borrowed_ns, lender->weight);
			}

			struct ledger_share share = *borrower;

			if (offered_ns) {
				share.key = lender->key;
				share.key.thread_id = borrower->key.thread_id;
				share.time_ns = min_u64(share.time_ns, offered_ns);
				offered_ns -= share.time_ns;
			}
			borrower->time_ns -= share.time_ns;
			take(context, &share);
		}
	}
}

void lending_settle(struct lending *lending,
		    void (*take)(void *context, const struct ledger_share *), void *context)
{
	table_for_each(struct pool, pool, &lending->pools) {
		settle_pool(pool, take, context);
		free(pool->lenders.items);
		free(pool->borrowers.items);
	}
	table_clear(&lending->pools);
}
