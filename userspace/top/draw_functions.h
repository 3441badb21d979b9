/* Draws the table of functions. */
#pragma once

#include "top/page.h"
#include "top/tables.h"

/* A line that says whose they are, and how they are sorted and filtered. */
void draw_function_heading(struct page *page, const struct tables *tables,
			   const struct query *query);
void draw_function_titles(struct page *page, const struct tables *tables, const struct query *query,
			  enum style style);
void draw_function(struct page *page, const struct tables *tables, const struct query *query,
		   size_t row);
/* A line that says why the table is empty. */
void draw_no_functions(struct page *page, const struct tables *tables);
