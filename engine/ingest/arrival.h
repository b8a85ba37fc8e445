/* Mends arrival times from a clock that was behind, as on a computer without a battery before it
 * has reached a time server. The right time is learned from that clock's later step, or from
 * MongoDB's.
 *
 * An arrival from a clock that was not set at all is corrected. Any other stays, as MongoDB's clock
 * may be the wrong one, but device times that the better clock allows are believed.
 *
 * Threads: safe from any. Offsets are wall time minus steady time. */
#pragma once

#include "schema/values/message.h"

#include <stdatomic.h>

struct arrival_clock {
    int64_t first_offset;
    _Atomic int64_t database_offset;
};

void arrival_clock_start(struct arrival_clock *clock);
void arrival_clock_note_database(struct arrival_clock *clock, int64_t database_ms);

/* What the clocks say at one moment. */
struct clock_lag {
    int64_t lag_ms;
    int64_t wrong_now_ms; /* what the clock that was behind would show */
    bool is_unknown;      /* our clock is not set, and MongoDB has not told its time yet */
};

struct clock_lag arrival_clock_measure(const struct arrival_clock *clock);

/* How far an earlier run's clock was behind is not known. */
void arrival_mend(struct clock_lag lag, bool is_of_this_run, struct message *message);
