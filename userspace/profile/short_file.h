/* Finds a file's path from its import root on, where sys.path is not known. */
#pragma once

#include <stdbool.h>

/* What follows site-packages or the standard library's folder, or NULL. */
const char *short_file_after_usual_root(const char *path);
/* The same, or else the file's own name. A relative path stays whole. */
const char *short_file_guess(const char *path);
/* By the usual folders: whether it is in a package's, or in that or the standard library's. */
bool short_file_is_of_package(const char *path);
bool short_file_is_installed(const char *path);

/* Starts the name of the folder from which a target runs pitviper's own files. */
#define HOOK_FOLDER_PREFIX "pitviper-trace-"
