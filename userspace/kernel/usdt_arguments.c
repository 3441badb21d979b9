#include "kernel/usdt_arguments.h"

#include "util/alloc.h"

#include <ctype.h>
#include <stdlib.h>

#define ARM64_SP_INDEX 31

static const union probe_argument unknown = { .place = ARGUMENT_UNKNOWN };

/* Returns its offset in struct pt_regs, or -1. */
static int find_x86_register(const char *name, size_t size)
{
	/* Its words, as a note names them in full and by their lower half. */
	static const char *const names[]
				      [2] = {
					      { "%r15", "%r15d" }, { "%r14", "%r14d" },
					      { "%r13", "%r13d" }, { "%r12", "%r12d" },
					      { "%rbp", "%ebp" },  { "%rbx", "%ebx" },
					      { "%r11", "%r11d" }, { "%r10", "%r10d" },
					      { "%r9", "%r9d" },   { "%r8", "%r8d" },
					      { "%rax", "%eax" },  { "%rcx", "%ecx" },
					      { "%rdx", "%edx" },  { "%rsi", "%esi" },
					      { "%rdi", "%edi" },  [19] = { "%rsp", "%esp" },
				      };

	for (size_t i = 0; i < 2 * ARRAY_LEN(names); i++) {
		const char *known = names[i / 2][i % 2];

		if (known && strlen(known) == size && !memcmp(known, name, size))
			return (int)(i / 2 * sizeof(__u64));
	}
	return -1;
}

union probe_argument usdt_parse_x86_argument(const char *arguments)
{
	const char *end = arguments + strcspn(arguments, " ");
	const char *operand = memchr(arguments, '@', end - arguments);

	if (!operand++ || operand == end)
		return unknown;

	bool is_constant = *operand == '$';
	char *rest;
	long number = strtol(operand + is_constant, &rest, 0);

	if (number != (__s32)number || rest > end)
		return unknown;
	if (is_constant && rest == end && rest > operand + 1)
		return (union probe_argument){ .place = ARGUMENT_CONSTANT,
					       .number = (__s32)number };

	bool is_in_memory = *rest == '(' && end[-1] == ')';
	int register_off = is_in_memory ? find_x86_register(rest + 1, end - rest - 2)
					: find_x86_register(operand, end - operand);

	if (is_constant || register_off < 0)
		return unknown;
	return (union probe_argument){
		.place = is_in_memory ? ARGUMENT_IN_MEMORY : ARGUMENT_IN_REGISTER,
		.number = (__s32)number,
		.register_off = register_off,
	};
}

/* Moves past its name, and returns its index in struct pt_regs, or -1. */
static long take_arm64_register(const char **at)
{
	char *rest;

	if (!strncmp(*at, "sp", 2)) {
		*at += 2;
		return ARM64_SP_INDEX;
	}
	if ((**at != 'x' && **at != 'w') || !isdigit((unsigned char)(*at)[1]))
		return -1;

	long index = strtol(*at + 1, &rest, 10);

	*at = rest;
	return index < ARM64_SP_INDEX ? index : -1;
}

static bool take_number(const char **at, long *out)
{
	char *rest;

	if (!isdigit((unsigned char)(*at)[**at == '-']))
		return false;
	*out = strtol(*at, &rest, 0);
	*at = rest;
	return *out == (__s32)*out;
}

union probe_argument usdt_parse_arm64_argument(const char *arguments)
{
	const char *at = arguments + strcspn(arguments, "@ ");
	long number = 0, index = 0;

	if (*at++ != '@')
		return unknown;

	enum argument_place place = *at == '['			  ? ARGUMENT_IN_MEMORY
				    : isalpha((unsigned char)*at) ? ARGUMENT_IN_REGISTER
								  : ARGUMENT_CONSTANT;

	at += place == ARGUMENT_IN_MEMORY;
	if (place == ARGUMENT_CONSTANT ? !take_number(&at, &number)
				       : (index = take_arm64_register(&at)) < 0)
		return unknown;
	if (place == ARGUMENT_IN_MEMORY && *at == ',') {
		at += strspn(at, ", #");
		if (!take_number(&at, &number))
			return unknown;
	}
	if ((place == ARGUMENT_IN_MEMORY && *at++ != ']') || (*at && *at != ' '))
		return unknown;
	return (union probe_argument){ .place = place,
				       .number = (__s32)number,
				       .register_off = index * sizeof(__u64) };
}
