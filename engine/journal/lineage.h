/* The ids under which a journal's records were written. Every start draws a new one, so two copies
 * of a folder share an id only for the records that both of them hold.
 *
 * Threads: read-only once the journal is open. */
#pragma once

#include "schema/pages/marks.h"

struct journal_start {
    uint64_t id;
    uint64_t first_segment;
    uint64_t end; /* the position behind its last record; UINT64_MAX for this start */
};

/* Oldest first. All zeros has none. */
struct lineage {
    struct journal_start *starts;
    size_t count;
};

MUST_USE bool lineage_add(struct lineage *lineage, struct journal_start start);

/* NULL if it has no such id. */
const struct journal_start *lineage_find(const struct lineage *lineage, uint64_t id);

/* The lineage must not be empty. */
struct journal_start *lineage_start_at(const struct lineage *lineage, uint64_t position);

static inline uint64_t lineage_id_at(const struct lineage *lineage, uint64_t position) {
    return lineage_start_at(lineage, position)->id;
}

/* The mark up to which these marks cover a device's points in this journal. */
uint64_t lineage_covered(const struct lineage *lineage, const struct marks *marks);
