/* The variables that keep objects alive. */
#pragma once

#include "heap/heap_view.h"

/* `owner` is a module, or a function's locals. `name_addr` is a str, or 0 for the owner itself. */
typedef void root_visitor(void *context, const char *owner, uint64_t name_addr,
			  uint64_t value_addr);

/* A module that was imported by another comes before it, so it is first with what both name. */
void roots_visit_globals(struct heap_view *view, root_visitor *visit, void *context);
/* The locals of running frames, and each thread's own dict and context. */
void roots_visit_threads(struct heap_view *view, root_visitor *visit, void *context);
