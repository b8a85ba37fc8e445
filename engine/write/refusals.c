#include "engine/write/refusals.h"

#include "base/hash.h"
#include "schema/values/json_text.h"

enum { HELD_MAX = 512 * 1024 };

static void flush(struct refusals *refusals) {
    if (refusals->entries.size > 0 && !refusals->has_failed)
        refusals->has_failed = !write_lease_confirm_database(refusals->write_lease, refusals->link,
                                                             &refusals->failure) ||
                               !rejects_store(refusals->rejects, refusals->link, &refusals->entries,
                                              &refusals->failure);
    buffer_free(&refusals->entries);
}

/* Its message is on another broker's disk, so the point itself is kept, as an import takes it. */
static bool record_logged(struct refusals *refusals, const struct pending *point,
                          struct reject reject) {
    struct buffer text = {0};
    bool ok = json_text_row(&text, point->row, -1, NULL);
    struct message message = {
        (int64_t)point->arrival_ms, "", "", "", text.data, text.size, text.size};
    reject.message = &message;
    ok = ok && rejects_record(refusals->rejects, &reject, &refusals->entries);
    buffer_free(&text);
    return ok;
}

static bool record(struct refusals *refusals, const struct pending *point, struct reject reject) {
    struct message message;
    enum lookup found = journal_reader_at(&refusals->reader, point->position, &message);
    if (found == LOOKUP_GONE)
        message = (struct message){(int64_t)point->arrival_ms, "", "", "", (const uint8_t *)""};
    reject.message = &message;
    return found != LOOKUP_TRY_LATER &&
           rejects_record(refusals->rejects, &reject, &refusals->entries);
}

bool refusals_add(struct refusals *refusals, const struct job *job, const struct pending *point,
                  const char *cause, bool partial) {
    uint64_t position = point->position;
    uint64_t *recorded =
        &refusals->recorded[XXH3_64bits(&position, sizeof position) % REFUSALS_REMEMBERED];
    if (*recorded == position || refusals->has_failed)
        return true;
    crash_watch_begin(refusals->watch, position);
    bool ok = (job->block ? record : record_logged)(
        refusals, point,
        (struct reject){position, NULL, job->device.id, cause, partial,
                        job->device.is_named_by_payload});
    crash_watch_end(refusals->watch);
    if (ok)
        *recorded = position;
    if (refusals->entries.size > HELD_MAX)
        flush(refusals);
    return ok;
}

bool refusals_flush(struct refusals *refusals, struct error *error) {
    flush(refusals);
    if (refusals->has_failed)
        *error = refusals->failure;
    return !refusals->has_failed;
}

bool refusals_store(struct refusals *refusals, struct error *error) {
    bool ok = refusals_flush(refusals, error);
    journal_reader_close(&refusals->reader);
    refusals->has_failed = false;
    if (!ok)
        memset(refusals->recorded, 0, sizeof refusals->recorded);
    return ok;
}
