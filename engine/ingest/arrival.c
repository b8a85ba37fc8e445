#include "engine/ingest/arrival.h"

#include "base/clock.h"
#include "base/macros.h"

void arrival_clock_start(struct arrival_clock *clock) {
    clock->first_offset = clock_wall_ms() - clock_steady_ms();
    atomic_store(&clock->database_offset, INT64_MIN);
}

void arrival_clock_note_database(struct arrival_clock *clock, int64_t database_ms) {
    atomic_store(&clock->database_offset, database_ms - clock_steady_ms());
}

struct clock_lag arrival_clock_measure(const struct arrival_clock *clock) {
    int64_t steady = clock_steady_ms();
    int64_t offset = clock_wall_ms() - steady;
    int64_t database_offset = atomic_load(&clock->database_offset);
    int64_t worst = MIN_OF(offset, clock->first_offset);
    return (struct clock_lag){MAX_OF(offset, database_offset) - worst, steady + worst,
                              steady + offset < CLOCK_SET_MS && database_offset == INT64_MIN};
}

void arrival_mend(struct clock_lag lag, bool is_of_this_run, struct message *message) {
    message->clock_lag_ms = 0;
    if (lag.lag_ms < MINUTE_MS || message->arrival_ms > lag.wrong_now_ms + MINUTE_MS)
        return;
    if (is_of_this_run && message->arrival_ms < CLOCK_SET_MS)
        message->arrival_ms += lag.lag_ms;
    else
        message->clock_lag_ms = lag.lag_ms;
}
