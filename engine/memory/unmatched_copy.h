/* Copies a broker's sample of unmatched topics to `state`, for `ringstore status`. They may be
 * other users' topics, so they go where only an admin can read them. */
#pragma once

#include "engine/memory/unmatched_topics.h"
#include "engine/mongo/mongo.h"

/* Set the first two, and zero the rest. */
struct unmatched_copy {
    struct unmatched_topics *unmatched_topics;
    const char *broker;
    uint64_t version; /* of the sample that is stored */
    int64_t pause_ms;
    int64_t due_at;
};

/* It writes less and less often while the sample keeps changing. */
MUST_USE bool unmatched_store(struct unmatched_copy *copy, struct mongo_link *link,
                              struct error *error);
/* Each document has the `broker`, and `topics` with a `topic` and a `time` as text. */
MUST_USE bool unmatched_find(struct mongo_link *link, mongo_visitor *visit, void *context,
                             struct error *error);
