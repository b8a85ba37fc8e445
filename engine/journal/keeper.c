#include "engine/journal/keeper.h"

#include "base/clock.h"

#include <stdlib.h>
#include <sys/statvfs.h>
#include <utlist.h>

enum { TIDY_INTERVAL_MS = 100, CHECKPOINT_INTERVAL_MS = 1000 };

void keeper_report(struct journal *journal, const struct error *error) {
    log_limited(journal->config.log, &journal->trouble_limit, LOG_LEVEL_ERROR, "%s",
                error->message);
}

/* Other programs, and the broker itself, need a part of the disk. */
static bool disk_has_room(const struct journal *journal) {
    struct statvfs disk;
    return fstatvfs(journal->folder.fd, &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize >
               MIN_OF((uint64_t)disk.f_blocks * disk.f_frsize / 10, (uint64_t)(2 * GIB));
}

struct segment *keeper_create_segment(struct journal *journal, int64_t size) {
    uint64_t now = (uint64_t)(clock_wall_ms() / SECOND_MS);
    bool has_room = disk_has_room(journal);
    mutex_lock(&journal->lock);
    bool fits = journal->disk_bytes - (has_room ? journal->compacted_bytes : 0) + size <=
                journal->config.size_max;
    uint64_t number =
        MAX_OF(journal->next_segment, now < position_segment(INT64_MAX) / 2 ? now : 0);
    if (fits)
        journal->next_segment = number + 1;
    mutex_unlock(&journal->lock);
    if (!fits)
        return NULL;
    struct error error;
    struct segment *segment = segment_create(&journal->folder, number, (size_t)size,
                                             size <= journal->config.segment_size, &error);
    if (!segment) {
        keeper_report(journal, &error);
        return NULL;
    }
    mutex_lock(&journal->lock);
    journal->disk_bytes += size;
    mutex_unlock(&journal->lock);
    return segment;
}

void keeper_prepare_spare(struct journal *journal) {
    mutex_lock(&journal->creating);
    mutex_lock(&journal->lock);
    bool needed = !journal->spare;
    mutex_unlock(&journal->lock);
    if (needed) {
        struct segment *spare = keeper_create_segment(journal, journal->config.segment_size);
        mutex_lock(&journal->lock);
        journal->spare = spare;
        mutex_unlock(&journal->lock);
        atomic_store(&journal->full, !spare);
    }
    mutex_unlock(&journal->creating);
}

static struct segment *next_open_segment(struct journal *journal, struct segment *after,
                                         bool *sealed) {
    mutex_lock(&journal->lock);
    struct segment *segment = after ? after->next : journal->segments;
    while (segment && segment->is_closed)
        segment = segment->next;
    *sealed = segment && segment->sealed;
    mutex_unlock(&journal->lock);
    return segment;
}

void keeper_sync(struct journal *journal, bool also_current) {
    bool sealed;
    mutex_lock(&journal->syncing);
    for (struct segment *segment = NULL;
         (segment = next_open_segment(journal, segment, &sealed));) {
        struct error error;
        if ((sealed || also_current) && !segment_sync(&journal->folder, segment, &error)) {
            keeper_report(journal, &error);
            atomic_store(&journal->sync_failed, true);
            atomic_fetch_add(&journal->sync_failures, 1);
        }
        if (!sealed)
            continue;
        size_t size = segment_close(segment);
        mutex_lock(&journal->lock);
        journal->disk_bytes -= (int64_t)(segment->size - size);
        segment->size = size;
        segment->is_closed = true;
        mutex_unlock(&journal->lock);
    }
    mutex_unlock(&journal->syncing);
}

/* One that is released, or that a compaction has found to hold nothing that is still needed. */
static struct segment *find_spent(struct journal *journal, uint64_t released) {
    mutex_lock(&journal->lock);
    struct segment *spent = journal->segments;
    if (spent && (!spent->is_closed || position_at(spent->number, spent->end) > released)) {
        spent = journal->discarded_count > 0 ? spent : NULL;
        while (spent && !spent->is_discarded)
            spent = spent->next;
    }
    mutex_unlock(&journal->lock);
    return spent;
}

bool keeper_save_checkpoint(struct journal *journal, uint64_t released, struct error *error) {
    mutex_lock(&journal->lock);
    uint64_t next_segment = journal->next_segment;
    mutex_unlock(&journal->lock);
    journal->checkpoint_saved_at = clock_steady_ms();
    if (!folder_save_checkpoint(&journal->folder, released, atomic_load(&journal->settled),
                                next_segment, error))
        return false;
    atomic_store(&journal->checkpoint, released);
    return true;
}

void keeper_remove_spent(struct journal *journal, uint64_t released) {
    struct error error;
    for (struct segment *spent; (spent = find_spent(journal, released)); free(spent)) {
        if (!segment_remove_file(&journal->folder, spent->number, &error)) {
            keeper_report(journal, &error);
            return;
        }
        mutex_lock(&journal->syncing);
        mutex_lock(&journal->lock);
        DL_DELETE(journal->segments, spent);
        journal->disk_bytes -= (int64_t)spent->size;
        journal->compacted_bytes -= spent->is_compacted ? (int64_t)spent->size : 0;
        journal->discarded_count -= spent->is_discarded;
        mutex_unlock(&journal->lock);
        mutex_unlock(&journal->syncing);
    }
}

void keeper_remove_released(struct journal *journal, bool save_now) {
    uint64_t released = atomic_load(&journal->released);
    struct error error;
    bool due = save_now ||
               clock_steady_ms() - journal->checkpoint_saved_at >= CHECKPOINT_INTERVAL_MS ||
               find_spent(journal, released);
    /* Spent segments go even if the checkpoint fails: on some full disks only that makes room. */
    bool has_moved = released != atomic_load(&journal->checkpoint) ||
                     atomic_load(&journal->settled) != journal->folder.checkpoint.settled;
    if (due && has_moved && !keeper_save_checkpoint(journal, released, &error))
        keeper_report(journal, &error);
    keeper_remove_spent(journal, released);
}

void *keeper_run(void *argument) {
    struct journal *journal = argument;
    int64_t interval = journal->config.sync_ms > 0 ? journal->config.sync_ms : HOUR_MS;
    int64_t sync_at = clock_steady_ms() + interval;
    while (
        event_wait(&journal->keeper_wake, MIN_OF(TIDY_INTERVAL_MS, sync_at - clock_steady_ms()))) {
        int64_t now = clock_steady_ms();
        bool sync_due = now >= sync_at;
        if (sync_due)
            sync_at = now + interval;
        keeper_sync(journal, sync_due);
        keeper_remove_released(journal, false);
        keeper_prepare_spare(journal);
    }
    return NULL;
}
