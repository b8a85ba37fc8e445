/* One segment file. Its space is allocated in full before anything is written to it.
 *
 * Threads: one thread appends; `end` tells the others how far they may read. */
#pragma once

#include "engine/journal/extent.h"
#include "engine/journal/folder.h"
#include "schema/values/message.h"

#include <pthread.h>
#include <stdatomic.h>

struct segment {
    uint64_t number;
    size_t size;        /* that the file takes on disk */
    _Atomic size_t end; /* of its records */
    bool sealed;        /* nothing more will be appended */
    bool is_closed;
    bool is_compacted; /* see compaction.h */
    bool is_discarded; /* nothing in it is needed, though it is not released */
    size_t synced;
    _Atomic bool is_listed;   /* the disk knows its name */
    int fd;                   /* -1 once closed */
    uint8_t *map;             /* NULL where the file is written with pwrite */
    pthread_mutex_t map_lock; /* keeps the map from going while a sync uses it */
    struct segment *prev, *next;
};

static inline struct journal_extent segment_extent(const struct segment *segment) {
    return (struct journal_extent){.segment = segment->number,
                                   .end = atomic_load(&segment->end),
                                   .sealed = segment->sealed,
                                   .is_compacted = segment->is_compacted};
}

/* It follows the last record of a compacted segment. No record ends in its last byte. */
#define COMPACTED_TRAILER "COMPACTD"
enum { TRAILER_SIZE = sizeof COMPACTED_TRAILER - 1 };

/* What an open file takes on disk, or `fallback` if that is less or cannot be told. */
size_t segment_disk_size(int fd, size_t fallback);

/* It syncs nothing, as the appender may be waiting. One that is filled in one go needs no map. */
MUST_USE struct segment *segment_create(const struct folder *folder, uint64_t number, size_t size,
                                        bool maps, struct error *error);

/* A segment of an earlier run: sealed, and cut down to the space it uses. */
MUST_USE struct segment *segment_adopt(const struct folder *folder, uint64_t number,
                                       struct error *error);

/* The record must fit. With `sync` it is on disk before readers see it. */
MUST_USE bool segment_append(const struct folder *folder, struct segment *segment,
                             const struct message *message, size_t record_size, bool sync,
                             struct error *error);
MUST_USE bool segment_sync(const struct folder *folder, struct segment *segment,
                           struct error *error);

/* For one that will get no more records. A sync still covers them. */
void segment_unmap(struct segment *segment);
/* Gives back the mapping, the descriptor and the unused space. Returns the file's new size. */
size_t segment_close(struct segment *segment);

MUST_USE bool segment_remove_file(const struct folder *folder, uint64_t number,
                                  struct error *error);
