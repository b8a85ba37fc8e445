#include "plugin/rule_watch.h"

#include "engine/config/broker_rules.h"
#include "plugin/broker_check.h"

enum { INTERVAL_MS = 500 };

static void withhold(const struct rule_watch *watch, const char *cause) {
    engine_withhold_topics(watch->engine);
    log_write(watch->log, LOG_LEVEL_WARNING,
              "no history, live points, statuses or alerts are served under ringstore/v1/, as they "
              "could show a device that the broker hides (%s); storing goes on; " RULES_FIX,
              cause);
}

/* A file may be missing for a moment while it is saved, and the broker cannot load it then. */
static void *run(void *argument) {
    struct rule_watch *watch = argument;
    struct broker_rules rules = {0};
    while (!rules.hiding.message[0] && event_wait(&watch->stopping, INTERVAL_MS))
        (void)!broker_read_own_config(broker_rules_visit, &rules, &(struct error){""});
    if (rules.hiding.message[0])
        withhold(watch, rules.hiding.message);
    return NULL;
}

bool rule_watch_start(struct rule_watch *watch, struct engine *engine, const struct log *log,
                      struct error *error) {
    struct broker_rules rules = {0};
    *watch = (struct rule_watch){.engine = engine, .log = log, .stopping = EVENT_INIT};
    const char *doubt = broker_read_own_config(broker_rules_visit, &rules, error)
                            ? broker_rules_doubt(&rules)
                            : error->message;
    if (doubt)
        withhold(watch, doubt);
    return doubt || thread_start(&watch->thread, "rs-rules", run, watch, error);
}

void rule_watch_stop(struct rule_watch *watch) {
    if (watch->thread.started)
        event_close(&watch->stopping);
    thread_join(&watch->thread);
}
