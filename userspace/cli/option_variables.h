/* Options from the environment: --max-size is PITVIPER_MAX_SIZE. */
#pragma once

#include "cli/options.h"

/*
 * Reads the variables of the options that argv doesn't have. An empty one counts as unset. Call it
 * before options_read(), which reorders argv.
 */
bool option_variables_read(const struct command_spec *command, char **argv,
			   struct failure *failure);
