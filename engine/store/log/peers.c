#include "engine/store/log/peers.h"

#include "base/clock.h"

#include <string.h>

/* After an outage, the others get this long to come back. A takeover that is silent for so long is
 * dead. */
enum { GRACE_MS = 10000, TAKEOVER_SILENCE_MS = 15000 };

bool peers_is_orphan(const struct peers *peers, const struct broker_run *run) {
    const struct journal_start *start = lineage_find(journal_lineage(peers->journal), run->id);
    if (!run->report.is_open || run->id == journal_id(peers->journal))
        return false;
    /* Our journal has its points, but for those that a power cut has taken. */
    if (start)
        return *peers->has_feeds || *peers->announced >= start->end;
    if (strcmp(run->broker, peers->broker) == 0)
        return run->has_ended || run_silence_ms(run) > SILENT_AFTER_MS;
    return run_silence_ms(run) > LEASE_GIVEN_UP_MS &&
           clock_steady_ms() > peers->connected_at + GRACE_MS &&
           run->now_ms > run->taking_ms + TAKEOVER_SILENCE_MS;
}

/* One that had our name and another journal, and has shown no life beside us. */
static bool is_predecessor(const struct peers *peers, const struct broker_run *run) {
    return run->report.is_open && strcmp(run->broker, peers->broker) == 0 &&
           run_silence_ms(run) >= clock_steady_ms() - peers->connected_at;
}

int64_t peers_note(struct peers *peers, const struct broker_runs *active) {
    int64_t others = 0;
    bool has_orphans = false;
    bool awaits = false;
    for (size_t i = 0; i < active->count; i++) {
        const struct broker_run *run = &active->list[i];
        bool is_ours = lineage_find(journal_lineage(peers->journal), run->id) != NULL;
        bool is_orphan = peers_is_orphan(peers, run);
        has_orphans = has_orphans || is_orphan;
        awaits = awaits || (is_ours ? is_orphan && *peers->has_feeds : is_predecessor(peers, run));
        others +=
            !is_ours || is_orphan || (run->id != journal_id(peers->journal) && run_is_alive(run));
    }
    peers->has_orphans = has_orphans;
    peers->awaits_takeover = awaits && !peers->has_taken_over;
    peers->others = others;
    return others;
}

uint64_t peers_keep_open_logs(const struct peers *peers, struct broker_runs *active) {
    uint64_t log_size = 0;
    size_t kept = 0;
    for (size_t i = 0; i < active->count; i++) {
        struct broker_run run = active->list[i];
        if (!run.report.is_open || lineage_find(journal_lineage(peers->journal), run.id))
            continue;
        log_size += run.report.log_end - MIN_OF(run.report.log_from, run.report.log_end) + 1;
        run.report.log_end = UINT64_MAX;
        active->list[kept++] = run;
    }
    active->count = kept;
    return log_size;
}
