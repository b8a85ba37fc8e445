/* Whether a server has what we need of MongoDB 4.4. */
#pragma once

#include "engine/mongo/mongo.h"

/* It fails as unavailable if not, so messages wait in the journal. It only reads. */
MUST_USE bool support_check(struct mongo_link *link, struct error *error);

/* If the server has refused the last command as one that it does not know, adds what we need to the
 * error. Always false. */
bool support_explain(const struct mongo_link *link, struct error *error);
