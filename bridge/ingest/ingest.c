/* The engine thread: tails the journal, decodes each message into its device's block, and releases
 * the journal behind what MongoDB has confirmed. It never waits for the network. Recovery is the
 * same work from an older position, and when memory is full it simply stops reading. */
#include "base/clock.h"
#include "bridge/api/live.h"
#include "bridge/ingest/carrier.h"
#include "bridge/journal/reader.h"
#include "bridge/services.h"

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
    struct journal_reader reader;
    struct message message;
    uint64_t position; /* of `message` */
    int64_t began_ms;  /* this round */
    bool caught_up;
    bool journal_is_short;
    int64_t heard_until; /* all that arrived before this time has been looked at */
    int64_t tidy_at;
    struct buffer named; /* a row whose files have their ids */
};

static const struct prototype *own_prototype(void *context, const char *device) {
    const struct ingest *ingest = context;
    return prototypes_find(ingest->services->prototypes, device);
}

static bool accept_point(void *context, const struct point *point) {
    struct ingest *ingest = context;
    struct services *services = ingest->services;
    struct point named;
    if (point->expects_files) {
        ingest->named.size = 0;
        if (!buffer_append(&ingest->named, point->row, row_size(point->row)) ||
            !blocks_name_files(services->blocks, point, ingest->named.data,
                               services->memory.file_block))
            return false;
        named = *point;
        named.row = ingest->named.data;
        point = &named;
    }
    if (!blocks_add(services->blocks, point, ingest->position, ingest->message.arrival_ms))
        return false;
    if (point->type->interval_ms > 0)
        presence_heard(&services->presence, point->device, point->type->interval_ms,
                       ingest->message.arrival_ms);
    if (ingest->position >= services->first_live)
        feed_post(&services->feed, point);
    if (services->live && ingest->position >= services->first_live &&
        !live_post(&services->outbox, point))
        counter_add(&services->counters, COUNTER_UNPUBLISHED, 1);
    return true;
}

static bool decode(struct ingest *ingest, const struct message *message,
                   const struct file_facts *file) {
    struct services *services = ingest->services;
    struct decode_result result;
    if (!decode_file(services->catalog.types, message, file,
                     &(struct point_sink){own_prototype, accept_point, ingest}, &result))
        return false;
    if (result.problems.count == 0) {
        if (result.points == 0)
            counter_add(&services->counters, COUNTER_IGNORED, 1);
        return true;
    }
    struct reject reject = {ingest->position,  &ingest->message,
                            result.device,     result.problems.first.message,
                            result.points > 0, result.type && result.type->id_needs_payload};
    if (reject.partial)
        counter_add(&services->counters, COUNTER_FIELDS_REJECTED, (int64_t)result.problems.count);
    return rejects_enqueue(&services->rejects, &reject);
}

static bool take_part(struct ingest *ingest, const struct part *part) {
    struct services *services = ingest->services;
    struct file_facts facts = {0};
    struct error cause;
    struct message whole = ingest->message;
    whole.topic = part->topic;
    /* A trial without a sink, to learn the device for `rejects`. */
    struct decode_result trial;
    if (!decode_file(services->catalog.types, &whole, &facts, &(struct point_sink){0}, &trial))
        return false;
    enum part_outcome outcome = uploads_take(&services->uploads, part, trial.device,
                                             &ingest->message, ingest->position, &facts, &cause);
    /* After a restart, reading may begin among the parts of a file that is stored. */
    if (outcome == PART_NEEDLESS ||
        (outcome == PART_UNBEGUN && ingest->position < services->first_live))
        counter_add(&services->counters, COUNTER_IGNORED, 1);
    else if (outcome == PART_REFUSED || outcome == PART_UNBEGUN)
        return rejects_enqueue(
            &services->rejects,
            &(struct reject){ingest->position, &ingest->message, trial.device, cause.message});
    return outcome == PART_COMPLETES ? decode(ingest, &whole, &facts) : outcome != PART_TRY_LATER;
}

/* False when out of memory; the message can then be taken again. */
static bool take_message(struct ingest *ingest) {
    struct services *services = ingest->services;
    const struct types *types = services->catalog.types;
    if (services->takes_points) {
        struct point point = carried_by(&ingest->message, types);
        return blocks_add(services->blocks, &point, ingest->position, ingest->began_ms);
    }
    struct part part;
    return part_parse(types, ingest->message.topic, &part) ? take_part(ingest, &part)
                                                           : decode(ingest, &ingest->message, NULL);
}

/* A round is short, because memory is only checked between rounds. Returns the bytes taken. */
static size_t take_round(struct ingest *ingest) {
    size_t size_max = MIN_OF(ingest->services->memory.blocks / ROUNDS_IN_MEMORY, ROUND_SIZE_MAX);
    size_t size = 0;
    ingest->began_ms = clock_wall_ms();
    uint64_t tail = journal_tail(ingest->services->journal);
    prototypes_hold(ingest->services->prototypes);
    while (size < size_max) {
        ingest->caught_up =
            !journal_reader_next(&ingest->reader, &ingest->message, &ingest->position);
        if (ingest->caught_up)
            break;
        if (!take_message(ingest)) {
            journal_reader_seek(&ingest->reader, ingest->position);
            break;
        }
        size += ingest->reader.position - ingest->position;
    }
    prototypes_release(ingest->services->prototypes);
    atomic_store(&ingest->services->decoded_before, ingest->caught_up
                                                        ? MAX_OF(tail, ingest->reader.position)
                                                        : ingest->reader.position);
    ingest->heard_until = ingest->caught_up ? ingest->began_ms : ingest->message.arrival_ms;
    return size;
}

static void tidy(struct ingest *ingest) {
    struct services *services = ingest->services;
    if (!services->takes_points)
        catalog_refresh(&services->catalog, &services->log);
    blocks_reclaim(services->blocks, clock_steady_ms());
    presence_check(&services->presence, ingest->heard_until);
    struct blocks_status blocks = blocks_measure(services->blocks);
    struct rejects_backlog rejects = rejects_measure(&services->rejects);
    uint64_t oldest = MIN_OF(blocks.oldest_position, rejects.oldest_position);
    journal_release(services->journal, uploads_tidy(&services->uploads, ingest->heard_until,
                                                    MIN_OF(oldest, ingest->reader.position),
                                                    ingest->journal_is_short));

    struct journal_usage usage = journal_measure(services->journal);
    ingest->journal_is_short = usage.is_short && ingest->caught_up;
    if (usage.is_full)
        services->uploads.taking_since_ms = clock_wall_ms();
    /* Hurrying the part that we are still reading would only break its pages into small writes. */
    uint64_t hurry_before =
        ingest->reader.position >= usage.crowded_before ? usage.crowded_before : 0;
    blocks_hurry(services->blocks,
                 atomic_load(&services->draining) && ingest->caught_up ? UINT64_MAX : hurry_before);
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
    struct ingest ingest = {.services = services};
    thread_give_way();
    journal_reader_init(&ingest.reader, services->journal, journal_checkpoint(services->journal),
                        &services->log);
    /* Devices may have been given their own datatypes while we were away. */
    (void)event_wait(&services->first_contact, FIRST_CONTACT_WAIT_MS);
    size_t taken;
    do {
        taken = has_memory(services) ? take_round(&ingest) : 0;
        if (taken == 0 || clock_steady_ms() >= ingest.tidy_at) {
            tidy(&ingest);
            ingest.tidy_at = clock_steady_ms() + TIDY_INTERVAL_MS;
        }
        if (taken == 0)
            journal_wait(services->journal, ingest.reader.position, IDLE_WAIT_MS);
    } while (event_wait(&services->ingest_wake, taken == 0 || ingest.caught_up ? NAP_MS : 0));
    tidy(&ingest);
    journal_reader_close(&ingest.reader);
    buffer_free(&ingest.named);
    return NULL;
}
