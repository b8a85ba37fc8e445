#include "engine/serve/http/workers.h"

#include "base/clock.h"

enum { PATIENCE_MS = 10000, POLL_MS = 20 };

void workers_init(struct workers *workers, struct mongo *mongo) {
    *workers = (struct workers){MUTEX_INIT, EVENT_INIT};
    for (size_t i = 0; i < WORKER_COUNT; i++)
        workers->links[i].mongo = mongo;
}

static struct mongo_link *try_to_take(struct workers *workers) {
    size_t index = 0;
    mutex_lock(&workers->lock);
    while (index < WORKER_COUNT && workers->taken[index])
        index++;
    if (index < WORKER_COUNT)
        workers->taken[index] = true;
    mutex_unlock(&workers->lock);
    return index < WORKER_COUNT ? &workers->links[index] : NULL;
}

struct mongo_link *workers_take(struct workers *workers) {
    struct mongo_link *link;
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; !(link = try_to_take(workers)) &&
                                                             clock_steady_ms() < deadline &&
                                                             event_wait(&workers->freed, POLL_MS);)
        continue;
    return link;
}

void workers_give_back(struct workers *workers, struct mongo_link *link) {
    if (!link)
        return;
    mutex_lock(&workers->lock);
    workers->taken[link - workers->links] = false;
    mutex_unlock(&workers->lock);
    event_raise(&workers->freed);
}

void workers_close(struct workers *workers) {
    for (size_t i = 0; i < WORKER_COUNT; i++)
        mongo_link_close(&workers->links[i]);
}
