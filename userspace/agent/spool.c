#include "agent/spool.h"

#include <string.h>

/* Several intervals of a busy host, so that a request is read back only after an outage. */
#define MAX_CACHED_BYTES (2 << 20)

static uint64_t memory_bytes_of(const struct spool_entry *entry)
{
	return sizeof(*entry) + entry->file.size;
}

/* With a sign of 1 it adds the entry, as it is now, to the sums. With -1 it takes it out. */
static void account(struct spool *spool, const struct spool_entry *entry, int sign)
{
	if (entry->is_on_disk)
		spool->disk_bytes += sign * spool_file_disk_bytes(&entry->file);
	if (entry->bytes)
		*(entry->is_on_disk ? &spool->cached_bytes : &spool->memory_bytes) +=
			sign * memory_bytes_of(entry);
}

static void add_entry(struct spool *spool, struct spool_entry entry)
{
	spool->last_id = entry.file.id;
	account(spool, &entry, 1);
	vec_push(&spool->entries, entry);
}

void spool_add_file(struct spool *spool, const struct spool_file *file)
{
	add_entry(spool, (struct spool_entry){ *file, .is_on_disk = true });
}

void spool_add(struct spool *spool, struct spool_file file, uint8_t *bytes)
{
	struct spool_entry entry = { file, .needs_writing = spool->has_folder };

	entry.file.id = spool->last_id + 1;
	entry.bytes = bytes;
	add_entry(spool, entry);
}

size_t spool_trim(struct spool *spool)
{
	size_t old_cnt = spool->entries.count;

	for (size_t i = 0; i < spool->entries.count;) {
		struct spool_entry *entry = &spool->entries.items[i];
		bool is_disk_full = spool->disk_bytes > spool->max_disk_bytes;
		bool is_memory_full = spool->memory_bytes > spool->max_memory_bytes;

		if (!is_disk_full && !is_memory_full)
			break;
		if (!entry->is_being_sent && (entry->is_on_disk ? is_disk_full : is_memory_full))
			spool_remove(spool, entry);
		else
			i++;
	}
	return old_cnt - spool->entries.count;
}

static int compare_id_with_entry(const void *id, const void *entry)
{
	return compare_numbers(*(const uint64_t *)id, ((const struct spool_entry *)entry)->file.id);
}

struct spool_entry *spool_find(const struct spool *spool, uint64_t id)
{
	return spool->entries.count ? bsearch(&id, spool->entries.items, spool->entries.count,
					      sizeof(struct spool_entry), compare_id_with_entry)
				    : NULL;
}

/* The oldest of those that failed least, so that one which the server can't take holds up none. */
static struct spool_entry *find_most_urgent(const struct spool *spool, bool is_in_memory)
{
	struct spool_entry *best = NULL;

	vec_for_each(entry, &spool->entries) {
		if (entry->is_being_sent || (bool)entry->bytes != is_in_memory)
			continue;
		if (!best || entry->attempts.failed_cnt < best->attempts.failed_cnt)
			best = entry;
		if (!best->attempts.failed_cnt)
			break;
	}
	return best;
}

struct spool_entry *spool_choose(const struct spool *spool)
{
	return find_most_urgent(spool, true);
}

void spool_put_back(struct spool *spool, struct spool_entry *entry)
{
	if (!entry->is_on_disk || spool->cached_bytes < MAX_CACHED_BYTES)
		return;
	account(spool, entry, -1);
	free(entry->bytes);
	entry->bytes = NULL;
	account(spool, entry, 1);
}

void spool_remove(struct spool *spool, struct spool_entry *entry)
{
	const struct spool_entry *last = &spool->entries.items[--spool->entries.count];

	account(spool, entry, -1);
	if (entry->is_on_disk)
		vec_push(&spool->stale_files, entry->file);
	free(entry->bytes);
	memmove(entry, entry + 1, (last - entry) * sizeof(*entry));
}

struct spool_chore spool_next_chore(struct spool *spool)
{
	if (spool->stale_files.count)
		return (struct spool_chore){ CHORE_DELETE,
					     spool->stale_files.items[--spool->stale_files.count] };
	for (size_t i = 0; spool->memory_bytes && i < spool->entries.count; i++) {
		struct spool_entry *entry = &spool->entries.items[i];

		if (!entry->needs_writing)
			continue;
		entry->needs_writing = false;
		return (struct spool_chore){ CHORE_WRITE, entry->file,
					     alloc_copy(entry->bytes, entry->file.size) };
	}

	const struct spool_entry *unread =
		spool->cached_bytes < MAX_CACHED_BYTES ? find_most_urgent(spool, false) : NULL;

	return unread ? (struct spool_chore){ CHORE_READ, unread->file }
		      : (struct spool_chore){ CHORE_NONE };
}

void spool_do_chore(int folder_fd, struct spool_chore *chore)
{
	if (chore->kind == CHORE_DELETE)
		spool_delete_file(folder_fd, &chore->file);
	else if (chore->kind == CHORE_WRITE)
		chore->error = spool_write_file(folder_fd, &chore->file, chore->bytes);
	else
		chore->bytes = spool_read_file(folder_fd, &chore->file);
}

static void finish_write(struct spool *spool, struct spool_entry *entry,
			 const struct spool_file *file)
{
	/* It was sent or dropped meanwhile. */
	if (!entry) {
		vec_push(&spool->stale_files, *file);
		return;
	}
	account(spool, entry, -1);
	entry->is_on_disk = true;
	entry->needs_writing = false;
	account(spool, entry, 1);
	spool_put_back(spool, entry);
}

bool spool_finish_chore(struct spool *spool, struct spool_chore *chore)
{
	struct spool_entry *entry = spool_find(spool, chore->file.id);

	if (chore->kind == CHORE_WRITE && !chore->error)
		finish_write(spool, entry, &chore->file);
	if (chore->kind != CHORE_READ || !entry) {
		free(chore->bytes);
		return true;
	}
	if (!chore->bytes) {
		spool_remove(spool, entry);
		return false;
	}
	account(spool, entry, -1);
	entry->bytes = chore->bytes;
	account(spool, entry, 1);
	return true;
}

void spool_retry_writes(struct spool *spool)
{
	vec_for_each(entry, &spool->entries)
		entry->needs_writing = spool->has_folder && !entry->is_on_disk;
}

size_t spool_count_on_disk(const struct spool *spool)
{
	size_t count = 0;

	vec_for_each(entry, &spool->entries)
		count += entry->is_on_disk;
	return count;
}

void spool_free(struct spool *spool)
{
	vec_for_each(entry, &spool->entries)
		free(entry->bytes);
	free(spool->entries.items);
	free(spool->stale_files.items);
}
