#include "engine/admin/alerts/lost_brokers.h"

#include <string.h>

#include "engine/alerts/evaluation.h"
#include "engine/alerts/revision.h"
#include "engine/store/registry/runs.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

struct inquiry {
    struct broker_runs runs;
    uint64_t asked; /* most instances have the same owner as the one before */
    int64_t answer;
    bson_t gone;
};

/* One that has stopped gets the same time to come back. */
static int64_t gone_for(void *context, uint64_t broker) {
    struct inquiry *inquiry = context;
    if (broker == inquiry->asked)
        return inquiry->answer;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < inquiry->runs.count; i++)
        if (inquiry->runs.list[i].watcher == broker)
            least = MIN_OF(least, inquiry->runs.list[i].now_ms - inquiry->runs.list[i].seen_ms);
    inquiry->asked = broker;
    if (least < LEASE_GIVEN_UP_MS)
        return inquiry->answer = -1;
    if (bson_count_keys(&inquiry->gone) < 100)
        BCON_APPEND(&inquiry->gone, INDEX_KEY(bson_count_keys(&inquiry->gone)),
                    BCON_INT64((int64_t)broker));
    return inquiry->answer = least == INT64_MAX ? 0 : least;
}

static void weigh_runs(struct state_table *table, const struct broker_runs *runs) {
    for (const struct broker_run *run = runs->list; run < runs->list + runs->count; run++)
        if (runs_is_latest(runs, run))
            evaluation_weigh_problem(table, PROBLEM_BROKER, run->broker,
                                     !run->has_ended && !run->is_forgotten && !run_is_alive(run));
}

bool lost_brokers_check(struct alerts *alerts, struct mongo_link *link, struct error *error) {
    struct state_table *table = &alerts->table;
    mutex_lock(&alerts->lock);
    bool is_asked_for = rule_index_subject(table->rules, SUBJECT_PROBLEM + PROBLEM_BROKER);
    bool is_needed = is_asked_for || table->has_foreign;
    mutex_unlock(&alerts->lock);
    if (!is_needed)
        return true;
    struct inquiry inquiry = {.answer = 0};
    bson_init(&inquiry.gone);
    bool ok = runs_read(link, RUNS_OF_BROKERS, &inquiry.runs, error);
    alerts_lock(alerts);
    if (ok && table->has_foreign)
        revision_adopt(table, gone_for, &inquiry);
    if (ok && is_asked_for)
        weigh_runs(table, &inquiry.runs);
    alerts_unlock(alerts);
    /* Those that waited for their owner to follow a rename are ours now, under their new ids. */
    ok = ok && (bson_empty(&inquiry.gone) ||
                mongo_delete_all(link, COLLECTION_ALERT_STATES,
                                 BCON_NEW("successor", "{", "$exists", BCON_BOOL(true), "}",
                                          "broker", "{", "$in", BCON_ARRAY(&inquiry.gone), "}"),
                                 error));
    bson_destroy(&inquiry.gone);
    runs_free(&inquiry.runs);
    return ok;
}
