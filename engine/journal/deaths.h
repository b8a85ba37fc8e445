/* Finds a record that kills the process, so that it cannot do so at every start.
 *
 * A thread notes the record that it is working on in the file `deaths`, though never while it waits
 * for MongoDB. A note that is still there at the next start counts against that record. A run that
 * leaves no note clears the counts, so that kills at chance moments do not add up.
 *
 * In words: a note for each thread, then pairs of a position and its count.
 *
 * Threads: each has a slot of its own. */
#pragma once

#include "engine/journal/words.h"

enum { DEATHS_MAX = 3, DEATH_SLOTS = 8, DEATH_SUSPECTS = 64 };

struct deaths {
    struct words words;
    _Atomic size_t slots_taken;
    size_t suspect_count;
    struct {
        uint64_t position;
        uint64_t count;
    } suspects[DEATH_SUSPECTS];
};

/* Fills zeroed deaths. Close `words` afterwards. */
MUST_USE bool deaths_open(struct deaths *deaths, const struct folder *folder, struct error *error);

/* How often the process has died at this record. */
uint64_t deaths_count(const struct deaths *deaths, uint64_t position);

struct death_watch {
    struct words *words;
    size_t slot;
};

struct death_watch death_watch_open(struct deaths *deaths);
void death_watch_begin(struct death_watch *watch, uint64_t position);
void death_watch_end(struct death_watch *watch);
