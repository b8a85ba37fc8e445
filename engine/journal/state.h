/* What the parts of a journal share. Only for the files of this folder. */
#pragma once

#include "base/thread.h"
#include "engine/journal/config.h"
#include "engine/journal/segment.h"

struct journal {
    struct journal_config config;
    struct folder folder;
    uint64_t settled_at_start;
    uint64_t id;
    uint64_t first_of_run;

    pthread_mutex_t appending; /* over the next two; taken before all others */
    struct segment *current;
    bool is_finished;

    pthread_mutex_t creating; /* keeps segment numbers in order; taken before `lock` */
    pthread_mutex_t syncing;  /* over the segments' descriptors; taken before `lock` */
    pthread_mutex_t lock;     /* guards the members below it, never across I/O */
    struct segment *segments; /* ascending; only the keeper removes any */
    struct segment *spare;
    int64_t disk_bytes;
    int64_t compacted_bytes; /* of those, the ones in compacted segments */
    size_t discarded_count;
    uint64_t next_segment;

    _Atomic uint64_t released;
    _Atomic uint64_t settled;
    _Atomic uint64_t checkpoint;
    _Atomic uint64_t tail;
    _Atomic bool full;        /* no spare could be made: the appender need not try */
    _Atomic bool sync_failed; /* so the next append must begin a new segment */
    _Atomic uint64_t sync_failures;
    _Atomic bool reader_waits;
    struct event appended;
    struct event keeper_wake;
    struct thread keeper;
    int64_t checkpoint_saved_at;
    struct log_limit trouble_limit;
    struct log_limit full_limit;
};
