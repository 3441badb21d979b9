/* cmocka, with the headers that must come before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* It would clash with the project's own. */
#undef fail
