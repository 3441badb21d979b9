/* Pyroscope tells functions apart by their names alone, so here a name has its file. */
#include "formats/pprof.h"

#include "formats/pprof_writer.h"

/* The most that each takes in a sample. */
#define MAX_LABEL_BYTES 12
#define MAX_FOLDED_REST_BYTES 64

struct ranked_stack {
	const struct server_part *part;
	struct server_stack stack;
	double share; /* of the CPU time if it is that, and otherwise of the waits */
};

typedef VEC(struct ranked_stack) ranked_stacks;

/* The time of the stacks that have the same labels, and have not been written. */
struct folded_row {
	struct folded_key {
		const struct server_part *part;
		uint32_t state;
		uint32_t endpoint;
	} key;
	uint64_t time_ns;
};

static struct pprof_writer start(FILE *out, const struct profile *profile)
{
	struct pprof_writer writer = pprof_writer_start(out, profile);

	writer.limits = SERVER_LIMITS;
	writer.names_have_files = true;
	return writer;
}

static void write_stack(struct pprof_writer *writer, struct server_stack_key key,
			const uint64_t *values)
{
	if (writer->first_value < VALUE_FIRST_BYTES)
		pprof_writer_add_label(writer, "state", state_names[key.state].key, 0);
	if (key.endpoint)
		pprof_writer_add_label(writer, "endpoint",
				       server_endpoint_name(writer->profile, key.endpoint), 0);
	pprof_writer_add_sample(writer, key.node, key.state, values);
}

size_t pprof_write_part(FILE *out, const struct profile *profile, const struct server_part *part)
{
	static const enum pprof_value values[SERVER_MEASURE_CNT] = {
		VALUE_CPU_NS, VALUE_WALL_NS, VALUE_FIRST_BYTES + MEMORY_LIVE,
		VALUE_FIRST_BYTES + MEMORY_ALLOCATED
	};
	struct pprof_writer writer = start(out, profile);
	size_t written_cnt = 0;

	writer.start_unix_ns = part->start_unix_ns;
	writer.first_value = values[part->measure];
	writer.value_cnt = 1;
	pprof_writer_add_header(&writer, writer.first_value);
	for (; written_cnt < part->stack_cnt && written_cnt < writer.limits.max_sample_cnt &&
	       (!written_cnt || pprof_writer_has_room(&writer, 0));
	     written_cnt++)
		write_stack(&writer, part->stacks[written_cnt].key,
			    &part->stacks[written_cnt].amount);
	pprof_writer_finish(&writer);
	return written_cnt;
}

static int by_share(const void *left, const void *right)
{
	return compare_numbers(((const struct ranked_stack *)right)->share,
			       ((const struct ranked_stack *)left)->share);
}

/* By time alone, threads that wait all day would crowd out all that computes. */
static ranked_stacks rank_stacks(const struct server_part *parts, size_t part_cnt)
{
	ranked_stacks ranked = { 0 };
	uint64_t sums_ns[2] = { 0 };

	for (const struct server_part *part = parts; part < parts + part_cnt; part++) {
		for (size_t i = 0; i < part->stack_cnt; i++) {
			vec_push(&ranked, (struct ranked_stack){ part, part->stacks[i] });
			sums_ns[state_is_on_cpu(part->stacks[i].key.state)] +=
				part->stacks[i].amount;
		}
	}
	vec_for_each(row, &ranked)
		row->share = (double)row->stack.amount /
			     (double)sums_ns[state_is_on_cpu(row->stack.key.state)];
	vec_sort(&ranked, by_share);
	return ranked;
}

static struct folded_row *folded_row_of(struct table *rows, const struct ranked_stack *ranked)
{
	return table_upsert(rows, &(struct folded_key){ ranked->part, ranked->stack.key.state,
							ranked->stack.key.endpoint });
}

/* Its texts go in now, so that they count. Returns what it takes beside them. */
static size_t reserve_row(struct pprof_writer *writer, struct folded_key key)
{
	for (size_t i = 0; i < key.part->label_cnt; i++) {
		pprof_writer_intern(writer, key.part->labels[i].name);
		pprof_writer_intern(writer, key.part->labels[i].value);
	}
	pprof_writer_intern(writer, server_endpoint_name(writer->profile, key.endpoint));
	return key.part->label_cnt * MAX_LABEL_BYTES + MAX_FOLDED_REST_BYTES;
}

static void write_with_labels(struct pprof_writer *writer, const struct server_part *part,
			      struct server_stack stack)
{
	for (size_t i = 0; i < part->label_cnt; i++)
		pprof_writer_add_label(writer, part->labels[i].name, part->labels[i].value, 0);
	write_stack(
		writer, stack.key,
		(uint64_t[]){ state_is_on_cpu(stack.key.state) ? stack.amount : 0, stack.amount });
}

void pprof_write_parts(FILE *out, const struct profile *profile, const struct server_part *parts,
		       size_t part_cnt)
{
	struct pprof_writer writer = start(out, profile);
	ranked_stacks ranked = rank_stacks(parts, part_cnt);
	struct table folded = TABLE_OF(struct folded_row);
	size_t reserved_bytes = 0, written_cnt = 0;

	writer.value_cnt = VALUE_WALL_NS + 1;
	pprof_writer_add_header(&writer, VALUE_CPU_NS);
	vec_for_each(row, &ranked)
		folded_row_of(&folded, row);
	table_for_each(const struct folded_row, row, &folded)
		reserved_bytes += reserve_row(&writer, row->key);
	vec_for_each(row, &ranked) {
		if (written_cnt + folded.count < writer.limits.max_sample_cnt &&
		    pprof_writer_has_room(&writer, reserved_bytes)) {
			write_with_labels(&writer, row->part, row->stack);
			written_cnt++;
		} else {
			folded_row_of(&folded, row)->time_ns += row->stack.amount;
		}
	}
	table_for_each(const struct folded_row, row, &folded) {
		struct server_stack stack = { { ROOT_NODE, row->key.state, row->key.endpoint },
					      row->time_ns };

		if (stack.amount)
			write_with_labels(&writer, row->key.part, stack);
	}
	pprof_writer_finish(&writer);
	table_clear(&folded);
	free(ranked.items);
}
