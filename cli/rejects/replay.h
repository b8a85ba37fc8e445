/* Decodes rejected messages again, with today's types, and stores what they now give. */
#pragma once

#include "cli/common/database.h"

/* `filter` chooses among the rejects, and is taken over. */
enum exit_code replay_rejects(struct mongo_link *link, const struct options *options,
                              bson_t *filter, bool is_confirmed, struct error *error);
