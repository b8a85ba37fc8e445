/* Withholds ringstore's topics where the broker's rules could hide a device, as those topics would
 * show it. A reload can bring new rules and tells us nothing, so a thread goes on reading them.
 * Once withheld, the topics stay so until a restart: the broker may still hold the old rules. */
#pragma once

#include "base/thread.h"
#include "engine/engine.h"

/* All zeros has not started. */
struct rule_watch {
    struct engine *engine;
    const struct log *log;
    struct thread thread;
    struct event stopping;
};

MUST_USE bool rule_watch_start(struct rule_watch *watch, struct engine *engine,
                               const struct log *log, struct error *error);
void rule_watch_stop(struct rule_watch *watch);
