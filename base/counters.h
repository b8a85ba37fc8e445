/* The figures that an admin watches, declared once for $SYS, `ringstore status` and the manual.
 *
 * Threads: any thread may read or change any counter. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNTER_TOPIC_PREFIX "$SYS/ringstore/"

enum counter {
    COUNTER_DATABASE,
    COUNTER_RECEIVED,
    COUNTER_STORED,
    COUNTER_IGNORED,
    COUNTER_REJECTED,
    COUNTER_REJECTS_EVICTED,
    COUNTER_FIELDS_REJECTED,
    COUNTER_SET_ASIDE,
    COUNTER_REPEATS,
    COUNTER_DROPPED,
    COUNTER_REFUSED,
    COUNTER_FILES_STORED,
    COUNTER_FILES_RECLAIMED,
    COUNTER_UPLOADS_EXPIRED,
    COUNTER_PAGE_WRITES,
    COUNTER_LOGGED,
    COUNTER_TAKEN_OVER,
    COUNTER_REGISTRY_WRITES,
    COUNTER_CONFLICTS,
    COUNTER_QUERIES,
    COUNTER_QUERIES_REFUSED,
    COUNTER_UNPUBLISHED,
    COUNTER_ALERTS_FIRED,
    COUNTER_ALERTS_RESOLVED,
    COUNTER_ALERTS_DROPPED,
    COUNTER_WEBHOOK_FAILURES,
    COUNTER_BACKLOG_BYTES,
    COUNTER_OLDEST_UNFLUSHED_MS,
    COUNTER_JOURNAL_BYTES,
    COUNTER_DAMAGED_BYTES,
    COUNTER_MEMORY_BYTES,
    COUNTER_DEVICES_ACTIVE,
    COUNTER_ALERTS_FIRING,
    COUNTER_WEBHOOKS_WAITING,
    COUNTER_COUNT
};

enum database_state { DATABASE_CONNECTING, DATABASE_UP, DATABASE_DOWN };
enum counter_unit { UNIT_COUNT, UNIT_BYTES, UNIT_MS, UNIT_DATABASE_STATE };

struct counter_info {
    const char *name;
    enum counter_unit unit;
    const char *help;
};

extern const struct counter_info COUNTER_INFO[COUNTER_COUNT];

struct counters {
    /* A cache line each: the broker thread must not wait for one that a writer holds. */
    struct {
        _Atomic int64_t value;
        char padding[56];
    } slots[COUNTER_COUNT];
};

static inline void counter_add(struct counters *counters, enum counter counter, int64_t amount) {
    atomic_fetch_add_explicit(&counters->slots[counter].value, amount, memory_order_relaxed);
}

static inline void counter_set(struct counters *counters, enum counter counter, int64_t value) {
    atomic_store_explicit(&counters->slots[counter].value, value, memory_order_relaxed);
}

static inline int64_t counter_get(const struct counters *counters, enum counter counter) {
    return atomic_load_explicit(&counters->slots[counter].value, memory_order_relaxed);
}

/* A value as it is published. */
void counter_format(enum counter counter, int64_t value, char *out, size_t size);
/* A new object of all counters, or NULL. */
json_t *counters_describe(const struct counters *counters);

void counters_print_markdown(FILE *out);
