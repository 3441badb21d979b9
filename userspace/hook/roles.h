/* The functions that mean something to --tasks. A function's id has its role, which so is free. */
#pragma once

#include "hook/hook.h"

enum function_role {
	ROLE_NONE,
	ROLE_IN_ASYNCIO, /* and no coroutine or generator */
	ROLE_ADDS_WEAKLY,
	ROLE_MAKES_WORK,
	ROLE_RUNS_WORK,
};

#define ROLE_SHIFT 48
#define ROLE_MASK (7ULL << ROLE_SHIFT)

HOT_PATH enum function_role role_of(__u64 id)
{
	return (id & ROLE_MASK) >> ROLE_SHIFT;
}

enum function_role role_of_code(const PyObject *code);
