/* The environment for a command that pitviper, under sudo, runs as the invoking user. */
#pragma once

#include "target/sudo_call.h"

/* Returns it in the form of environ. It is for a child that will exec, and is never freed. */
char **user_environment_build(const struct invoker *invoker, const struct sudo_call *call);
