#include "engine/admin/sweeper.h"

#include "base/clock.h"
#include "engine/admin/sweep.h"
#include "engine/store/registry/tombstones.h"

enum { POLL_MS = 200, RETRY_MS = 5000, IDLE_PARTS = 100 };

static bool is_running(void *sweeper, const char *device) {
    (void)device;
    return event_wait(&((struct sweeper *)sweeper)->stopping, 0);
}

static void *run(void *argument) {
    struct sweeper *sweeper = argument;
    struct mongo_link *link = &sweeper->link;
    thread_give_way();
    for (int64_t latest = clock_steady_ms() + MINUTE_MS;
         atomic_load(sweeper->announced) < MAX_OF(journal_first_of_run(sweeper->journal), 1) &&
         clock_steady_ms() < latest && event_wait(&sweeper->stopping, POLL_MS);)
        continue;
    for (int64_t pause_ms = 0; event_wait(&sweeper->stopping, pause_ms);) {
        struct sweep sweep = {link, sweeper->permit->file_cache, false, is_running, sweeper};
        struct error error;
        int64_t start = clock_steady_ms();
        /* The lease thread reports what is wrong with MongoDB. */
        bool done = permit_holds(sweeper->permit) && sweep_all(&sweep, &error) &&
                    tombstones_sweep(link, &error);
        counter_add(sweeper->counters, COUNTER_FILES_RECLAIMED, sweep.orphans);
        pause_ms = done ? MAX_OF(MINUTE_MS, IDLE_PARTS * (clock_steady_ms() - start)) : RETRY_MS;
    }
    mongo_link_close(link);
    return NULL;
}

bool sweeper_start(struct sweeper *sweeper, struct error *error) {
    sweeper->stopping = EVENT_INIT;
    return thread_start(&sweeper->thread, "rs-sweeper", run, sweeper, error);
}

void sweeper_stop(struct sweeper *sweeper) {
    if (sweeper->thread.started)
        event_close(&sweeper->stopping);
    thread_join(&sweeper->thread);
}
