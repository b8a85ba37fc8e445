#include "bridge/api/requests.h"

#include "base/clock.h"
#include "bridge/api/topics.h"
#include "bridge/query/query.h"
#include "bridge/registry/status.h"
#include "bridge/services.h"

#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

enum {
    QUEUE_MAX = 256,
    TIME_LIMIT_MS = 10000,
    CATCH_UP_MS = 2000,
    OWNERS_LEAD_MS = 500,
    POLL_MS = 1,
    IDLE_MS = 1000,
    NICENESS = 10
};

struct waiting_request {
    struct waiting_request *prev, *next;
    uint64_t journal_tail; /* all before it was acknowledged before this request */
    int64_t arrival;
    int qos;
    size_t size;
    const char *device;
    char text[];
};

static void post_reply(struct services *services, const char *device, const struct buffer *reply,
                       int qos, bool written) {
    if (!written || !outbox_post(&services->outbox,
                                 (struct outgoing){TOPIC_REPLY, reply->data, reply->size,
                                                   MIN_OF(qos, 1), false},
                                 device))
        counter_add(&services->counters, COUNTER_UNPUBLISHED, 1);
}

static bool enqueue(struct services *services, const char *device, const void *payload, size_t size,
                    int qos) {
    struct requests *requests = &services->requests;
    /* One byte past the limit is enough to have it refused. */
    size = MIN_OF(size, REQUEST_SIZE_MAX + 1);
    size_t memory = sizeof(struct waiting_request) + size + strlen(device) + 1;
    mutex_lock(&requests->lock);
    struct waiting_request *request = requests->count < QUEUE_MAX ? malloc(memory) : NULL;
    if (request) {
        *request = (struct waiting_request){.journal_tail = journal_tail(services->journal),
                                            .arrival = clock_steady_ms(),
                                            .qos = qos,
                                            .size = size,
                                            .device = request->text + size};
        if (size > 0)
            memcpy(request->text, payload, size);
        memcpy(request->text + size, device, strlen(device) + 1);
        DL_APPEND(requests->queue, request);
        requests->count++;
    }
    mutex_unlock(&requests->lock);
    return request != NULL;
}

void requests_submit(struct services *services, const char *device, const void *payload,
                     size_t size, int qos) {
    counter_add(&services->counters, COUNTER_QUERIES, 1);
    if (enqueue(services, device, payload, size, qos)) {
        event_raise(&services->requests.wake);
        return;
    }
    struct buffer reply = {0};
    counter_add(&services->counters, COUNTER_QUERIES_REFUSED, 1);
    post_reply(services, device, &reply, qos,
               !outbox_is_full(&services->outbox) && query_refuse(payload, size, &reply));
    buffer_free(&reply);
}

static struct waiting_request *dequeue(struct requests *requests) {
    mutex_lock(&requests->lock);
    struct waiting_request *request = requests->queue;
    if (request) {
        DL_DELETE(requests->queue, request);
        requests->count--;
    }
    mutex_unlock(&requests->lock);
    return request;
}

static bool wait_for_engine(struct services *services, uint64_t tail, int64_t arrival) {
    while (atomic_load(&services->decoded_before) < tail)
        if (clock_steady_ms() > arrival + CATCH_UP_MS ||
            !event_wait(&services->requests.closing, POLL_MS))
            return false;
    return true;
}

void requests_gather(struct services *services, struct mongo_link *link, const char *device,
                     uint64_t tail, int64_t arrival, struct query_sources *sources) {
    bool caught_up = wait_for_engine(services, tail, arrival);
    *sources = (struct query_sources){
        .link = atomic_load(&services->database_unreadable) ? NULL : link,
        .cache = services->cache,
        .file_cache = services->file_cache,
        .services = services,
        .journal = services->journal_id,
        .memory = services->memory.answer,
        .deadline = arrival + TIME_LIMIT_MS,
    };
    bool copied = blocks_snapshot(services->blocks, device, 2 * sources->memory, &sources->block);
    sources->behind = !caught_up || !copied;
}

/* For a device that has no block here. If no bridge is known to have it, all of them answer, but
 * late: one may have just begun to. */
static bool is_for_another(struct services *services, struct mongo_link *link,
                           const struct waiting_request *request) {
    enum device_keeper keeper =
        link ? status_find_keeper(services, link, request->device) : KEEPER_UNKNOWN;
    if (keeper != KEEPER_UNKNOWN)
        return keeper == KEEPER_OTHER;
    while (clock_steady_ms() < request->arrival + OWNERS_LEAD_MS &&
           event_wait(&services->requests.closing, POLL_MS))
        continue;
    return link && status_find_keeper(services, link, request->device) == KEEPER_OTHER;
}

static void answer(struct services *services, struct mongo_link *link,
                   const struct waiting_request *request) {
    struct query_sources sources;
    requests_gather(services, link, request->device, request->journal_tail, request->arrival,
                    &sources);
    if (atomic_load(&services->shares_requests) && !sources.block.found &&
        is_for_another(services, sources.link, request))
        return;
    struct buffer reply = {0};
    struct error cause;
    bool written =
        query_answer(&sources, request->device, request->text, request->size, &reply, &cause);
    block_snapshot_free(&sources.block);
    while (outbox_is_full(&services->outbox) && event_wait(&services->requests.closing, POLL_MS))
        continue;
    post_reply(services, request->device, &reply, request->qos, written);
    buffer_free(&reply);
}

void *requests_run(void *argument) {
    struct services *services = argument;
    struct mongo_link link = {.mongo = services->mongo};
    /* Storing comes first when the processor is short. Failing to give way harms nothing else. */
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    bool found;
    do {
        struct waiting_request *request = dequeue(&services->requests);
        found = request != NULL;
        if (found)
            answer(services, &link, request);
        free(request);
    } while (event_wait(&services->requests.wake, found ? 0 : IDLE_MS));
    mongo_link_close(&link);
    return NULL;
}

void requests_free(struct requests *requests) {
    struct waiting_request *request;
    struct waiting_request *next;
    DL_FOREACH_SAFE (requests->queue, request, next)
        free(request);
}
