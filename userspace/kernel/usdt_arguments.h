/* Reads where a probe's first argument is, from the assembly syntax in its note. */
#pragma once

#include "probe_argument.h"

/* Such as "-4@%eax", "-4@$2" or "-4@152(%rsp) 8@%rdi". */
union probe_argument usdt_parse_x86_argument(const char *arguments);
/* Such as "-4@x0", "-4@2" or "-4@[sp, 152] 8@x1". */
union probe_argument usdt_parse_arm64_argument(const char *arguments);
