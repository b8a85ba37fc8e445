/* The items of an answer as JSON. False and NULL mean that memory ran out. */
#pragma once

#include "engine/query/requests/answer.h"

/* The key of an answer's items, by its kind. */
extern const char *const ANSWER_KEYS[];

MUST_USE bool describe_bucket(struct buffer *out, int64_t time, const struct bucket *bucket,
                              const struct measures *measures);
MUST_USE bool describe_latest(struct buffer *out, const struct latest_value *latest);

/* These two give new references. */
json_t *describe_warnings(const struct warnings *warnings);

json_t *describe_resolution(int64_t ms);
