/* Mends arrival times from a clock that was wrong, as on a computer without a battery before it has
 * reached a time server. The right time is learned from that clock's later step or, if it is far
 * behind, from MongoDB's.
 *
 * The wall clock's offset from the time since boot is constant between two steps. Each such period
 * is kept in the state file, so the messages of an earlier run are mended too.
 *
 * Threads: the engine thread's alone, but for arrival_clock_note_database. */
#pragma once

#include "base/log.h"
#include "engine/config/state_file.h"
#include "engine/journal/journal.h"
#include "schema/values/message.h"

#include <stdatomic.h>

enum { CLOCK_PERIODS_MAX = 32 };

/* Each member is stored as a little-endian i64. */
struct clock_period {
    int64_t boot; /* the hash of the kernel's id for it */
    /* It began between two looks at the clock: their journal positions, and times since boot. */
    int64_t position_before;
    int64_t position_after;
    int64_t before_ms;
    int64_t after_ms;
    int64_t offset_ms;
    int64_t correction_ms;
};

struct arrival_clock {
    struct journal *journal;
    struct state_file *state;
    const struct log *log;
    _Atomic int64_t database_offset_ms;

    size_t count;
    struct clock_period periods[CLOCK_PERIODS_MAX]; /* the last is the present one */
    uint64_t looked_position;
    int64_t looked_ms;
    bool has_stepped;
    bool is_confirmed; /* by a step, or by MongoDB */
    int64_t now_ms;    /* by the latest of the clocks */
};

/* Before the first message of this run. */
void arrival_clock_start(struct arrival_clock *clock, struct journal *journal,
                         struct state_file *state, const struct log *log);

void arrival_clock_note_database(struct arrival_clock *clock, int64_t database_ms);

/* Looks at the clocks. Returns whether any message is now mended in another way than before. */
bool arrival_clock_follow(struct arrival_clock *clock);

void arrival_mend(const struct arrival_clock *clock, uint64_t position, struct message *message);
