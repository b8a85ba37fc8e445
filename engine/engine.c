#include "engine/engine.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/ingest/carrier.h"
#include "engine/journal/echoes.h"
#include "engine/journal/receipts.h"
#include "engine/memory/topics.h"
#include "engine/serve/http/server.h"
#include "engine/services.h"
#include "schema/media/file_id.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

enum {
    WRITER_COUNT = 5,
    FILE_WRITER_COUNT = 2, /* among those */
    SLICE_MAX = 1024 * 1024,
    ANSWERER_COUNT = ANSWERS_FOR_ONE_MAX + 1,
    RUN_PAGES_MIN = 16,
    WHOLE_REPLIES_FROM = 8 * 1024 * 1024, /* half of the largest, and slices cost time */
    OVERSIZED_KEPT = 1024,
    DRAIN_MS = 4000,
    DRAIN_POLL_MS = 10,
    JOIN_MS = 2000,
};

struct engine {
    struct services services;
    struct receipts *receipts; /* for INPUT_SUBSCRIPTION */
    struct echoes *echoes;     /* once an edge broker has announced itself */
    struct http *http;
    size_t max_payload;
    size_t slice_size;
    bool deny_invalid;
    bool drop_when_full;
    struct thread ingest;
    struct thread metadata;
    struct thread leaseholder;
    struct thread sweeper;
    struct thread writers[WRITER_COUNT];
    struct thread answerers[ANSWERER_COUNT];
};

static struct memory_plan plan_memory(const struct options *options, bool is_command) {
    size_t piece = (size_t)MAX_OF(options->memory_max / 64, MIB);
    int64_t segment = MIN_OF(options->memory_max / 32, options->journal_max / 8);
    return (struct memory_plan){
        .blocks = (size_t)(options->memory_max / 2),
        .cache = (size_t)(options->memory_max / 16),
        .uploads = (size_t)(options->memory_max / 32),
        .file_bundle = (size_t)MIN_OF(options->memory_max / 64, FILE_BUNDLE_SIZE),
        .presence = (size_t)(options->memory_max / 16),
        .outbox = (size_t)MIN_OF(options->memory_max / 64, 8 * MIB),
        .answer = (size_t)MIN_OF(options->memory_max / 256, 4 * MIB),
        .rejects = (size_t)MIN_OF(options->memory_max / 64, 8 * MIB),
        .batch = (size_t)MIN_OF(options->memory_max / 256, 2 * MIB),
        .page = is_command ? 0 : piece,
        .reply = piece < WHOLE_REPLIES_FROM ? piece : 0,
        .segment = (size_t)(MIN_OF(segment, 8 * MIB) / (4 * KIB) * (4 * KIB)),
    };
}

static bool open_api(struct services *services, const struct options *options,
                     struct error *error) {
    char host[HOST_NAME_MAX + 1];
    if (gethostname(host, sizeof host) != 0)
        return FAIL_SYSTEM(error, errno, "cannot read the host's name");
    /* An import does not take its devices over from their broker. */
    if (!services->takes_points)
        text_format(services->registry.broker, sizeof services->registry.broker, "%s:%s", host,
                    options->journal_dir);
    services->live = options->live;
    services->first_live = journal_tail(services->journal);
    services->requests =
        (struct requests){.lock = MUTEX_INIT, .wake = EVENT_INIT, .closing = EVENT_INIT};
    services->feed.lock = MUTEX_INIT;
    services->outbox = (struct outbox){.lock = MUTEX_INIT, .limit = services->memory.outbox};
    services->presence = (struct presence){.lock = MUTEX_INIT,
                                           .outbox = services->live ? &services->outbox : NULL,
                                           .memory_limit = services->memory.presence};
    return ((services->cache = cache_create(services->memory.cache)) &&
            (services->file_cache = cache_create(services->memory.cache))) ||
           FAIL_MEMORY(error);
}

/* A command has one job, and so no others to be fair to. */
static struct blocks *create_blocks(const struct services *services,
                                    const struct options *options) {
    bool is_command = services->takes_points;
    return blocks_create(
        &(struct blocks_config){.memory_limit = services->memory.blocks,
                                .flush_interval_ms = options->flush_interval,
                                .flush_budget = options->flush_budget,
                                .page_size_max = is_command ? SIZE_MAX : services->memory.page,
                                .run_size = is_command ? MIB : services->memory.batch,
                                .run_pages_min = is_command ? 2 : RUN_PAGES_MIN,
                                .defers = !is_command});
}

/* Left alone, malloc adapts to the largest buffer that it has seen, and then keeps twice that for
 * each of our threads. If it refuses, only more memory stays resident. */
static void return_large_buffers(const struct memory_plan *memory) {
    int threshold = (int)MIN_OF(memory->page, 8 * MIB);
    (void)mallopt(M_MMAP_THRESHOLD, threshold);
    (void)mallopt(M_TRIM_THRESHOLD, threshold);
}

static bool open_services(struct services *services, const struct options *options,
                          struct error *error) {
    services->memory = plan_memory(options, services->takes_points);
    services->owners.lock = MUTEX_INIT;
    arrival_clock_start(&services->clock);
    services->flush_budget = options->flush_budget;
    services->writers_wake[LANE_READINGS] = services->writers_wake[LANE_FILES] = EVENT_INIT;
    services->first_contact = services->sweeper_wake = services->metadata_wake =
        services->lease_wake = services->ingest_wake = EVENT_INIT;
    services->registry = (struct registry){.max_devices = options->max_devices,
                                           .auto_register = options->auto_register,
                                           .counters = &services->counters,
                                           .enrolling = MUTEX_INIT};
    health_init(&services->health, &services->log, &services->counters);

    if (!id_ranges_parse(&services->registry.ranges, options->id_ranges, error) ||
        !catalog_open(&services->catalog, options, error))
        return false;
    if (!(services->mongo = mongo_open(options->mongodb_uri, options->database, error)))
        return FAIL_AT(error, "mongodb_uri");
    struct journal_config journal = {options->journal_dir, options->journal_max,
                                     (int64_t)services->memory.segment, options->journal_sync,
                                     &services->log};
    if (!(services->journal = journal_open(&journal, error)))
        return FAIL_AT(error, "journal_dir");
    services->journal_id = journal_folder(services->journal)->checkpoint.id;
    if (!deaths_open(&services->deaths, journal_folder(services->journal), error))
        return FAIL_AT(error, "journal_dir");
    if (!services->takes_points)
        catalog_recall(&services->catalog, journal_folder(services->journal)->path,
                       journal_checkpoint(services->journal), journal_tail(services->journal),
                       &services->log);
    services->rejects = (struct rejects){.lineage = journal_lineage(services->journal),
                                         .catalog = &services->catalog,
                                         .log = &services->log,
                                         .counters = &services->counters,
                                         .lock = MUTEX_INIT};
    services->uploads = (struct uploads){
        &services->rejects,       &services->counters,
        services->memory.uploads, MIN_OF(options->max_file, options->journal_max / 4),
        options->upload_timeout,  clock_wall_ms(),
        .lock = MUTEX_INIT};
    journal_reader_init(&services->uploads.reader, services->journal, 0, &services->log);
    if (!(services->prototypes = prototypes_open(options->journal_dir, &services->log, error)))
        return false;
    services->blocks = create_blocks(services, options);
    return services->blocks ? open_api(services, options, error) : FAIL_MEMORY(error);
}

static void free_engine(struct engine *engine) {
    struct services *services = &engine->services;
    requests_free(&services->requests);
    presence_free(&services->presence);
    buffer_free(&services->outbox.queue);
    cache_destroy(services->cache);
    cache_destroy(services->file_cache);
    uploads_free(&services->uploads);
    blocks_destroy(services->blocks);
    prototypes_close(services->prototypes);
    buffer_free(&services->rejects.queue);
    buffer_free(&services->replayed);
    owners_free(&services->owners);
    words_close(&services->deaths.words);
    echoes_close(engine->echoes);
    receipts_close(engine->receipts);
    journal_close(services->journal);
    mongo_close(services->mongo);
    catalog_close(&services->catalog);
    id_ranges_free(&services->registry.ranges);
    free(engine);
}

static bool start_threads(struct engine *engine, struct error *error) {
    for (size_t i = 0; i < WRITER_COUNT; i++)
        if (!thread_start(&engine->writers[i], i < FILE_WRITER_COUNT ? "rs-files" : "rs-writer",
                          i < FILE_WRITER_COUNT ? file_writer_run : writer_run, &engine->services,
                          error))
            return false;
    for (size_t i = 0; i < ANSWERER_COUNT; i++)
        if (!thread_start(&engine->answerers[i], "rs-query", requests_run, &engine->services,
                          error))
            return false;
    return (engine->services.takes_points ||
            thread_start(&engine->sweeper, "rs-sweeper", sweeper_run, &engine->services, error)) &&
           thread_start(&engine->leaseholder, "rs-lease", leaseholder_run, &engine->services,
                        error) &&
           thread_start(&engine->metadata, "rs-metadata", metadata_run, &engine->services, error) &&
           thread_start(&engine->ingest, "rs-engine", ingest_run, &engine->services, error);
}

/* All of this can wait for the network. */
static void *disconnect(void *argument) {
    struct engine *engine = argument;
    event_close(&engine->services.requests.wake);
    event_close(&engine->services.requests.closing);
    event_close(&engine->services.sweeper_wake);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        event_close(&engine->services.writers_wake[lane]);
    for (size_t i = 0; i < WRITER_COUNT; i++)
        thread_join(&engine->writers[i]);
    event_close(&engine->services.metadata_wake);
    event_close(&engine->services.lease_wake);
    thread_join(&engine->leaseholder);
    thread_join(&engine->metadata);
    thread_join(&engine->sweeper);
    for (size_t i = 0; i < ANSWERER_COUNT; i++)
        thread_join(&engine->answerers[i]);
    http_stop(engine->http);
    engine->http = NULL;
    mongo_close(engine->services.mongo);
    engine->services.mongo = NULL;
    return NULL;
}

static bool shut_down(struct engine *engine, int64_t patience_ms) {
    struct services *services = &engine->services;
    http_wind_down(engine->http);
    event_close(&services->first_contact);
    event_close(&services->ingest_wake);
    thread_join(&engine->ingest);
    journal_finish(services->journal);
    /* The driver cannot cancel a call, so another thread waits for those that are under way. */
    struct thread closer = {0};
    struct error error;
    if (!thread_start(&closer, "rs-closer", disconnect, engine, &error) ||
        !thread_join_within(&closer, patience_ms))
        return false;
    free_engine(engine);
    return true;
}

struct engine *engine_start(const struct options *options, enum engine_input input,
                            const struct log *log, struct error *error) {
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    engine->services.log = *log;
    engine->services.takes_points = input == INPUT_POINTS;
    engine->services.catalog.publisher_unknown = input == INPUT_SUBSCRIPTION;
    /* A message that can never fit would have its publisher disconnected for ever. */
    engine->max_payload = (size_t)MIN_OF(options->max_payload, options->journal_max / 4);
    engine->slice_size = MIN_OF(engine->max_payload, (size_t)MIN_OF(options->max_file, SLICE_MAX));
    engine->deny_invalid = options->on_invalid == ON_INVALID_DENY;
    engine->drop_when_full = options->on_full == ON_FULL_DROP;
    if (!open_services(&engine->services, options, error) ||
        (input == INPUT_SUBSCRIPTION &&
         !(engine->receipts = receipts_open(journal_folder(engine->services.journal),
                                            options->database, error)))) {
        free_engine(engine);
        return NULL;
    }
    if (input != INPUT_POINTS)
        return_large_buffers(&engine->services.memory);
    if (!http_start(&engine->services, options, &engine->http, error) ||
        !start_threads(engine, error)) {
        (void)shut_down(engine, JOIN_MS);
        return NULL;
    }
    return engine;
}

bool engine_stop(struct engine *engine) {
    struct services *services = &engine->services;
    int64_t deadline = clock_steady_ms() + DRAIN_MS;
    engine_flush(engine);
    while (journal_measure(services->journal).backlog_bytes > 0 && clock_steady_ms() < deadline &&
           counter_get(&services->counters, COUNTER_DATABASE) != DATABASE_DOWN)
        thread_sleep(DRAIN_POLL_MS);
    if (journal_measure(services->journal).backlog_bytes > 0)
        log_write(&services->log, LOG_LEVEL_INFO,
                  "stopping with messages in the journal; they are stored after the next start");
    /* The time that the backlog did not need is the registry's. */
    bool is_up = counter_get(&services->counters, COUNTER_DATABASE) == DATABASE_UP;
    return shut_down(engine, JOIN_MS + (is_up ? MAX_OF(0, deadline - clock_steady_ms()) : 0));
}

static bool decode_now(struct services *services, const struct types *types,
                       const struct message *message, bool (*accept)(void *, const struct point *),
                       struct decode_result *result) {
    prototypes_hold(services->prototypes);
    bool decoded = decode_message(
        types, message,
        &(struct point_sink){accept, NULL, prototypes_for_sink(services->prototypes)}, result);
    prototypes_release(services->prototypes);
    return decoded;
}

static bool is_invalid(struct services *services, const struct types *types,
                       const struct message *message) {
    struct decode_result result;
    return decode_now(services, types, message, NULL, &result) && result.points == 0 &&
           result.problems.count > 0;
}

static bool may_repeat(void *context, const struct point *point) {
    (void)context;
    return point->has_device_time && !point->type->keep_repeats;
}

/* Without a device time, the same bytes can be a new reading. */
static bool is_redelivered(struct engine *engine, const struct types *types,
                           const struct message *message, uint64_t receipt) {
    struct decode_result result;
    if (!receipts_have(engine->receipts, receipt) ||
        !decode_now(&engine->services, types, message, may_repeat, &result) || result.points == 0)
        return false;
    counter_add(&engine->services.counters, COUNTER_REPEATS, (int64_t)result.points);
    return true;
}

static enum verdict route_own_topic(struct services *services, const struct message *message,
                                    int qos) {
    const char *device = text_after(message->topic, TOPIC_GET);
    if (device) {
        requests_submit(services, device, message, qos);
        return VERDICT_CONSUME;
    }
    /* An empty message may clear the retained status of a device that is gone for good. */
    bool forged = text_after(message->topic, TOPIC_REPLY) ||
                  text_after(message->topic, TOPIC_LIVE) ||
                  (text_after(message->topic, TOPIC_STATUS) && message->payload_size > 0);
    return forged ? VERDICT_DENY : VERDICT_PASS;
}

void engine_deliver(struct engine *engine, outbox_receiver *receive, void *context) {
    outbox_deliver(&engine->services.outbox, receive, context);
}

static bool is_part(const struct types *types, const struct message *message) {
    struct part part;
    return part_parse(types, message->topic, &part);
}

static bool is_large_file(struct engine *engine, const struct types *types,
                          const struct message *message) {
    if (message->payload_size <= engine->slice_size ||
        strlen(message->topic) > PART_TOPIC_MAX / 2 || is_part(types, message))
        return false;
    const struct device_type *type = types_route_file(types, message->topic);
    return type && format_takes_as_file(type->format, message->payload, message->payload_size);
}

struct slicing {
    const struct message *whole;
    size_t size;
    size_t count;
    char topic[PART_TOPIC_MAX];
};

static bool make_slice(void *context, size_t index, struct message *slice) {
    struct slicing *slicing = context;
    size_t offset = index * slicing->size;
    *slice = *slicing->whole;
    slice->topic = slicing->topic;
    slice->payload += offset;
    slice->sent_size = slice->payload_size = MIN_OF(slicing->size, slice->payload_size - offset);
    return part_format_topic(slicing->whole->topic, "", (int64_t)index + 1, (int64_t)slicing->count,
                             slicing->topic);
}

/* A large file is journalled as if it had come in parts, so that no thread of ours holds it whole.
 */
static bool append_slices(struct engine *engine, const struct message *message) {
    size_t size = engine->slice_size;
    struct slicing slicing = {message, size, (message->payload_size + size - 1) / size};
    return journal_append_all(engine->services.journal, slicing.count, make_slice, &slicing);
}

enum verdict engine_submit(struct engine *engine, struct message *message, int qos) {
    struct services *services = &engine->services;
    if (text_after(message->topic, TOPIC_ROOT))
        return route_own_topic(services, message, qos);
    if (message->topic[0] == '$' && !engine->receipts)
        echoes_note_announcement(&engine->echoes, journal_folder(services->journal), message,
                                 &services->log);
    const struct types *types = catalog_for_host(&services->catalog);
    if (!types_route(types, message->topic, NULL) && !is_part(types, message))
        return VERDICT_PASS;
    if (message->is_retained && echoes_recognise(engine->echoes, message)) {
        counter_add(&services->counters, COUNTER_REPEATS, 1);
        return VERDICT_PASS;
    }
    message->arrival_ms = clock_wall_ms();
    message->sent_size = message->payload_size;
    bool is_file = is_large_file(engine, types, message);
    bool sliced = is_file && (int64_t)message->payload_size <= uploads_sent_max(&services->uploads);
    if (!sliced && (is_file || message->payload_size > engine->max_payload))
        message->payload_size = OVERSIZED_KEPT;
    bool gets_receipt = engine->receipts && qos > 0 && !sliced;
    uint64_t receipt = gets_receipt ? receipts_hash(engine->receipts, message) : 0;
    if (gets_receipt && is_redelivered(engine, types, message, receipt))
        return VERDICT_PASS;
    /* A denied message is journalled all the same, so that the admin finds it in `rejects`. */
    bool denied = engine->deny_invalid && !sliced && !is_part(types, message) &&
                  is_invalid(services, types, message);
    bool journalled =
        sliced ? append_slices(engine, message) : journal_append(services->journal, message);
    if (journalled && message->is_retained)
        echoes_note_journalled(engine->echoes, message);
    if (journalled && gets_receipt)
        receipts_add(engine->receipts, receipt);
    bool refused = !journalled && !denied && qos > 0 && !engine->drop_when_full;
    if (journalled)
        counter_add(&services->counters, COUNTER_RECEIVED, 1);
    else
        counter_add(&services->counters, refused ? COUNTER_REFUSED : COUNTER_DROPPED, 1);
    if (refused)
        return VERDICT_FULL;
    return denied ? VERDICT_DENY : VERDICT_PASS;
}

bool engine_has_room(struct engine *engine) {
    return engine->drop_when_full || journal_has_room(engine->services.journal);
}

void engine_expect_redelivery(struct engine *engine, bool expected) {
    (expected ? receipts_expect_again : receipts_clear)(engine->receipts);
}

void engine_note_all_acknowledged(struct engine *engine) {
    if (!receipts_are_expected(engine->receipts))
        receipts_clear(engine->receipts);
}

void engine_share_requests(struct engine *engine) {
    atomic_store(&engine->services.shares_requests, true);
}

const struct types *engine_types(struct engine *engine) {
    return catalog_for_host(&engine->services.catalog);
}

bool engine_submit_point(struct engine *engine, const struct point *point) {
    struct message carrier = carrier_of(point);
    return journal_append(engine->services.journal, &carrier);
}

void engine_flush(struct engine *engine) {
    atomic_store(&engine->services.draining, true);
}

const struct counters *engine_counters(struct engine *engine) {
    return services_counters(&engine->services);
}
