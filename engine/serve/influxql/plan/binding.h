/* Checks expressions, and gives each name in them its slot in a point. */
#pragma once

#include "base/hash.h"
#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"
#include "schema/expressions/value.h"

struct named_field {
    const char *name;
    size_t slot;
    UT_hash_handle hh;
};

/* Set the first two, and zero the rest. All tags must be bound before the first field. */
struct binding {
    struct arena *arena;
    bool has_only_tags; /* as a SHOW statement */
    struct named_field *tags;
    struct named_field *fields;
};

MUST_USE bool bind_tag(struct binding *binding, const char *key, size_t *slot);

/* A name is a tag if it has that cast. */
MUST_USE bool bind_name(struct binding *binding, struct node *name);
MUST_USE bool bind_condition(struct binding *binding, struct node *condition);
void binding_free(struct binding *binding);

const struct named_field *binding_find(const struct binding *binding, const char *name,
                                       size_t length);
const struct named_field *binding_find_tag(const struct binding *binding, const char *key);

static inline size_t binding_first_field(const struct binding *binding) {
    return FIRST_TAG + HASH_COUNT(binding->tags);
}

/* Of a point. */
size_t binding_width(const struct binding *binding);
