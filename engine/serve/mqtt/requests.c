#include "engine/serve/mqtt/requests.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/config/broker_rules.h"
#include "engine/memory/topics.h"
#include "engine/serve/json/wire.h"
#include "engine/store/registry/keeper.h"

#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

enum { QUEUE_MAX = 256, OWNERS_LEAD_MS = 500, POLL_MS = 1, IDLE_MS = 1000, NICENESS = 10 };

struct waiting_request {
    struct waiting_request *prev, *next;
    uint64_t journal_tail; /* all before it was acknowledged before this request */
    int64_t arrival;
    uint16_t asker; /* groups */
    uint16_t subject;
    int qos;
    bool is_for_many; /* `device` is then any name */
    size_t size;
    const char *device;
    char text[];
};

static const char *reply_prefix(bool is_for_many) {
    return is_for_many ? TOPIC_FLEET_REPLY : TOPIC_REPLY;
}

static void post_reply(struct requests *requests, const struct waiting_request *request,
                       const struct buffer *reply, bool written) {
    if (!written || !outbox_post(requests->outbox,
                                 (struct outgoing){reply_prefix(request->is_for_many), reply->data,
                                                   reply->size, MIN_OF(request->qos, 1), false},
                                 request->device))
        counter_add(requests->counters, COUNTER_UNPUBLISHED, 1);
}

static uint16_t group_of(const char *id, uint64_t kind) {
    return (uint16_t)(XXH3_64bits_withSeed(id, strlen(id), kind) % ASKER_GROUPS);
}

static struct waiting_request *make_request(struct requests *requests, const char *device,
                                            bool is_for_many, const struct message *message,
                                            int qos) {
    /* One byte past the limit is enough to have it refused. */
    size_t size = MIN_OF(message->payload_size, REQUEST_SIZE_MAX + 1);
    struct waiting_request *request = malloc(sizeof *request + size + strlen(device) + 1);
    if (!request)
        return NULL;
    *request = (struct waiting_request){
        .journal_tail = journal_tail(requests->sources->journal),
        .arrival = clock_steady_ms(),
        .asker = group_of(*message->client_id ? message->client_id : device, 1),
        .subject = group_of(is_for_many ? "" : device, 2),
        .is_for_many = is_for_many,
        .qos = qos,
        .size = size,
        .device = request->text + size};
    if (size > 0)
        memcpy(request->text, message->payload, size);
    memcpy(request->text + size, device, strlen(device) + 1);
    return request;
}

static int weight_of(const struct requests *requests, const struct waiting_request *request) {
    return requests->waiting[request->asker] + requests->waiting[request->subject];
}

static void take_out(struct requests *requests, struct waiting_request *request) {
    DL_DELETE(requests->queue, request);
    requests->count--;
    requests->waiting[request->asker]--;
    requests->waiting[request->subject]--;
}

/* Returns the request that has to make way, which may be this one, or NULL. */
static struct waiting_request *enqueue(struct requests *requests, struct waiting_request *request) {
    struct waiting_request *heaviest = NULL;
    mutex_lock(&requests->lock);
    DL_APPEND(requests->queue, request);
    requests->waiting[request->asker]++;
    requests->waiting[request->subject]++;
    if (++requests->count > QUEUE_MAX) {
        heaviest = requests->queue;
        DL_FOREACH (requests->queue, request)
            if (weight_of(requests, request) >= weight_of(requests, heaviest))
                heaviest = request;
        take_out(requests, heaviest);
    }
    mutex_unlock(&requests->lock);
    return heaviest;
}

static const struct error BUSY = {"too many requests are waiting; ask again later", ERROR_BUSY};
static const struct error WITHHELD = {"history is not served over MQTT, as it could show a device "
                                      "that the broker hides; an admin must " RULES_FIX,
                                      ERROR_FORBIDDEN};

static void refuse(struct requests *requests, const struct waiting_request *request,
                   const void *text, const struct error *cause) {
    struct buffer reply = {0};
    counter_add(requests->counters, COUNTER_QUERIES_REFUSED, cause == &BUSY);
    post_reply(requests, request, &reply,
               !outbox_is_full(requests->outbox) &&
                   wire_refuse(text, request->size, cause, &reply));
    buffer_free(&reply);
}

static void *run(void *argument);

/* False if there is none. */
static bool start_threads(struct requests *requests) {
    struct error error;
    for (size_t i = 0; i < COUNT_OF(requests->threads); i++)
        if (!requests->threads[i].started &&
            !thread_start(&requests->threads[i], "rs-query", run, requests, &error))
            return i > 0;
    return true;
}

static void submit(struct requests *requests, const char *device, bool is_for_many,
                   const struct message *message, int qos) {
    counter_add(requests->counters, COUNTER_QUERIES, 1);
    bool is_withheld = atomic_load(&requests->are_withheld);
    struct waiting_request *request =
        is_withheld || !start_threads(requests)
            ? NULL
            : make_request(requests, device, is_for_many, message, qos);
    if (!request) {
        refuse(requests,
               &(struct waiting_request){.qos = qos, is_for_many, message->payload_size, device},
               message->payload, is_withheld ? &WITHHELD : &BUSY);
        return;
    }
    struct waiting_request *refused = enqueue(requests, request);
    if (refused != request)
        event_raise(&requests->wake);
    if (refused)
        refuse(requests, refused, refused->text, &BUSY);
    free(refused);
}

enum verdict requests_route(struct requests *requests, const struct message *message, int qos) {
    const char *device = text_after(message->topic, TOPIC_GET);
    const char *name = text_after(message->topic, TOPIC_FLEET_GET);
    if (device || name) {
        submit(requests, device ? device : name, !device, message, qos);
        return VERDICT_CONSUME;
    }
    /* An empty message may clear the retained status of a device that is gone for good. */
    bool forged =
        text_after(message->topic, TOPIC_REPLY) || text_after(message->topic, TOPIC_FLEET_REPLY) ||
        text_after(message->topic, TOPIC_LIVE) || text_after(message->topic, TOPIC_ALERT) ||
        (text_after(message->topic, TOPIC_STATUS) && message->payload_size > 0);
    return forged ? VERDICT_DENY : VERDICT_PASS;
}

/* Ends the request that the thread had, which may be NULL, and gives it the next. */
static struct waiting_request *exchange(struct requests *requests, struct waiting_request *done) {
    struct waiting_request *lightest = NULL;
    struct waiting_request *request;
    mutex_lock(&requests->lock);
    if (done) {
        requests->running[done->asker]--;
        requests->is_answering_for_many &= !done->is_for_many;
    }
    DL_FOREACH (requests->queue, request)
        if (requests->running[request->asker] < ANSWERS_FOR_ONE_MAX &&
            !(request->is_for_many && requests->is_answering_for_many) &&
            (!lightest || weight_of(requests, request) < weight_of(requests, lightest)))
            lightest = request;
    if (lightest) {
        take_out(requests, lightest);
        requests->running[lightest->asker]++;
        requests->is_answering_for_many |= lightest->is_for_many;
    }
    bool has_more = lightest && requests->count > 0;
    mutex_unlock(&requests->lock);
    free(done);
    /* One wake-up may have stood for several requests. */
    if (has_more)
        event_raise(&requests->wake);
    return lightest;
}

/* For a device that has no block here. If no bridge is known to have it, all of them answer, but
 * late: one may have just begun to. */
static bool is_for_another(struct requests *requests, struct mongo_link *link,
                           const struct waiting_request *request) {
    enum device_keeper keeper =
        link ? registry_find_keeper(requests->registry, link, request->device) : KEEPER_UNKNOWN;
    if (keeper != KEEPER_UNKNOWN)
        return keeper == KEEPER_OTHER;
    while (clock_steady_ms() < request->arrival + OWNERS_LEAD_MS &&
           event_wait(&requests->sources->closing, POLL_MS))
        continue;
    return link && registry_find_keeper(requests->registry, link, request->device) == KEEPER_OTHER;
}

static void answer(struct requests *requests, struct mongo_link *link,
                   const struct waiting_request *request) {
    struct query_sources sources;
    size_t overhead =
        outgoing_overhead(reply_prefix(request->is_for_many)) + strlen(request->device);
    const char *device = request->is_for_many ? NULL : request->device;
    sources_gather(requests->sources, link, device, request->journal_tail, request->arrival,
                   &sources);
    if (device && atomic_load(&requests->are_shared) && !sources.block.found &&
        is_for_another(requests, sources.link, request))
        return;
    size_t packet_max = atomic_load(&requests->packet_max);

    if (packet_max > 0)
        sources.text_max = packet_max > overhead ? packet_max - overhead : 1;
    struct buffer reply = {0};
    bool written = wire_answer_text(&sources, device, request->text, request->size, &reply);
    block_snapshot_free(&sources.block);
    while (outbox_is_full(requests->outbox) && event_wait(&requests->sources->closing, POLL_MS))
        continue;
    post_reply(requests, request, &reply, written);
    buffer_free(&reply);
}

static void *run(void *argument) {
    struct requests *requests = argument;
    struct mongo_link link = {.mongo = requests->mongo,
                              .patience_ms = mongo_patience_ms(requests->mongo)};
    /* Storing comes first when the processor is short. Failing to give way harms nothing else. */
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    struct waiting_request *request = NULL;
    do {
        bool has_answered = request != NULL;
        if ((request = exchange(requests, request)))
            answer(requests, &link, request);
        else if (has_answered)
            outbox_hurry(requests->outbox);
    } while (event_wait(&requests->wake, request ? 0 : IDLE_MS));
    free(request);
    mongo_link_close(&link);
    return NULL;
}

void requests_open(struct requests *requests) {
    requests->lock = MUTEX_INIT;
    requests->wake = EVENT_INIT;
}

void requests_stop(struct requests *requests) {
    if (requests->threads[0].started)
        event_close(&requests->wake);
    for (size_t i = 0; i < COUNT_OF(requests->threads); i++)
        thread_join(&requests->threads[i]);
    struct waiting_request *request;
    struct waiting_request *next;
    DL_FOREACH_SAFE (requests->queue, request, next)
        free(request);
}
