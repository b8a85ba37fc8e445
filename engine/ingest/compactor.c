#include "engine/ingest/compactor.h"

#include "base/clock.h"
#include "engine/journal/compaction.h"
#include "engine/journal/reader.h"

enum { STEP_MS = 50, PAUSE_MS = 20, RETRY_MS = 1000 };

/* Compacted segments are looked at again, as one device may recover while another still waits. */
#define REVISIT_MS MINUTE_MS

static bool keep_range(struct buffer *kept, struct byte_range range) {
    struct byte_range *last =
        kept->size > 0 ? (struct byte_range *)(void *)(kept->data + kept->size) - 1 : NULL;
    if (!last || last->offset + last->size != range.offset)
        return buffer_append(kept, &range, sizeof range);
    last->size += range.size;
    return true;
}

/* False if the segment cannot be read for now. */
static bool find_needed(struct intake *intake, struct journal_extent extent, uint64_t statuses_from,
                        struct buffer *kept, bool *drops_any) {
    struct journal_reader reader;
    struct message message;
    uint64_t end = position_at(extent.segment, extent.end);
    uint64_t position;
    bool ok = true;
    journal_reader_init(&reader, intake->journal, position_at(extent.segment, 0), intake->log);
    reader.is_quiet = true;
    prototypes_hold(intake->prototypes);
    while (ok && reader.position < end && journal_reader_next(&reader, &message, &position) &&
           position < end) {
        bool is_needed;
        ok = intake_needs(intake, &message, position, position >= statuses_from, &is_needed) &&
             (!is_needed ||
              keep_range(kept, (struct byte_range){position_offset(position),
                                                   (size_t)(reader.position - position)}));
        *drops_any = *drops_any || !is_needed;
    }
    prototypes_release(intake->prototypes);
    ok = ok && !reader.is_stuck;
    journal_reader_close(&reader);
    return ok;
}

static bool compact(struct compactor *compactor, struct journal_extent extent,
                    uint64_t statuses_from) {
    struct intake *intake = compactor->intake;
    struct buffer kept = {0};
    struct error error = {"the journal cannot be compacted for now"};
    bool drops_any = false;
    bool ok = find_needed(intake, extent, statuses_from, &kept, &drops_any) &&
              ((extent.is_compacted && !drops_any) ||
               compaction_run(intake->journal, extent, (const struct byte_range *)(void *)kept.data,
                              kept.size / sizeof(struct byte_range), &error));
    if (!ok) {
        log_limited(intake->log, &compactor->log_limit, LOG_LEVEL_ERROR, "%s", error.message);
        compactor->due_at = clock_steady_ms() + RETRY_MS;
    }
    buffer_free(&kept);
    return ok;
}

/* While MongoDB is down, every message is needed, and journal_max must hold. So only what came
 * before a write that succeeded is compacted. */
static uint64_t find_bound(struct compactor *compactor, struct journal_needs needs) {
    struct journal_extent first;
    uint64_t bound = MIN_OF(needs.crowded_before, needs.done_before);
    uint64_t renewed_at = atomic_load(compactor->renewed_at);
    if (!compaction_find(compactor->intake->journal, 0, bound, false, &first))
        return 0;
    if (renewed_at < bound && compactor->asked_for < bound) {
        compactor->asked_for = bound;
        event_raise(compactor->renewal_wanted);
    }
    bound = MIN_OF(bound, renewed_at);
    return bound < position_at(first.segment, first.end)
               ? 0
               : MIN_OF(bound, blocks_oldest_prompt(compactor->intake->blocks));
}

static void revisit(struct compactor *compactor, struct journal_needs needs) {
    enum { IDLE_PARTS = 100 };
    struct journal_extent extent;
    int64_t start = clock_steady_ms();
    if (start < compactor->revisit_at)
        return;
    bool found = compaction_find(compactor->intake->journal, compactor->revisit_from,
                                 needs.done_before, true, &extent);
    compactor->revisit_from = found ? extent.segment + 1 : 0;
    compactor->revisit_at = start + (found && compact(compactor, extent, needs.statuses_from)
                                         ? IDLE_PARTS * (clock_steady_ms() - start)
                                         : REVISIT_MS);
}

void compactor_step(struct compactor *compactor, struct journal_needs needs) {
    struct journal_extent extent;
    int64_t start = clock_steady_ms();
    bool has_worked = false;
    if (start < compactor->due_at)
        return;
    compactor->due_at = start + PAUSE_MS;
    for (uint64_t bound = needs.crowded_before > 0 ? find_bound(compactor, needs) : 0;
         bound > 0 && clock_steady_ms() < start + STEP_MS &&
         compaction_find(compactor->intake->journal, 0, bound, false, &extent) &&
         compact(compactor, extent, needs.statuses_from);)
        has_worked = true;
    if (has_worked)
        log_limited(compactor->intake->log, &compactor->log_limit, LOG_LEVEL_WARNING,
                    "some devices are slow or cannot be stored for now; their messages stay in the "
                    "journal, beyond journal_max while the disk has room, and the others go on");
    else
        revisit(compactor, needs);
}
