/* A profile for a client that asks over HTTP, with the labels and limits of a pushed one. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

void scrape_write(FILE *out, struct profile *profile);
