#include "engine/memory/feed.h"

#include "schema/values/row.h"

#include <utlist.h>

enum { WATCHERS_MAX = 32, WAITING_MAX = 256 * 1024 };

bool feed_join(struct feed *feed, struct watcher *watcher) {
    mutex_lock(&feed->lock);
    bool fits = feed->count < WATCHERS_MAX;
    if (fits) {
        DL_APPEND(feed->watchers, watcher);
        feed->count++;
    }
    mutex_unlock(&feed->lock);
    return fits;
}

void feed_leave(struct feed *feed, struct watcher *watcher) {
    mutex_lock(&feed->lock);
    DL_DELETE(feed->watchers, watcher);
    feed->count--;
    mutex_unlock(&feed->lock);
    buffer_free(&watcher->points);
}

void feed_choose(struct feed *feed, struct watcher *watcher, json_t *devices, uint64_t user) {
    mutex_lock(&feed->lock);
    watcher->user = user;
    json_t *before = watcher->devices;
    watcher->devices = devices;
    mutex_unlock(&feed->lock);
    json_decref(before);
}

static void hear(void *context, const struct heard_point *heard) {
    struct feed *feed = context;
    const struct point *point = heard->point;
    if (!heard->is_live || atomic_load_explicit(&feed->count, memory_order_relaxed) == 0)
        return;
    struct watcher *watcher;
    mutex_lock(&feed->lock);
    DL_FOREACH (feed->watchers, watcher) {
        if ((watcher->devices && !json_object_get(watcher->devices, point->device)) ||
            (watcher->user && heard->owner && heard->owner != watcher->user))
            continue;
        size_t id_size = strlen(point->device) + 1;
        struct buffer *points = &watcher->points;
        watcher->missed += !(points->size < WAITING_MAX &&
                             buffer_reserve(points, id_size + row_size(point->row)) &&
                             buffer_append(points, point->device, id_size) &&
                             buffer_append(points, point->row, row_size(point->row)));
    }
    mutex_unlock(&feed->lock);
}

struct observer feed_observer(struct feed *feed) {
    return (struct observer){feed, hear};
}

int64_t feed_take(struct feed *feed, struct watcher *watcher, struct buffer *points) {
    mutex_lock(&feed->lock);
    int64_t missed = watcher->missed;
    *points = watcher->points;
    watcher->points = (struct buffer){0};
    watcher->missed = 0;
    mutex_unlock(&feed->lock);
    return missed;
}
