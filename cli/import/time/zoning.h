/* The zone of a file's times that name none themselves: that of a column, of the time column's
 * name, or else the one that was given. */
#pragma once

#include "base/warnings.h"
#include "cli/import/time/time_keys.h"
#include "schema/time/dates.h"

/* Set the first three, and zero the rest. */
struct zoning {
    const struct zone *zone; /* NULL is UTC */
    const char *given;       /* its name if it is from a flag, or NULL */
    const char *named;       /* a column by a flag, or "none" to go by `zone` alone; or NULL */

    char key[FIELD_NAME_MAX + 1]; /* of the column, or "" */
    char in_name[64];             /* the zone that the time column's name gives, or "" */
    struct zone *own;
    struct named_zone *seen;
};

/* For a file whose times are local, as those of the `sample` record are. */
MUST_USE bool zoning_settle(struct zoning *zoning, const struct time_keys *keys, json_t *sample,
                            struct warnings *warnings, struct error *error);

/* For a record of a file with a zone column. It gives the zone, or appends it to `text`. */
MUST_USE bool zoning_apply(struct zoning *zoning, struct reading *reading,
                           char text[TIME_TEXT_SIZE], const struct zone **zone,
                           struct error *error);

void zoning_free(struct zoning *zoning);
