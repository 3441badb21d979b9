#include "formats/source_files.h"

#include "analysis/application.h"
#include "portable.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FILES_MAX 40
#define FILE_MAX_BYTES (1 << 20)

/* Each is one measure of a file's heat. */
enum load {
	LOAD_CPU,
	LOAD_BUSY,
	LOAD_LIVE_BYTES,
	LOAD_ALLOCATED_BYTES,
	LOAD_CNT,
};

struct heat {
	uint32_t key; /* the file */
	uint64_t loads[LOAD_CNT];
	double largest_share;
};

struct ranking {
	const struct profile *profile;
	uint8_t *owners;
	uint32_t *frames;
	struct table heats;
	struct heat all;
};

static void add_sample(struct ranking *ranking, const struct sample *sample)
{
	const struct profile *profile = ranking->profile;
	uint32_t function = profile_frame(profile, ranking->frames[sample->key.node])->key.function;
	const uint64_t loads[LOAD_CNT] = { state_is_on_cpu(sample->key.state) ? sample->time_ns : 0,
					   state_is_busy(sample->key.state) ? sample->time_ns : 0,
					   sample->bytes[MEMORY_LIVE],
					   sample->bytes[MEMORY_ALLOCATED] };

	if (ranking->owners[function] != OWNER_APPLICATION)
		return;

	struct heat *heat =
		table_upsert(&ranking->heats, &profile_function(profile, function)->key.file);

	for (int load = 0; load < LOAD_CNT; load++) {
		heat->loads[load] += loads[load];
		ranking->all.loads[load] += loads[load];
	}
}

static void add_samples(struct ranking *ranking, const struct view *view,
			const struct table *samples)
{
	table_for_each(const struct sample, sample, samples) {
		if (sample->key.node != ROOT_NODE &&
		    view_has_sample(view, ranking->profile, sample))
			add_sample(ranking, sample);
	}
}

static int hottest_first(const void *left, const void *right)
{
	const struct heat *a = left, *b = right;

	return compare_numbers(b->largest_share, a->largest_share)
		       ?: compare_numbers(a->key, b->key);
}

/* By the time and bytes whose innermost frame of the application is in each file. */
static struct table rank_files(const struct profile *profile, const struct view *view,
			       const char *packages)
{
	struct ranking ranking = { profile, application_find_owners(profile, packages),
				   .heats = TABLE_OF(struct heat) };

	ranking.frames = application_find_frames(profile, ranking.owners);
	add_samples(&ranking, view, &profile->samples);
	if (!profile->is_filtered_by_stack)
		add_samples(&ranking, view, &profile->allocations);
	table_for_each(struct heat, heat, &ranking.heats) {
		for (int load = 0; load < LOAD_CNT; load++) {
			double share = (double)heat->loads[load] /
				       (double)max_u64(ranking.all.loads[load], 1);

			if (share > heat->largest_share)
				heat->largest_share = share;
		}
	}
	if (ranking.heats.count)
		qsort(ranking.heats.entries, ranking.heats.count, sizeof(struct heat),
		      hottest_first);
	free(ranking.frames);
	free(ranking.owners);
	return ranking.heats;
}

/* A target chooses its file names, and must not get a key or a password into a page that way. */
static const char *read_source(struct source_file *source, const char *real_path,
			       uint64_t start_unix_ns)
{
	struct stat status;
	size_t size;

	if (!real_path || stat(real_path, &status))
		return strerrordesc_np(errno);
	if (!S_ISREG(status.st_mode) || !text_ends_with(real_path, ".py"))
		return "It is not a .py file";
	if (status.st_size > FILE_MAX_BYTES)
		return "It is over 1 MiB";

	char *bytes = file_read_start(real_path, FILE_MAX_BYTES, &size);

	if (!bytes)
		return strerrordesc_np(errno);
	source->text = text_from_bytes(bytes, size);
	source->is_newer =
		start_unix_ns &&
		status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec > start_unix_ns;
	free(bytes);
	return NULL;
}

source_files source_files_read(const struct profile *profile, const struct view *view,
			       const char *packages)
{
	struct table heats = rank_files(profile, view, packages);
	source_files files = { 0 };

	table_for_each(const struct heat, heat, &heats) {
		const char *path = profile_string(profile, heat->key);

		if (*path == '<' || files.count == FILES_MAX)
			continue;

		struct source_file source = { heat->key };
		char *real_path = realpath(path, NULL);

		source.problem = read_source(&source, real_path, profile->start_unix_ns);
		vec_push(&files, source);
		free(real_path);
	}
	table_clear(&heats);
	return files;
}

void source_files_free(source_files *files)
{
	vec_for_each(file, files)
		free(file->text);
	free(files->items);
}
