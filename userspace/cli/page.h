/* The viewer's page, for export, diff and report --open. */
#pragma once

#include "cli/input.h"
#include "formats/html.h"

struct html_request page_request_of(const struct input_request *input);
/* Writes a private page of the captures, and shows it. Returns the exit status. */
int page_open(const char *command, const struct operands *paths, struct input_request *input);
