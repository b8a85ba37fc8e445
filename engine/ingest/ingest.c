/* The engine thread: tails the journal, decodes each message into its device's block, and releases
 * the journal behind what MongoDB has confirmed. It never waits for the network. Recovery is the
 * same work from an older position, and when memory is full it simply stops reading. */
#include "base/clock.h"
#include "engine/ingest/intake.h"
#include "engine/journal/reader.h"

enum {
    /* A short nap between rounds saves the broker thread from waking us for each message. */
    NAP_MS = 2,
    IDLE_WAIT_MS = 50,
    TIDY_INTERVAL_MS = 20,
    ROUNDS_IN_MEMORY = 1024,
    ROUND_SIZE_MAX = 64 * 1024,
    FIRST_CONTACT_WAIT_MS = 5000,
};

struct ingest {
    struct services *services;
    struct intake intake;
    struct journal_reader reader;
    struct journal_reader second_reader; /* for deferred points */
    bool caught_up;
    bool is_refilling;
    bool journal_is_short;
    int64_t heard_until; /* all that arrived before this time has been looked at */
    int64_t tidy_at;
};

/* A round is short, because memory is checked between rounds. */
static size_t round_size(const struct ingest *ingest) {
    return MIN_OF(ingest->services->memory.blocks / ROUNDS_IN_MEMORY, ROUND_SIZE_MAX);
}

/* Returns the bytes taken. */
static size_t read_on(struct ingest *ingest) {
    struct message message;
    uint64_t position;
    size_t size = 0;
    uint64_t tail = journal_tail(ingest->services->journal);
    while (size < round_size(ingest)) {
        ingest->caught_up = !journal_reader_next(&ingest->reader, &message, &position);
        if (ingest->caught_up)
            break;
        ingest->heard_until = message.arrival_ms;
        if (!intake_take(&ingest->intake, &message, position)) {
            journal_reader_seek(&ingest->reader, position);
            break;
        }
        size += ingest->reader.position - position;
    }
    /* A reader that fails for the moment has not reached the end. */
    ingest->caught_up = ingest->caught_up && !ingest->reader.is_stuck;
    atomic_store(&ingest->services->decoded_before, ingest->caught_up
                                                        ? MAX_OF(tail, ingest->reader.position)
                                                        : ingest->reader.position);
    if (ingest->caught_up)
        ingest->heard_until = ingest->intake.round_began_ms;
    return size;
}

/* Twice as far as the first reading goes in a round, so that it catches up with that. */
static size_t read_again(struct ingest *ingest) {
    struct journal_reader *reader = &ingest->second_reader;
    /* The first reading has offered some points of an unfinished message, too. */
    uint64_t end = MAX_OF(ingest->reader.position, ingest->intake.unfinished_position + 1);
    uint64_t position = blocks_plan_refill(ingest->services->blocks, clock_steady_ms());
    if (position == UINT64_MAX) {
        journal_reader_close(reader);
        return 0;
    }
    journal_reader_seek(reader, position);
    size_t size = 0;
    while (size < 2 * round_size(ingest) && reader->position < end) {
        struct message message;
        if (!journal_reader_next(reader, &message, &position))
            break;
        if (position >= end || !intake_take_again(&ingest->intake, &message, position)) {
            journal_reader_seek(reader, position);
            break;
        }
        size += reader->position - position;
    }
    blocks_note_refill(ingest->services->blocks, reader->position, reader->position >= end);
    return size;
}

static size_t take_round(struct ingest *ingest) {
    struct services *services = ingest->services;
    ingest->intake.round_began_ms = clock_wall_ms();
    ingest->intake.lag = arrival_clock_measure(&services->clock);
    prototypes_hold(services->prototypes);
    size_t size = read_again(ingest);
    ingest->is_refilling = size > 0;
    size += read_on(ingest);
    prototypes_release(services->prototypes);
    return size;
}

static void follow_types(struct ingest *ingest) {
    struct services *services = ingest->services;
    catalog_forget_released(&services->catalog, journal_checkpoint(services->journal));
    if (catalog_refresh(&services->catalog, ingest->reader.position, &services->log)) {
        catalog_note_change(&services->catalog, journal_tail(services->journal), &services->log);
        blocks_follow_types(services->blocks, services->catalog.types);
        atomic_store(&services->review_is_due, true);
    }
}

static void tidy(struct ingest *ingest) {
    struct services *services = ingest->services;
    if (!services->takes_points)
        follow_types(ingest);
    blocks_reclaim(services->blocks, clock_steady_ms());
    presence_check(&services->presence, ingest->heard_until);
    struct blocks_status blocks = blocks_measure(services->blocks);
    struct rejects_backlog rejects = rejects_measure(&services->rejects);
    uint64_t oldest = MIN_OF(blocks.oldest_position, rejects.oldest_position);
    uint64_t stored_before = MIN_OF(oldest, ingest->reader.position);
    journal_settle(services->journal, stored_before);
    journal_release(services->journal, uploads_tidy(&services->uploads, ingest->heard_until,
                                                    stored_before, ingest->journal_is_short));

    struct journal_usage usage = journal_measure(services->journal);
    ingest->journal_is_short = usage.is_short && ingest->caught_up;
    if (usage.is_full)
        services->uploads.taking_since_ms = clock_wall_ms();
    /* Hurrying the part that we are still reading would only break its pages into small writes. */
    uint64_t hurry_before =
        ingest->reader.position >= usage.crowded_before ? usage.crowded_before : 0;
    blocks_hurry(services->blocks,
                 atomic_load(&services->draining) && ingest->caught_up ? UINT64_MAX : hurry_before);
    blocks_note_full_journal(services->blocks, ingest->journal_is_short ? usage.crowded_before : 0);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        if (blocks.has_work[lane])
            event_raise(&services->writers_wake[lane]);

    struct counters *counters = &services->counters;
    int64_t age =
        blocks.oldest_position == UINT64_MAX ? 0 : clock_wall_ms() - blocks.oldest_arrival_ms;
    counter_set(counters, COUNTER_OLDEST_UNFLUSHED_MS, MAX_OF(age, 0));
    counter_set(counters, COUNTER_JOURNAL_BYTES, usage.disk_bytes);
    counter_set(counters, COUNTER_DAMAGED_BYTES, ingest->reader.damaged_bytes);
    counter_set(counters, COUNTER_MEMORY_BYTES,
                (int64_t)(blocks.memory + rejects.bytes + services->uploads.memory));
    counter_set(counters, COUNTER_DEVICES_ACTIVE, (int64_t)blocks.devices);
}

static bool has_memory(struct services *services) {
    return blocks_measure(services->blocks).memory < services->memory.blocks &&
           rejects_measure(&services->rejects).bytes < services->memory.rejects;
}

void *ingest_run(void *argument) {
    struct services *services = argument;
    struct ingest ingest = {.services = services,
                            .intake = {services, death_watch_open(&services->deaths)}};
    thread_give_way();
    journal_reader_init(&ingest.reader, services->journal, journal_checkpoint(services->journal),
                        &services->log);
    journal_reader_init(&ingest.second_reader, services->journal, 0, &services->log);
    ingest.second_reader.is_quiet = true;
    /* Devices may have been given their own datatypes while we were away. */
    (void)event_wait(&services->first_contact, FIRST_CONTACT_WAIT_MS);
    ingest.intake.first_prototypes = prototypes_version(services->prototypes);
    size_t taken;
    do {
        taken = has_memory(services) ? take_round(&ingest) : 0;
        if (taken == 0 || clock_steady_ms() >= ingest.tidy_at) {
            tidy(&ingest);
            ingest.tidy_at = clock_steady_ms() + TIDY_INTERVAL_MS;
        }
        if (taken == 0)
            journal_wait(services->journal, ingest.reader.position, IDLE_WAIT_MS);
    } while (event_wait(&services->ingest_wake,
                        taken == 0 || (ingest.caught_up && !ingest.is_refilling) ? NAP_MS : 0));
    tidy(&ingest);
    journal_reader_close(&ingest.reader);
    journal_reader_close(&ingest.second_reader);
    buffer_free(&ingest.intake.named);
    return NULL;
}
