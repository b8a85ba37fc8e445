#include "engine/serve/http/link_pool.h"

#include "base/clock.h"

enum { PATIENCE_MS = 10000, POLL_MS = 20 };

void link_pool_init(struct link_pool *pool, struct mongo *mongo) {
    *pool = (struct link_pool){MUTEX_INIT, EVENT_INIT};
    for (size_t i = 0; i < POOLED_LINKS; i++)
        pool->links[i].mongo = mongo;
}

/* From the last down, so that short work takes the links for long work only when it must. */
static struct mongo_link *try_to_take(struct link_pool *pool, size_t count) {
    mutex_lock(&pool->lock);
    while (count > 0 && pool->taken[count - 1])
        count--;
    if (count > 0)
        pool->taken[count - 1] = true;
    mutex_unlock(&pool->lock);
    return count > 0 ? &pool->links[count - 1] : NULL;
}

static struct mongo_link *take_among(struct link_pool *pool, size_t count) {
    struct mongo_link *link;
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; !(link = try_to_take(pool, count)) &&
                                                             clock_steady_ms() < deadline &&
                                                             event_wait(&pool->freed, POLL_MS);)
        continue;
    /* MongoDB would otherwise work on after we have stopped waiting. */
    if (link)
        link->patience_ms = mongo_patience_ms(link->mongo);
    return link;
}

struct mongo_link *link_pool_take(struct link_pool *pool) {
    return take_among(pool, POOLED_LINKS);
}

struct mongo_link *link_pool_take_for_long(struct link_pool *pool) {
    return take_among(pool, LINKS_FOR_LONG_WORK);
}

void link_pool_give_back(struct link_pool *pool, struct mongo_link *link) {
    if (!link)
        return;
    mutex_lock(&pool->lock);
    pool->taken[link - pool->links] = false;
    mutex_unlock(&pool->lock);
    event_raise(&pool->freed);
}

void link_pool_close(struct link_pool *pool) {
    for (size_t i = 0; i < POOLED_LINKS; i++)
        mongo_link_close(&pool->links[i]);
}
