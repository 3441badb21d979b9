/* What a profile has of the requests that --requests has marked: all counts, and the slowest. */
#pragma once

#include "profile/profile.h"

#define SLOW_REQUESTS_PER_ENDPOINT 20 /* of each service */
#define SLOW_REQUESTS_MAX 2000

/* The least duration in the same bucket. That is under 1/32 away. */
uint64_t request_floor_ns(uint64_t duration_ns);
void request_bucket_add(struct request_bucket *sum, const struct request_bucket *more);
void profile_add_requests(struct profile *profile, const struct request_bucket *bucket);
/* Its process must have its labels by now. It may be dropped, for slower ones. */
void profile_add_slow_request(struct profile *profile, const struct incident *request);
/* Puts the slowest first, and drops those beyond the limits. */
void profile_settle_slow_requests(struct profile *profile);
/* `are_wanted` is by string. With NULL, no request stays. */
void profile_keep_requests(struct profile *profile, const bool *are_wanted);
