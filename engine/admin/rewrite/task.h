/* What a rewrite is to do to one device's history, and what came of it. */
#pragma once

#include "base/warnings.h"
#include "engine/store/registry/audit.h"
#include "engine/store/rings/picks.h"
#include "schema/expressions/calculation.h"
#include "schema/rollups/rollup_head.h"
#include "schema/types/shape.h"
#include "schema/types/tiers.h"

/* Points with from <= time < to, or only some of their fields. With a calculation, the one field
 * gets a new value instead. */
struct erasure {
    int64_t from;
    int64_t to;
    json_t *fields;                  /* NULL for all */
    struct calculation *calculation; /* or NULL */
    const char *expression;          /* its text */
};

/* Rows in order of time. */
struct additions {
    const uint8_t *rows;
    const struct pick *picks; /* their offsets; NULL if they lie back to back */
    int64_t count;
    bool replace;              /* the stored points of the same time */
    struct past_import import; /* by which rollups know it again */
    int64_t repeated_until;    /* those up to this time have been merged in before */
    int64_t compared_with;     /* the version of the ring whose points were left out */
};

struct rewrite_counts {
    struct ring_shape shape;
    int64_t kept;       /* all that the ring holds afterwards */
    int64_t dropped;    /* stored points that no longer fit */
    int64_t surplus;    /* added ones that do not */
    int64_t unrolled;   /* of those two, the ones that are too old for the rollups */
    int64_t erased;     /* points that go or lose fields */
    int64_t calculated; /* points that get a new value; `erased` are those that had another */
    int64_t replaced;
    int64_t yielded; /* added points that the rollups left out for what they had */
    struct loss loss;
    bool needs_confirmation;
    bool matches_nothing; /* it is a deletion, and so changes nothing */
    bool has_rollups;
    bool was_resumed; /* an interrupted rewrite has been finished first */
};

enum { ENCODING_AS_BEFORE = -1, RETENTION_AS_BEFORE = -1 };

/* Start with rewrite_of. */
struct rewrite {
    const char *device;
    struct ring_shape shape; /* a negative m or n stays as it is */
    int encoding;
    int64_t retention_ms;      /* 0 for none */
    const struct tiers *tiers; /* the only ones that it keeps; NULL changes nothing */
    struct tiers more_tiers;
    const struct erasure *erasure;
    const struct additions *additions;
    const char *source; /* a device whose history it takes over, and that is then removed */
    bool renames;       /* so the device itself is new */

    struct actor actor;
    bool is_confirmed; /* otherwise it fails if it turns out to need a confirmation */
    struct rewrite_counts counts;
};

static inline bool rewrite_recalculates(const struct rewrite *task) {
    return task->erasure && task->erasure->calculation;
}

static inline struct rewrite rewrite_of(const char *device) {
    return (struct rewrite){.device = device,
                            .shape = {-1, -1},
                            .encoding = ENCODING_AS_BEFORE,
                            .retention_ms = RETENTION_AS_BEFORE};
}
