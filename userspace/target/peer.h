/* Spells what a descriptor leads to. */
#pragma once

#include "label_record.h"

/* Such as 127.0.0.1:5432, or a path. Returns valid UTF-8 for the caller to free, or NULL. */
char *peer_spell(const struct peer *peer);
