/* Finds a file's path from its import root on, where sys.path is not known. */
#pragma once

/* What follows site-packages or the standard library's folder, or NULL. */
const char *short_file_after_usual_root(const char *path);
/* The same, or else the file's own name. A relative path stays whole. */
const char *short_file_guess(const char *path);
