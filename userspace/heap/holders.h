/* Finds the paths of references by which the objects of one type are kept alive. */
#pragma once

#include "heap/types.h"
#include "profile/census.h"

/* Fills in the holders. The process's types must have been counted. */
void find_holders(struct heap_types *types, const char *type_name, struct census_process *out);
