/* A user's API tokens. Each has a name, and is shown only once. */
#pragma once

#include "engine/store/registry/audit.h"
#include "engine/store/registry/records.h"
#include "engine/store/registry/secrets.h"

/* All zeros gives a token its user's rights. Only an admin's token can write. */
struct token_limits {
    bool only_writes;
    const char *gateway; /* for such a token: the one whose devices it feeds; or NULL */
};

MUST_USE enum registry_outcome token_add(struct mongo_link *link, struct actor actor,
                                         const char *user, const char *name,
                                         struct token_limits limits, char token[SECRET_SIZE],
                                         struct error *error);

/* Of the user's token that has this hash. It borrows from the record. */
struct token_limits token_find_limits(const bson_t *user, const char *hash);
MUST_USE enum registry_outcome token_remove(struct mongo_link *link, struct actor actor,
                                            const char *user, const char *name,
                                            struct error *error);
