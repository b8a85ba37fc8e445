#include "engine/mongo/health.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "engine/mongo/mongo.h"

void health_init(struct health *health, const struct log *log, struct counters *counters) {
    *health = (struct health){
        .log = log, .counters = counters, .first_contact = EVENT_INIT, .lock = MUTEX_INIT};
}

void health_failed(struct health *health, enum health_source source, const struct error *error) {
    event_close(&health->first_contact);
    bool needs_admin = error->code > ERROR_UNAVAILABLE;
    mutex_lock(&health->lock);
    if (health->failing == 0) {
        health->down_since = clock_steady_ms();
        health->reported = 0;
    }
    /* A server that comes back only to refuse us is news: waiting will not mend that. */
    if (health->failing == 0 || (needs_admin && !(health->reported & 1U << error->code)))
        log_write(health->log, LOG_LEVEL_ERROR,
                  "MongoDB is unavailable, so messages wait in the journal: %s", error->message);
    health->reported |= 1U << error->code;
    health->failing |= source;
    counter_set(health->counters, COUNTER_DATABASE, DATABASE_DOWN);
    mutex_unlock(&health->lock);
}

void health_worked(struct health *health, enum health_source source) {
    mutex_lock(&health->lock);
    health->failing &= ~(unsigned)source;
    int64_t state = counter_get(health->counters, COUNTER_DATABASE);
    if (health->failing == 0 && state != DATABASE_UP) {
        char absence[32];
        format_duration(clock_steady_ms() - health->down_since, absence, sizeof absence);
        if (state == DATABASE_DOWN)
            log_write(health->log, LOG_LEVEL_INFO, "MongoDB is back after %s", absence);
        else
            log_write(health->log, LOG_LEVEL_INFO, "connected to MongoDB");
        counter_set(health->counters, COUNTER_DATABASE, DATABASE_UP);
    }
    mutex_unlock(&health->lock);
}
