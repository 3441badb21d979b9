/*
 * Looks for names that aren't UTF-8. While a function probe is attached, CPython encodes the name
 * and the file name of each function that runs, and raises an error in the program if it can't.
 */
#pragma once

#include "cpython/interpreter.h"

/* These return the first such name, for the caller to free, or NULL. */
/* Among all its code objects, also those of no module. It reads the process's whole heap. */
char *unencodable_find_code(const struct interpreter *interpreter);
/* Among the folders from which it may yet import code: sys.path, and its working directory. */
char *unencodable_find_folder(const struct interpreter *interpreter);
/* The same for a command that has not started. */
char *unencodable_find_in_command(char *const *words);
