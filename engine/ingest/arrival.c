#include "engine/ingest/arrival.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdlib.h>

/* Less is drift, or the time between two calls. */
#define STEP_MIN_MS (5 * SECOND_MS)
/* By less, MongoDB's clock is as likely to be ahead as ours to be behind. */
#define BEHIND_MIN_MS (5 * MINUTE_MS)
#define NOT_KNOWN INT64_MIN

enum { READING_MS_MAX = 500, WORDS = sizeof(struct clock_period) / sizeof(int64_t) };

static struct clock_period *present(struct arrival_clock *clock) {
    return &clock->periods[clock->count - 1];
}

static void load(struct arrival_clock *clock) {
    struct buffer stored = {0};
    struct error error;
    if (!state_file_read(clock->state, STATE_CLOCK, &stored, &error))
        log_write(clock->log, LOG_LEVEL_WARNING, "%s", error.message);
    for (size_t at = 0;
         clock->count < CLOCK_PERIODS_MAX && at + sizeof(struct clock_period) <= stored.size;
         clock->count++) {
        uint64_t words[WORDS];
        for (size_t i = 0; i < WORDS; i++, at += sizeof *words)
            words[i] = load_u64(stored.data + at);
        memcpy(&clock->periods[clock->count], words, sizeof words);
    }
    buffer_free(&stored);
}

static void save(const struct arrival_clock *clock) {
    uint64_t words[CLOCK_PERIODS_MAX * WORDS];
    struct error error;
    memcpy(words, clock->periods, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = htole64(words[i]);
    if (!state_file_put(clock->state, STATE_CLOCK, words, clock->count * sizeof *clock->periods,
                        &error))
        log_write(clock->log, LOG_LEVEL_WARNING, "%s", error.message);
}

static void add_period(struct arrival_clock *clock, struct clock_period period) {
    int64_t released = (int64_t)journal_checkpoint(clock->journal);
    while (clock->count == CLOCK_PERIODS_MAX ||
           (clock->count > 1 && clock->periods[1].position_after <= released))
        memmove(clock->periods, clock->periods + 1, --clock->count * sizeof period);
    clock->periods[clock->count++] = period;
}

/* Without it, no other run counts as one of this boot. */
static int64_t find_boot(void) {
    struct buffer id = {0};
    bool is_read = file_read("/proc/sys/kernel/random/boot_id", 256, &id, &(struct error){""});
    int64_t boot = is_read ? (int64_t)XXH3_64bits(id.data, id.size) : clock_boot_ms();
    buffer_free(&id);
    return boot;
}

void arrival_clock_start(struct arrival_clock *clock, struct journal *journal,
                         struct state_file *state, const struct log *log) {
    *clock = (struct arrival_clock){.journal = journal,
                                    .state = state,
                                    .log = log,
                                    .database_offset_ms = NOT_KNOWN,
                                    .looked_position = journal_first_of_run(journal),
                                    .looked_ms = clock_boot_ms(),
                                    .now_ms = clock_wall_ms()};
    load(clock);
    add_period(clock, (struct clock_period){.boot = find_boot(),
                                            .position_before = (int64_t)clock->looked_position,
                                            .position_after = (int64_t)clock->looked_position,
                                            .offset_ms = clock->now_ms - clock->looked_ms});
    save(clock);
}

void arrival_clock_note_database(struct arrival_clock *clock, int64_t database_ms) {
    clock->database_offset_ms = database_ms - clock_boot_ms();
}

/* Returns whether any has changed. */
static bool correct_periods(struct arrival_clock *clock, int64_t database_offset) {
    int64_t right = present(clock)->offset_ms;
    bool has_changed = false;
    if (!clock->has_stepped && database_offset > right + BEHIND_MIN_MS)
        right = database_offset;
    for (struct clock_period *period = clock->periods; period <= present(clock); period++) {
        bool was_right = database_offset != NOT_KNOWN &&
                         llabs(period->offset_ms - database_offset) < STEP_MIN_MS;
        int64_t correction = was_right || llabs(right - period->offset_ms) < STEP_MIN_MS
                                 ? 0
                                 : right - period->offset_ms;
        if (period->boot != present(clock)->boot ||
            llabs(correction - period->correction_ms) < STEP_MIN_MS)
            continue;
        period->correction_ms = correction;
        has_changed = true;
    }
    return has_changed;
}

bool arrival_clock_follow(struct arrival_clock *clock) {
    uint64_t position = journal_tail(clock->journal);
    int64_t boot_ms = clock_boot_ms();
    int64_t offset = clock_wall_ms() - boot_ms;
    int64_t database_offset = clock->database_offset_ms;
    if (clock_boot_ms() - boot_ms > READING_MS_MAX)
        return false;
    bool has_stepped = llabs(offset - present(clock)->offset_ms) >= STEP_MIN_MS;
    if (has_stepped)
        add_period(clock,
                   (struct clock_period){.boot = present(clock)->boot,
                                         .position_before = (int64_t)clock->looked_position,
                                         .position_after = (int64_t)journal_tail(clock->journal),
                                         .before_ms = clock->looked_ms,
                                         .after_ms = boot_ms,
                                         .offset_ms = offset});
    clock->looked_position = position;
    clock->looked_ms = boot_ms;
    clock->has_stepped = (clock->has_stepped || has_stepped) && boot_ms + offset >= CLOCK_SET_MS;
    clock->is_confirmed = clock->has_stepped || database_offset != NOT_KNOWN;
    clock->now_ms = boot_ms + MAX_OF(offset, database_offset);
    bool has_changed = clock->is_confirmed && correct_periods(clock, database_offset);
    if (has_changed && present(clock)->correction_ms != 0)
        log_write(clock->log, LOG_LEVEL_WARNING,
                  "this computer's clock is %" PRId64
                  " s behind MongoDB's, so arrivals get MongoDB's time; set the clock",
                  present(clock)->correction_ms / SECOND_MS);
    if (has_changed || has_stepped)
        save(clock);
    return has_changed;
}

static bool is_within(const struct clock_period *period, int64_t position, int64_t arrival_ms) {
    int64_t boot_ms = arrival_ms - period->offset_ms;
    return position >= period->position_after ||
           (position >= period->position_before && boot_ms >= period->before_ms - SECOND_MS &&
            boot_ms <= period->after_ms + SECOND_MS);
}

void arrival_mend(const struct arrival_clock *clock, uint64_t position, struct message *message) {
    const struct clock_period *last = &clock->periods[clock->count - 1];
    size_t count = clock->count;
    while (count > 0 &&
           !is_within(&clock->periods[count - 1], (int64_t)position, message->arrival_ms))
        count--;
    const struct clock_period *period = count > 0 ? &clock->periods[count - 1] : NULL;
    /* The clock may have been set since the last look at it. */
    if (period && message->arrival_ms + period->correction_ms <= clock->now_ms + BEHIND_MIN_MS)
        message->arrival_ms += period->correction_ms;
    /* Whether the clock of another boot was right is not known. */
    message->clock_lag_ms =
        period && period->boot == last->boot ? 0 : MAX_OF(clock->now_ms - message->arrival_ms, 0);
}
