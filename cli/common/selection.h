/* The flags that choose many devices. */
#pragma once

#include "cli/common/command.h"
#include "engine/store/registry/records.h"

#define TAG_FLAG(flag_name, help)                                                                  \
    { flag_name, "NAME=VALUE", help, .repeats = true, .has_commas = true }

/* A new object with the flag's pairs; NULL without the flag. With `collects`, a name that comes
 * again gets a list. */
MUST_USE bool flag_tags(const struct invocation *invocation, const char *name, bool collects,
                        json_t **tags, struct error *error);

/* From those of --gateway, --type and --search that the command has, and from the flag
 * `tags_flag`. Free the search's `tags` in any case. */
MUST_USE bool selection_read(struct record_search *search, const struct invocation *invocation,
                             const char *tags_flag, struct error *error);

static inline bool selection_is_given(const struct record_search *search) {
    return search->gateway || search->type || search->text || search->tags;
}

/* Replaces `*ids` with a new list of up to `most` that come after its last one. It starts as NULL.
 * With `needs_ring`, devices that have never had a point are left out. */
MUST_USE bool selection_next(struct mongo_link *link, const struct record_search *search,
                             bool needs_ring, size_t most, json_t **ids, struct error *error);
