#include "engine/journal/journal.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/journal/keeper.h"
#include "engine/journal/position.h"
#include "engine/journal/record.h"
#include "engine/journal/segment.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum { RESERVE_DIVISOR = 16 };

/* Seals the current segment, and continues in `next`, else in the spare, else nowhere. */
static void switch_segment(struct journal *journal, struct segment *next) {
    mutex_lock(&journal->lock);
    bool keeper_is_behind = !journal->spare;
    mutex_unlock(&journal->lock);
    /* On a slow disk, full segments would otherwise pile up in memory while they wait for a sync.
     */
    if (journal->current && keeper_is_behind)
        segment_unmap(journal->current);

    mutex_lock(&journal->lock);
    if (journal->current)
        journal->current->sealed = true;
    if (!next) {
        next = journal->spare;
        journal->spare = NULL;
    }
    if (next)
        DL_APPEND(journal->segments, next);
    mutex_unlock(&journal->lock);
    if (next || journal->current) {
        event_raise(&journal->keeper_wake);
        journal_wake_reader(journal);
    }
    journal->current = next;
}

static bool has_room(const struct journal *journal, size_t size) {
    const struct segment *current = journal->current;
    return current &&
           size <= current->size - atomic_load_explicit(&current->end, memory_order_relaxed);
}

static bool make_room(struct journal *journal, size_t size) {
    bool oversized = (int64_t)size > journal->config.segment_size;
    if (!oversized)
        switch_segment(journal, NULL);
    if (has_room(journal, size) || atomic_load(&journal->full))
        return has_room(journal, size);

    /* The keeper is behind, or the record needs a larger segment than it prepares. */
    mutex_lock(&journal->creating);
    struct segment *larger = oversized ? keeper_create_segment(journal, (int64_t)size) : NULL;
    /* A spare has a lower number than `larger`, so it is used up first, even though empty. */
    if (larger || !oversized)
        switch_segment(journal, NULL);
    if (larger) {
        switch_segment(journal, larger);
    } else if (!oversized && !journal->current) {
        struct segment *next = keeper_create_segment(journal, journal->config.segment_size);
        atomic_store(&journal->full, !next);
        switch_segment(journal, next);
    }
    mutex_unlock(&journal->creating);
    return has_room(journal, size);
}

static bool ensure_room(struct journal *journal, size_t size) {
    if (journal->is_finished)
        return false;
    if (has_room(journal, size) || make_room(journal, size))
        return true;
    log_limited(journal->config.log, &journal->full_limit, LOG_LEVEL_ERROR,
                "the journal in %s is full, so messages are not taken; earlier lines say what "
                "holds them up, and more disk space or a larger journal_max makes room",
                journal->folder.path);
    return false;
}

bool journal_has_room(struct journal *journal) {
    mutex_lock(&journal->appending);
    bool has = ensure_room(journal, (size_t)journal->config.segment_size / RESERVE_DIVISOR);
    mutex_unlock(&journal->appending);
    return has;
}

bool journal_could_take(struct journal *journal, size_t size) {
    mutex_lock(&journal->appending);
    bool fits = has_room(journal, size);
    mutex_unlock(&journal->appending);
    mutex_lock(&journal->lock);
    int64_t unused = journal->config.size_max - journal->disk_bytes + journal->compacted_bytes +
                     (journal->spare ? (int64_t)journal->spare->size : 0);
    mutex_unlock(&journal->lock);
    return fits || (!atomic_load(&journal->full) && (int64_t)size <= unused);
}

static bool begin_append(struct journal *journal, size_t size) {
    /* After a failed sync the kernel may have given up on the file's pages. */
    if (atomic_load_explicit(&journal->sync_failed, memory_order_relaxed) &&
        atomic_exchange(&journal->sync_failed, false))
        switch_segment(journal, NULL);
    return size <= position_offset(UINT64_MAX) && ensure_room(journal, size);
}

static bool append(struct journal *journal, const struct message *message, size_t size,
                   bool syncs) {
    struct segment *segment = journal->current;
    struct error error;
    if (!segment_append(&journal->folder, segment, message, size,
                        syncs && journal->config.sync_ms == 0, &error)) {
        keeper_report(journal, &error);
        switch_segment(journal, NULL);
        return false;
    }
    atomic_store_explicit(
        &journal->tail,
        position_at(segment->number, atomic_load_explicit(&segment->end, memory_order_relaxed)),
        memory_order_release);
    /* A wake-up missed in a race costs only the reader's timeout. */
    if (atomic_load_explicit(&journal->reader_waits, memory_order_relaxed) &&
        atomic_exchange(&journal->reader_waits, false))
        event_raise(&journal->appended);
    return true;
}

static bool append_one(struct journal *journal, const struct message *message, bool syncs) {
    size_t size = record_size_for(message);
    mutex_lock(&journal->appending);
    bool ok = begin_append(journal, size) && append(journal, message, size, syncs);
    mutex_unlock(&journal->appending);
    return ok;
}

bool journal_append(struct journal *journal, const struct message *message) {
    return append_one(journal, message, true);
}

bool journal_append_unsynced(struct journal *journal, const struct message *message) {
    return append_one(journal, message, false);
}

bool journal_append_all(struct journal *journal, size_t count, message_maker *make, void *context) {
    struct message message;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!make(context, i, &message))
            return false;
        size += record_size_for(&message);
    }
    mutex_lock(&journal->appending);
    bool ok = begin_append(journal, size);
    for (size_t i = 0; ok && i < count; i++)
        ok = make(context, i, &message) &&
             append(journal, &message, record_size_for(&message), i + 1 == count);
    mutex_unlock(&journal->appending);
    return ok;
}

bool journal_sync(struct journal *journal, uint64_t *failures) {
    uint64_t before = *failures;
    keeper_sync(journal, true);
    return (*failures = journal_sync_failures(journal)) == before;
}

uint64_t journal_sync_failures(struct journal *journal) {
    return atomic_load(&journal->sync_failures);
}

void journal_wait(struct journal *journal, uint64_t position, int64_t timeout_ms) {
    atomic_store(&journal->reader_waits, true);
    if (atomic_load(&journal->tail) <= position)
        (void)event_wait(&journal->appended, timeout_ms);
    atomic_store(&journal->reader_waits, false);
}

void journal_nap(struct journal *journal, int64_t ms) {
    (void)event_wait(&journal->appended, ms);
}

void journal_wake_reader(struct journal *journal) {
    event_raise(&journal->appended);
}

static bool adopt_segments(struct journal *journal, const struct buffer *numbers,
                           struct error *error) {
    const uint64_t *list = (const uint64_t *)(const void *)numbers->data;
    uint64_t released = journal->folder.checkpoint.released;
    journal->next_segment =
        MAX_OF(journal->folder.checkpoint.next_segment, position_segment(released) + 1);
    journal->released = journal->tail = released;
    journal->settled = journal->settled_at_start = journal->folder.checkpoint.settled;
    for (size_t i = 0; i < numbers->size / sizeof *list; i++) {
        struct segment *segment = segment_adopt(&journal->folder, list[i], error);
        if (!segment)
            return false;
        DL_APPEND(journal->segments, segment);
        journal->disk_bytes += (int64_t)segment->size;
        journal->compacted_bytes += segment->is_compacted ? (int64_t)segment->size : 0;
        journal->next_segment = MAX_OF(journal->next_segment, segment->number + 1);
        uint64_t end = position_at(segment->number, segment->end);
        journal->tail = MAX_OF(journal->tail, end);
        if (segment->end > 0)
            lineage_start_at(&journal->folder.lineage, end)->end = end;
    }
    journal->checkpoint = released;
    return true;
}

/* The last run's id may have no segment left, and MongoDB may yet have to hear how far it came. */
static bool recall_last_id(struct journal *journal) {
    const struct checkpoint *last = &journal->folder.checkpoint;
    struct lineage *lineage = &journal->folder.lineage;
    for (size_t i = 0; i < lineage->count; i++) {
        if (lineage->starts[i].id == last->id) {
            lineage->starts[i].end = MAX_OF(lineage->starts[i].end, last->released);
            return true;
        }
    }
    return last->id == 0 ||
           lineage_add(lineage,
                       (struct journal_start){last->id, journal->next_segment, last->released});
}

static bool begin_start(struct journal *journal, struct error *error) {
    if (!recall_last_id(journal))
        return FAIL_MEMORY(error);
    /* No checkpoint may give the old id a position that it never reached. */
    if (journal_measure(journal).backlog_bytes == 0) {
        journal->released = position_at(journal->next_segment, 0);
        keeper_remove_spent(journal, journal->released);
    }
    return folder_renew_id(&journal->folder, journal->next_segment, journal->segments, error) &&
           keeper_save_checkpoint(journal, journal->released, error);
}

static void destroy(struct journal *journal) {
    struct segment *segment;
    struct segment *next;
    DL_FOREACH_SAFE (journal->segments, segment, next)
        free(segment);
    folder_close(&journal->folder);
    free(journal);
}

struct journal *journal_open(const struct journal_config *config, struct error *error) {
    struct journal *journal = calloc(1, sizeof *journal);
    if (!journal) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    journal->config = *config;
    journal->appending = journal->creating = journal->syncing = journal->lock = MUTEX_INIT;
    journal->appended = journal->keeper_wake = EVENT_INIT;
    struct buffer numbers = {0};
    bool ok = folder_open(&journal->folder, config->path, &numbers, error) &&
              adopt_segments(journal, &numbers, error) && begin_start(journal, error) &&
              thread_start(&journal->keeper, "rs-journal", keeper_run, journal, error);
    buffer_free(&numbers);
    if (!ok) {
        destroy(journal);
        return NULL;
    }
    keeper_prepare_spare(journal);
    journal->id = journal->folder.checkpoint.id;
    journal->first_of_run = journal_tail(journal);
    return journal;
}

uint64_t journal_id(const struct journal *journal) {
    return journal->id;
}

uint64_t journal_first_of_run(const struct journal *journal) {
    return journal->first_of_run;
}

void journal_finish(struct journal *journal) {
    if (!journal->keeper.started)
        return;
    event_close(&journal->keeper_wake);
    thread_join(&journal->keeper);
    mutex_lock(&journal->appending);
    journal->is_finished = true;
    switch_segment(journal, NULL);
    /* That took the spare, if there was one; seal it too. */
    switch_segment(journal, NULL);
    mutex_unlock(&journal->appending);
    keeper_sync(journal, true);
    keeper_remove_released(journal, true);
}

void journal_close(struct journal *journal) {
    if (!journal)
        return;
    journal_finish(journal);
    destroy(journal);
}

void journal_release(struct journal *journal, uint64_t position) {
    uint64_t before = atomic_exchange(&journal->released, position);
    if (position_segment(before) != position_segment(position))
        event_raise(&journal->keeper_wake);
}

uint64_t journal_tail(struct journal *journal) {
    return atomic_load(&journal->tail);
}

uint64_t journal_checkpoint(struct journal *journal) {
    return atomic_load(&journal->checkpoint);
}

void journal_settle(struct journal *journal, uint64_t position) {
    atomic_store(&journal->settled, MAX_OF(position, journal->settled_at_start));
}

uint64_t journal_settled_at_start(const struct journal *journal) {
    return journal->settled_at_start;
}

const struct lineage *journal_lineage(const struct journal *journal) {
    return &journal->folder.lineage;
}

const struct folder *journal_folder(const struct journal *journal) {
    return &journal->folder;
}

bool journal_find_extent(struct journal *journal, uint64_t least, struct journal_extent *extent) {
    mutex_lock(&journal->lock);
    const struct segment *segment = journal->segments;
    while (segment && (segment->number < least || segment->is_discarded))
        segment = segment->next;
    if (segment)
        *extent = segment_extent(segment);
    mutex_unlock(&journal->lock);
    return segment != NULL;
}

struct journal_usage journal_measure(struct journal *journal) {
    uint64_t released = atomic_load(&journal->released);
    struct journal_usage usage = {.tail = atomic_load(&journal->tail)};
    mutex_lock(&journal->lock);
    usage.disk_bytes = journal->disk_bytes;
    int64_t whole_bytes = journal->disk_bytes - journal->compacted_bytes;
    bool crowded = whole_bytes > journal->config.size_max / 2 || atomic_load(&journal->full);
    int64_t older_bytes = 0;
    for (const struct segment *segment = journal->segments; segment; segment = segment->next) {
        size_t end = atomic_load(&segment->end);
        if (segment->number >= position_segment(released) && !segment->is_discarded) {
            size_t start =
                segment->number == position_segment(released) ? position_offset(released) : 0;
            usage.backlog_bytes += (int64_t)MIN_OF(end - MIN_OF(start, end), segment->size);
        }
        if (segment->is_compacted)
            continue;
        /* Making room means emptying the oldest quarter. */
        if (crowded && segment->sealed && older_bytes < whole_bytes / 4)
            usage.crowded_before = position_at(segment->number, end);
        older_bytes += (int64_t)segment->size;
    }
    mutex_unlock(&journal->lock);
    usage.is_full = atomic_load(&journal->full);
    usage.released = released;

    return usage;
}

void journal_count_backlog(struct journal *journal, struct counters *counters) {
    counter_set(counters, COUNTER_BACKLOG_BYTES, journal_measure(journal).backlog_bytes);
}
