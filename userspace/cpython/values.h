/* Spells a Python value much as repr() would, from memory alone and in bounded room. */
#pragma once

#include "cpython/interpreter.h"

/*
 * Returns valid UTF-8 for the caller to free. `name` is that of its variable, and where that marks
 * a secret, the value is masked.
 */
char *py_spell_value(const struct interpreter *interpreter, const char *name, uint64_t addr);
