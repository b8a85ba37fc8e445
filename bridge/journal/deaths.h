/* Finds a record that kills the process, so that it cannot do so at every start.
 *
 * A thread notes the record that it is working on in the file `deaths`, though never while it waits
 * for MongoDB. A note that is still there at the next start counts against that record, and getting
 * through the same step clears the count.
 *
 * In words: a note for each thread, then pairs of a note and its count. A note is a position plus
 * the step.
 *
 * Threads: each has a slot of its own. */
#pragma once

#include "bridge/journal/words.h"

enum { DEATHS_MAX = 3, DEATH_SLOTS = 8, DEATH_SUSPECTS = 64 };

/* Below RECORD_ALIGNMENT. */
enum work_step { STEP_DECODE, STEP_DECODE_AGAIN, STEP_PLAN, STEP_BUILD, STEP_REJECT };

struct deaths {
    struct words words;
    _Atomic size_t slots_taken;
    size_t suspect_count;
    struct {
        uint64_t note;
        uint64_t count;
    } suspects[DEATH_SUSPECTS];
};

/* Fills zeroed deaths. Close `words` afterwards. */
MUST_USE bool deaths_open(struct deaths *deaths, const struct folder *folder, struct error *error);

/* Whether the process has died DEATHS_MAX times at this record. */
bool deaths_blame(const struct deaths *deaths, uint64_t position);

struct death_watch {
    struct deaths *deaths;
    size_t slot;
    uint64_t note;
};

struct death_watch death_watch_open(struct deaths *deaths);
void death_watch_begin(struct death_watch *watch, uint64_t position, enum work_step step);
void death_watch_end(struct death_watch *watch);
