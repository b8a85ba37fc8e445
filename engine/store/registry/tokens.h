/* A user's API tokens. Each has a name, and is shown only once. */
#pragma once

#include "engine/store/registry/audit.h"
#include "engine/store/registry/records.h"
#include "engine/store/registry/secrets.h"

MUST_USE enum registry_outcome token_add(struct mongo_link *link, struct actor actor,
                                         const char *user, const char *name,
                                         char token[SECRET_SIZE], struct error *error);
MUST_USE enum registry_outcome token_remove(struct mongo_link *link, struct actor actor,
                                            const char *user, const char *name,
                                            struct error *error);
