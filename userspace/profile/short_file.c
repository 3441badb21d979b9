#include "profile/short_file.h"

#include "util/alloc.h"
#include "util/text.h"

#include <string.h>

const char *short_file_after_usual_root(const char *path)
{
	static const char *const markers[] = { "/site-packages", "/dist-packages", "/lib/python3" };
	const char *rest = NULL;

	for (size_t i = 0; i < ARRAY_LEN(markers); i++) {
		for (const char *at = path; (at = strstr(at, markers[i])); at++) {
			const char *slash = strchr(at + strlen(markers[i]), '/');

			if (slash && (!rest || slash + 1 > rest))
				rest = slash + 1;
		}
	}
	return rest;
}

const char *short_file_guess(const char *path)
{
	const char *rest = short_file_after_usual_root(path);

	if (rest || *path != '/')
		return rest ? rest : path;
	rest = text_base_name(path);
	/* __init__.py and __main__.py say nothing without their folder. */
	if (text_starts_with(rest, "__") && rest - path > 1) {
		for (rest--; rest[-1] != '/';)
			rest--;
	}
	return rest;
}

bool short_file_is_of_package(const char *path)
{
	return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

bool short_file_is_installed(const char *path)
{
	return short_file_is_of_package(path) || strstr(path, "/lib/python3.") ||
	       strstr(path, "/lib64/python3.");
}
