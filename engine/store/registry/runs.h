/* What `journals` says of each run of a broker, from a start to its end: whether it is alive, and
 * which part of its log has points that may not be in pages. */
#pragma once

#include "base/buffer.h"
#include "engine/store/registry/lease.h"

/* A broker with work renews its lease more often than this. */
enum { SILENT_AFTER_MS = 3000 };

enum { BROKER_NAME_SIZE = 256 };

/* Times are by MongoDB's clock. */
struct broker_run {
    uint64_t id;
    char broker[BROKER_NAME_SIZE];
    int64_t now_ms;
    int64_t seen_ms;
    int64_t renewed_ms; /* its lease; or, once it has ended, the same */
    int64_t taking_ms;  /* the last sign of life of a takeover */
    int64_t renewals;
    uint64_t released;
    uint64_t watcher; /* see struct lease */
    bool has_ended;
    bool was_taken_over;
    bool is_forgotten;
    struct run_report report;
    uint64_t trimmed; /* the offset before which its log is deleted */
};

/* All zeros is none. */
struct broker_runs {
    struct broker_run *list;
    size_t count;
};

enum run_choice {
    RUNS_ACTIVE, /* that hold a lease, or whose log is open */
    RUNS_OPEN,
    RUNS_WITH_LOG,
    RUNS_OF_BROKERS,
};

/* Replaces `runs`. */
MUST_USE bool runs_read(struct mongo_link *link, enum run_choice choice, struct broker_runs *runs,
                        struct error *error);
void runs_free(struct broker_runs *runs);

static inline int64_t run_silence_ms(const struct broker_run *run) {
    return run->now_ms - run->renewed_ms;
}

/* Whether it may be writing pages. */
static inline bool run_is_alive(const struct broker_run *run) {
    return !run->has_ended && run_silence_ms(run) < LEASE_GIVEN_UP_MS;
}

/* Whether it may have acknowledged points some seconds ago that MongoDB lacks: of this device, or
 * for NULL of any. */
bool run_is_late(const struct broker_run *run, const char *device);

/* Tells other brokers to leave it to us for now. */
MUST_USE bool run_note_taking(struct mongo_link *link, const struct broker_run *run,
                              struct error *error);

/* Unless it has come back. If `is_stored`, pages have all of its log up to `report.log_end`. */
MUST_USE bool run_note_taken_over(struct mongo_link *link, const struct broker_run *run,
                                  bool is_stored, struct error *error);
MUST_USE bool run_note_trimmed(struct mongo_link *link, uint64_t run, uint64_t offset,
                               struct error *error);

/* Whether no other run of the same broker has been seen since. */
bool runs_is_latest(const struct broker_runs *runs, const struct broker_run *run);
