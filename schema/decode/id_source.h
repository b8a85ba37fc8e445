/* Where a device's id came from, so that two devices that chance to have one id stay apart.
 *
 * A source is a preset's name and, if its topic has {source}, a slash and that level. The first
 * source keeps an id, and another gets it with its own name in front. The admin's own types have
 * no source: they feed whichever device they name. */
#pragma once

#include "schema/decode/identity.h"
#include <string.h>

#define OTHER_SOURCE                                                                               \
    "another source has this device id; `ringstore rejects --replay` stores it under an id of "    \
    "its own"

/* The source of the series that line protocol brings. */
#define SERIES_SOURCE "influx"

enum { SOURCE_SIZE = 96 };

/* A source in few bits. 0 is none, and lets any source have the id. */
typedef uint32_t source_hash;

struct id_origin {
    char text[SOURCE_SIZE]; /* "" for the admin's own types */
    source_hash hash;
};

struct id_origin source_of(const struct origin *origin);

struct id_origin source_of_series(void);

static inline bool source_is_series(const char *text) {
    return text && strcmp(text, SERIES_SOURCE) == 0;
}

/* For the text of a record, which may be NULL. */
source_hash source_hash_of_text(const char *text);

/* For a device of this type that has no source on record. */
source_hash source_hash_of_type(const struct device_type *type);

/* Whether the newcomer must keep out of the holder's device. */
bool sources_conflict(source_hash holder, source_hash newcomer);

struct id_holders {
    source_hash (*find)(void *context, const char *device); /* NULL if no id is held */
    void *context;
};

/* Changes the id if another source holds it. */
MUST_USE bool source_qualify(const struct id_origin *source, struct id_holders holders,
                             char id[DEVICE_ID_MAX + 1], struct error *error);
