/* The bytes of a file whose point is not yet stored. They wait in the journal and not in memory, so
 * a burst of pictures takes no more of that than as many readings.
 *
 * Threads: a retrieval belongs to one thread. */
#pragma once

#include "engine/config/catalog.h"
#include "engine/memory/assembly.h"
#include "engine/memory/uploads.h"
#include "engine/mongo/gridfs.h"
#include "engine/store/registry/prototypes.h"
#include "schema/media/file_row.h"

struct retrieval_sources {
    const struct log *log;
    struct journal *journal;
    struct catalog *catalog;
    struct prototypes *prototypes;
    struct uploads *uploads;
};

struct retrieval {
    const struct retrieval_sources *sources;
    struct journal_reader reader;
    struct assembly assembly;
    struct buffer parts;
    uint64_t decoded; /* the position of the message that `files` are from */
    struct buffer files;
    size_t next; /* offset of the one that will probably be asked for */
};

void retrieval_init(struct retrieval *retrieval, const struct retrieval_sources *sources);

/* `position` is that of the point's message. The source is valid until the next call. */
MUST_USE enum lookup retrieval_find(struct retrieval *retrieval, uint64_t position,
                                    const struct file_reference *file, struct file_source *source,
                                    struct error *error);

/* It can be used again afterwards. */
void retrieval_clear(struct retrieval *retrieval);
