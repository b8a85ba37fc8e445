/* The sweeper thread: reclaims orphaned files once the backlog of the last run is stored, and from
 * then on every minute, or so seldom that it takes a hundredth of the time. It also finishes the
 * removal of devices that was interrupted. */
#include "base/clock.h"
#include "engine/admin/removal.h"
#include "engine/admin/sweep.h"
#include "engine/services.h"
#include "engine/store/registry/tombstones.h"

enum { POLL_MS = 200, RETRY_MS = 5000, IDLE_PARTS = 100 };

static bool is_running(void *services, const char *device) {
    (void)device;
    return event_wait(&((struct services *)services)->sweeper_wake, 0);
}

void *sweeper_run(void *argument) {
    struct services *services = argument;
    struct mongo_link link = {.mongo = services->mongo};
    thread_give_way();
    for (int64_t latest = clock_steady_ms() + MINUTE_MS;
         atomic_load(&services->announced) < MAX_OF(services->first_live, 1) &&
         clock_steady_ms() < latest && event_wait(&services->sweeper_wake, POLL_MS);)
        continue;
    for (int64_t pause_ms = 0; event_wait(&services->sweeper_wake, pause_ms);) {
        struct sweep sweep = {&link, services->file_cache, false, is_running, services};
        struct error error;
        int64_t start = clock_steady_ms();
        /* The lease thread reports what is wrong with MongoDB. */
        bool done = services_may_write(services) && sweep_all(&sweep, &error) &&
                    removal_finish(&link, (struct progress_sink){0}, &error) &&
                    tombstones_sweep(&link, &error);
        counter_add(&services->counters, COUNTER_FILES_RECLAIMED, sweep.orphans);
        pause_ms = done ? MAX_OF(MINUTE_MS, IDLE_PARTS * (clock_steady_ms() - start)) : RETRY_MS;
    }
    mongo_link_close(&link);
    return NULL;
}
