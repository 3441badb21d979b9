/* --tasks: puts a profile's task_samples in the place of its samples. */
#pragma once

#include "profile/profile.h"

void task_view_apply(struct profile *profile);
