/* Deletes the part of the log that pages have and that every feed has read. */
#pragma once

#include "base/log.h"
#include "engine/mongo/mongo.h"

/* A feed for which more than `size_max` would have to be kept is given up. It does a bounded step,
 * and `has_more` tells whether another is due. */
MUST_USE bool log_trim(struct mongo_link *link, uint64_t size_max, const struct log *log,
                       bool *has_more, struct error *error);
