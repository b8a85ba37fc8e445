/* Writes staged points through an engine of the command's own. To a running broker it is just
 * another broker. */
#pragma once

#include "cli/common/command.h"
#include "cli/common/database.h"
#include "cli/common/store_report.h"
#include "engine/admin/staging/staging.h"

/* The options of a command that decodes, and of one that also stores. */
#define TYPE_OPTIONS "types_file", "preset", "zone"
#define STORING_OPTIONS                                                                            \
    DATABASE_OPTIONS, TYPE_OPTIONS, "page_points", "ring_pages", "page_encoding", "id_ranges",     \
        "max_devices", "rollups"

#define OVERFLOW_FLAG                                                                              \
    { "yes", NULL, "Do not ask, even if stored points would be pushed out.", NULL, 'y' }

/* Warns first of rings that will overflow, and at a terminal asks whether to go on. Elsewhere it
 * fails if stored points would be lost. It records what it has stored in `audit`. */
MUST_USE enum exit_code staging_store(struct staging *staging, struct mongo_link *link,
                                      const struct options *options, struct store_report *report,
                                      struct error *error);
