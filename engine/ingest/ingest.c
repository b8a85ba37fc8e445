#include "engine/ingest/ingest.h"

#include "base/clock.h"
#include "engine/journal/reader.h"

enum {
    /* A nap between rounds saves the broker thread from waking us for each message. */
    SHORT_NAP_MS = 2,
    LONG_NAP_MS = 100,
    NAPS_A_FLUSH_INTERVAL = 10,
    IDLE_WAIT_MS = 50,
    TIDY_INTERVAL_MS = 20,
    ROUNDS_IN_MEMORY = 1024,
    ROUND_SIZE_MAX = 64 * 1024,
    FIRST_CONTACT_WAIT_MS = 5000,
    /* The values of such a message can take an eighth of memory_max while it is decoded. */
    LARGE_MESSAGES_IN_MEMORY = 256,
    GIVE_BACK_INTERVAL_MS = 250,
    EVICTED_PARTS = 4,
};

/* A round is short, because memory is checked between rounds. */
static size_t round_size(const struct ingest *ingest) {
    return MIN_OF(ingest->intake.memory->blocks / ROUNDS_IN_MEMORY, ROUND_SIZE_MAX);
}

/* Returns the bytes taken. */
static size_t read_on(struct ingest *ingest) {
    struct message message;
    uint64_t position;
    size_t size = 0;
    uint64_t tail = journal_tail(ingest->intake.journal);
    while (size < round_size(ingest)) {
        ingest->caught_up = !journal_reader_next(&ingest->reader, &message, &position);
        if (ingest->caught_up)
            break;
        ingest->heard_until = message.arrival_ms;
        ingest->has_met_large |=
            message.payload_size > ingest->intake.memory->blocks / LARGE_MESSAGES_IN_MEMORY;
        if (!intake_take(&ingest->intake, &message, position)) {
            journal_reader_seek(&ingest->reader, position);
            break;
        }
        size += (size_t)(ingest->reader.position - position);
    }
    /* A reader that fails for the moment has not reached the end. */
    ingest->caught_up = ingest->caught_up && !ingest->reader.is_stuck;
    blocks_note_offered(ingest->intake.blocks, ingest->caught_up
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
    uint64_t position = blocks_plan_refill(ingest->intake.blocks, clock_steady_ms());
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
        size += (size_t)(reader->position - position);
    }
    blocks_note_refill(ingest->intake.blocks, reader->position, reader->position >= end);
    return size;
}

static size_t take_round(struct ingest *ingest) {
    ingest->intake.round_began_ms = clock_wall_ms();
    prototypes_hold(ingest->intake.prototypes);
    size_t size = read_again(ingest);
    ingest->is_refilling = size > 0;
    size += read_on(ingest);
    prototypes_release(ingest->intake.prototypes);
    return size;
}

/* Live topics and queries go on without the right time, but pages must wait for it. */
static void follow_clock(struct ingest *ingest) {
    struct blocks *blocks = ingest->intake.blocks;
    if (arrival_clock_follow(ingest->intake.clock))
        blocks_redo(blocks);
    if (ingest->withholds != !ingest->intake.clock->is_confirmed)
        blocks_withhold(blocks, ingest->withholds = !ingest->withholds);
}

static void follow_types(struct ingest *ingest) {
    catalog_forget_released(ingest->intake.catalog, journal_checkpoint(ingest->intake.journal));
    if (catalog_refresh(ingest->intake.catalog, ingest->reader.position, ingest->intake.log)) {
        catalog_note_change(ingest->intake.catalog, journal_tail(ingest->intake.journal),
                            ingest->intake.log);
        blocks_follow_types(ingest->intake.blocks, ingest->intake.catalog->types);
    }
}

/* The journal is released up to the oldest message that anything still needs. If it is crowded all
 * the same, the messages behind that one which nothing needs are taken out of it. */
static struct journal_usage release_journal(struct ingest *ingest, uint64_t oldest_point,
                                            uint64_t oldest_reject) {
    struct intake *intake = &ingest->intake;
    uint64_t births_saved = nodes_tidy(intake->nodes, journal_checkpoint(intake->journal),
                                       atomic_load(&ingest->is_flushing) && ingest->caught_up);
    struct journal_needs needs = {
        .done_before = MIN_OF(MIN_OF(ingest->reader.position, oldest_reject), births_saved),
        .statuses_from = presence_oldest_position(intake->presence)};
    uint64_t stored_before = MIN_OF(MIN_OF(needs.done_before, needs.statuses_from), oldest_point);
    uint64_t oldest_part =
        uploads_tidy(intake->uploads, ingest->heard_until, ingest->reader.position);
    journal_settle(intake->journal, stored_before);
    journal_release(intake->journal, MIN_OF(stored_before, oldest_part));
    struct journal_usage usage = journal_measure(intake->journal);
    needs.crowded_before = usage.crowded_before;
    if (!intake->takes_points)
        compactor_step(&ingest->compactor, needs);
    return usage;
}

/* The cache gets what the others leave. Its items come from the heaps of many threads, so what it
 * frees is of no use to the blocks until the system has it back. */
static void share_memory(struct ingest *ingest, size_t used) {
    const struct memory_plan *plan = ingest->intake.memory;
    uint64_t evicted = 0;
    if (ingest->head) {
        size_t mirror = ingest->head->mirror.memory;
        blocks_lend(ingest->intake.blocks, mirror - MIN_OF(mirror, plan->mirror));
        cache_set_limit(ingest->head->cache, plan->pool - MIN_OF(used + mirror, plan->pool));
        evicted = cache_measure(ingest->head->cache).evicted;
    }
    if ((ingest->has_met_large || evicted > ingest->evicted + plan->pool / EVICTED_PARTS) &&
        clock_steady_ms() >= ingest->give_back_at) {
        memory_plan_give_back();
        ingest->has_met_large = false;
        ingest->evicted = evicted;
        ingest->give_back_at = clock_steady_ms() + GIVE_BACK_INTERVAL_MS;
    }
}

static void tidy(struct ingest *ingest) {
    if (!ingest->intake.takes_points)
        follow_types(ingest);
    blocks_reclaim(ingest->intake.blocks, clock_steady_ms());

    observers_pass_time(ingest->intake.observers, ingest->heard_until,
                        ingest->intake.uploads->taking_since_ms);
    struct blocks_status blocks = blocks_measure(ingest->intake.blocks);
    struct rejects_backlog rejects = rejects_measure(ingest->intake.rejects);
    struct journal_usage usage =
        release_journal(ingest, blocks.oldest_position, rejects.oldest_position);
    if (usage.is_full)
        ingest->intake.uploads->taking_since_ms = clock_wall_ms();
    /* Hurrying the part that we are still reading would only break its pages into small writes. */
    uint64_t hurry_before =
        ingest->reader.position >= usage.crowded_before ? usage.crowded_before : 0;
    bool is_flushing = atomic_load(&ingest->is_flushing);
    blocks_hurry(ingest->intake.blocks,
                 is_flushing && ingest->caught_up ? UINT64_MAX : hurry_before);

    blocks_wake_writers(ingest->intake.blocks, clock_steady_ms());
    ingest->is_hurried = is_flushing || blocks.has_deferred || usage.crowded_before > 0 ||
                         ingest->intake.takes_points ||
                         observers_are_impatient(ingest->intake.observers);

    struct counters *counters = ingest->intake.counters;
    int64_t age =
        blocks.oldest_position == UINT64_MAX ? 0 : clock_wall_ms() - blocks.oldest_arrival_ms;
    counter_set(counters, COUNTER_OLDEST_UNFLUSHED_MS, MAX_OF(age, 0));
    counter_set(counters, COUNTER_JOURNAL_BYTES, usage.disk_bytes);
    counter_set(counters, COUNTER_DAMAGED_BYTES, ingest->reader.damaged_bytes);
    size_t used =
        blocks.memory + ingest->intake.uploads->memory + ingest->intake.nodes->births.memory;
    share_memory(ingest, used);
    counter_set(counters, COUNTER_MEMORY_BYTES, (int64_t)(used + rejects.bytes));
    counter_set(counters, COUNTER_DEVICES_ACTIVE, (int64_t)blocks.devices);
}

static bool has_memory(const struct ingest *ingest) {
    return blocks_have_room(ingest->intake.blocks) &&
           rejects_measure(ingest->intake.rejects).bytes < ingest->intake.memory->rejects;
}

/* Each waking costs as much as decoding dozens of messages. A query ends a nap. */
static int64_t nap_ms(const struct ingest *ingest) {
    int64_t lazy = MIN_OF(ingest->flush_interval_ms / NAPS_A_FLUSH_INTERVAL, LONG_NAP_MS);
    return ingest->is_hurried || !ingest->caught_up ? SHORT_NAP_MS : MAX_OF(lazy, SHORT_NAP_MS);
}

static void rest(struct ingest *ingest, bool is_idle) {
    struct journal *journal = ingest->intake.journal;
    int64_t ms = nap_ms(ingest);
    if (is_idle && journal_tail(journal) <= ingest->reader.position)
        journal_wait(journal, ingest->reader.position, MAX_OF(ms, IDLE_WAIT_MS));
    else
        journal_nap(journal, ms);
}

static bool has_presets(const struct types *types) {
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        if (type->preset >= 0)
            return true;
    return false;
}

/* Devices may have been given their own datatypes while we were away, and only the registry knows
 * which source holds an id. */
static void await_registry(struct ingest *ingest) {
    int64_t until = clock_steady_ms() + FIRST_CONTACT_WAIT_MS;
    (void)event_wait(&ingest->health->first_contact, FIRST_CONTACT_WAIT_MS);
    while (ingest->head && has_presets(ingest->intake.catalog->types) &&
           !ingest->head->mirror.has_ended_once && !ingest->health->is_unreadable &&
           clock_steady_ms() < until && event_wait(&ingest->stopping, SHORT_NAP_MS))
        continue;
}

static void *run(void *argument) {
    struct ingest *ingest = argument;
    ingest->intake.watch = crash_watch_open(ingest->intake.poison);
    thread_give_way();
    journal_reader_init(&ingest->reader, ingest->intake.journal,
                        journal_checkpoint(ingest->intake.journal), ingest->intake.log);
    journal_reader_init(&ingest->second_reader, ingest->intake.journal, 0, ingest->intake.log);
    ingest->second_reader.is_quiet = true;
    share_memory(ingest, 0);
    await_registry(ingest);
    ingest->intake.first_prototypes = prototypes_version(ingest->intake.prototypes);
    do {
        follow_clock(ingest);
        size_t taken = has_memory(ingest) ? take_round(ingest) : 0;
        bool rests = taken == 0 || (ingest->caught_up && !ingest->is_refilling);
        if (taken == 0 || clock_steady_ms() >= ingest->tidy_at ||
            (rests && nap_ms(ingest) > TIDY_INTERVAL_MS)) {
            tidy(ingest);
            ingest->tidy_at = clock_steady_ms() + TIDY_INTERVAL_MS;
        }
        if (rests)
            rest(ingest, taken == 0);
    } while (event_wait(&ingest->stopping, 0));
    tidy(ingest);
    journal_reader_close(&ingest->reader);
    journal_reader_close(&ingest->second_reader);
    buffer_free(&ingest->intake.named);
    device_notes_close(&ingest->intake.device_notes);
    return NULL;
}

bool ingest_start(struct ingest *ingest, struct error *error) {
    ingest->stopping = EVENT_INIT;
    return thread_start(&ingest->thread, "rs-engine", run, ingest, error);
}

void ingest_flush(struct ingest *ingest) {
    atomic_store(&ingest->is_flushing, true);
    journal_wake_reader(ingest->intake.journal);
}

void ingest_stop(struct ingest *ingest) {
    if (!ingest->thread.started)
        return;
    event_close(&ingest->health->first_contact);
    event_close(&ingest->stopping);
    journal_wake_reader(ingest->intake.journal);
    thread_join(&ingest->thread);
}
