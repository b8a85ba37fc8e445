/* The bytes of a file whose point is not yet stored. They wait in the journal and not in memory, so
 * a burst of pictures takes no more of that than as many readings.
 *
 * Threads: a retrieval belongs to one thread. */
#pragma once

#include "engine/memory/assembly.h"
#include "engine/mongo/gridfs.h"
#include "schema/media/file_row.h"

struct services;

struct retrieval {
    struct services *services;
    struct journal_reader reader;
    struct assembly assembly;
    struct buffer parts;
    uint64_t decoded; /* the position of the message that `files` are from */
    struct buffer files;
    size_t next; /* offset of the one that will probably be asked for */
};

void retrieval_init(struct retrieval *retrieval, struct services *services);

/* `position` is that of the point's message. The source is valid until the next call. */
MUST_USE enum lookup retrieval_find(struct retrieval *retrieval, uint64_t position,
                                    const struct file_reference *file, struct file_source *source,
                                    struct error *error);

/* It can be used again afterwards. */
void retrieval_clear(struct retrieval *retrieval);
