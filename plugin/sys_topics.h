/* Publishes the counters under $SYS/ringstore/, retained, when they have changed. */
#pragma once

#include "base/counters.h"

#include <stdbool.h>

struct sys_topics {
    bool published[COUNTER_COUNT];
    int64_t values[COUNTER_COUNT];
};

void sys_topics_publish(struct sys_topics *topics, const struct counters *counters);
