#include "analysis/application.h"

#include "profile/short_file.h"
#include "util/text.h"

#include <string.h>

/* A command line that names one of these says how the application is run, not what it is. */
static bool is_runner(const char *name)
{
	static const char *const runners[] = {
		"_pytest",  "aiohttp",	 "asyncio",   "celery",		 "cProfile", "coverage",
		"daphne",   "django",	 "dramatiq",  "fastapi",	 "flask",    "granian",
		"gunicorn", "huey",	 "hypercorn", "multiprocessing", "pytest",   "rq",
		"sanic",    "streamlit", "twisted",   "unittest",	 "uvicorn",  "waitress",
	};

	for (size_t i = 0; i < ARRAY_LEN(runners); i++) {
		if (!strcmp(name, runners[i]))
			return true;
	}
	return false;
}

static void add_package(struct string_pool *packages, const char *word)
{
	/* As in the title "gunicorn: worker [shop.wsgi:app]". */
	word += *word == '[';

	char *name = alloc_format("%.*s", (int)strcspn(word, ".:"), word);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (!is_runner(name))
		string_pool_intern(packages, name);
	free(name);
}

static bool takes_module(const char *option)
{
	return !strcmp(option, "-m") || !strcmp(option, "-A") || !strcmp(option, "--app") ||
	       !strcmp(option, "--module");
}

/* As in `python bin/datasette`, `python -m black`, `celery -A shop` and `gunicorn shop.wsgi:app`.
 */
static void add_command(struct string_pool *packages, const char *command)
{
	char *words = alloc_string(command), *rest;
	const char *previous = "";

	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (strstr(word, "bin/"))
			add_package(packages, text_base_name(word));
		else if (!*previous || takes_module(previous) || strchr(word, ':') ||
			 text_ends_with(word, ".wsgi"))
			add_package(packages, word);
		previous = word;
	}
	free(words);
}

static bool is_in_package(const struct string_pool *packages, const char *short_file)
{
	char *name = alloc_format("%.*s", (int)strcspn(short_file, "/."), short_file);
	bool is_listed = string_pool_find(packages, name);

	free(name);
	return is_listed;
}

/* A folder that was on sys.path only for a moment, as under Celery, is not cut off the path. */
static bool is_in_folder(const struct string_pool *packages, const char *file)
{
	char *folders = alloc_format("%.*s", (int)(text_base_name(file) - file), file), *rest;
	bool is_listed = false;

	for (char *name = strtok_r(folders, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
		is_listed |= string_pool_find(packages, name) != 0;
	free(folders);
	return is_listed;
}

static bool is_uninstalled(const struct profile *profile, const struct function *function)
{
	const char *file = profile_string(profile, function->key.file);
	bool is_module = !strcmp(profile_string(profile, function->key.name), "<module>");

	/* Other profilers cut off the folder that would tell. */
	if (profile->kind == PROFILE_IMPORTED && *file != '/')
		return false;
	/* The module may have been copied beside the application. */
	if (!strcmp(profile_string(profile, function->key.name), "_admit_tracer"))
		return false;
	if (strstr(file, "/" HOOK_FOLDER_PREFIX))
		return false;
	if (*file == '<')
		return !strcmp(file, "<stdin>") || text_starts_with(file, "<ipython-input");
	/* An installed package's launcher is in bin/, and only calls it. */
	return !short_file_is_installed(file) &&
	       !(is_module && strstr(file, "/bin/") && !text_ends_with(file, ".py"));
}

/* multiprocessing starts its workers with -c. */
static bool only_workers_are_inline(const struct profile *profile)
{
	bool has_worker = false;

	table_for_each(const struct process, process, &profile->processes) {
		const char *option = strstr(profile_string(profile, process->command), " -c ");

		if (option && !strstr(option, "from multiprocessing."))
			return false;
		has_worker |= option != NULL;
	}
	return has_worker;
}

/* Generated code has the file <string> too, but a program from -c is at the root of its stacks. */
static uint32_t find_inline_program_file(const struct profile *profile)
{
	uint32_t file = string_pool_find(&profile->strings, "<string>");

	for (uint32_t node = ROOT_NODE + 1; file && node < profile->nodes.count; node++) {
		if (profile_node(profile, node)->key.parent == ROOT_NODE &&
		    profile_function(profile, profile_node_function(profile, node))->key.file ==
			    file)
			return file;
	}
	return UINT32_MAX;
}

uint8_t *application_find_owners(const struct profile *profile, const char *packages)
{
	uint8_t *owners = alloc_zeroed(profile->functions.count, sizeof(*owners));
	uint32_t inline_file = packages || only_workers_are_inline(profile)
				       ? UINT32_MAX
				       : find_inline_program_file(profile);
	char *given = alloc_string(packages ?: ""), *rest;
	struct string_pool names;

	string_pool_init(&names);
	for (char *name = strtok_r(given, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
		name[strcspn(name, "/.")] = '\0';
		string_pool_intern(&names, name);
	}
	for (uint32_t i = 0; !packages && i < profile->processes.count; i++) {
		if (profile_process(profile, i)->python)
			add_command(&names,
				    profile_string(profile, profile_process(profile, i)->command));
	}
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		const struct function *function = profile_function(profile, i);

		if (function->key.kind != FRAME_PYTHON)
			continue;

		bool is_own =
			is_in_package(&names, profile_string(profile, function->short_file)) ||
			function->key.file == inline_file ||
			(is_uninstalled(profile, function) &&
			 (!packages ||
			  is_in_folder(&names, profile_string(profile, function->key.file))));

		owners[i] = is_own ? OWNER_APPLICATION : OWNER_LIBRARY;
	}
	string_pool_free(&names);
	free(given);
	return owners;
}

uint32_t *application_find_frames(const struct profile *profile, const uint8_t *owners)
{
	uint32_t *frames = alloc_zeroed(profile->nodes.count, sizeof(*frames));

	frames[ROOT_NODE] = NO_FRAME;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		const struct node_key *key = &profile_node(profile, node)->key;
		uint32_t above = frames[key->parent];
		enum code_owner owner = owners[profile_node_function(profile, node)];
		bool is_better = above == NO_FRAME ||
				 (owner != OWNER_NONE &&
				  owner >= owners[profile_frame(profile, above)->key.function]);

		frames[node] = is_better ? key->frame : above;
	}
	return frames;
}
