/* Finds a record that kills the process, so that it cannot do so at every start.
 *
 * A thread notes the record that it is working on in the file `deaths`, though never while it waits
 * for MongoDB. A note that is still there at the next start counts against that record. A run that
 * leaves no note clears the counts, so that kills at chance moments do not add up.
 *
 * The counter file has a note for each thread, then pairs of a position and its count.
 *
 * Threads: each has a slot of its own. */
#pragma once

#include "engine/journal/counter_file.h"

enum { CRASHES_MAX = 3, CRASH_SLOTS = 8, CRASH_SUSPECTS = 64 };

struct poison_messages {
    struct counter_file counter_file;
    _Atomic size_t slots_taken;
    size_t suspect_count;
    struct {
        uint64_t position;
        uint64_t count;
    } suspects[CRASH_SUSPECTS];
};

/* Fills a zeroed struct. Close `counter_file` afterwards. */
MUST_USE bool poison_messages_open(struct poison_messages *poison, const struct folder *folder,
                                   struct error *error);

/* How often the process has died at this record. */
uint64_t poison_messages_count(const struct poison_messages *poison, uint64_t position);

struct crash_watch {
    struct counter_file *counter_file;
    size_t slot;
};

struct crash_watch crash_watch_open(struct poison_messages *poison);
void crash_watch_begin(struct crash_watch *watch, uint64_t position);
void crash_watch_end(struct crash_watch *watch);
