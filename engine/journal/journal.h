/* The queue on disk between the broker and the engine. A message that was appended survives the
 * crash of the process at once, and a power cut after the next sync.
 *
 * No position is ever used twice: each run starts a new segment, and a segment's number is at
 * least the current Unix time. Each run also has a new id, so MongoDB's marks cannot cover new
 * messages after a power cut, a restored backup or a copy of the folder.
 *
 * Threads: safe from any. Appends take turns, so others than the host keep theirs short. The
 * journal's own thread syncs, prepares the next segment and removes released ones, so that an
 * append seldom makes a system call. */
#pragma once

#include "base/counters.h"
#include "base/log.h"
#include "engine/journal/config.h"
#include "engine/journal/extent.h"
#include "engine/journal/folder.h"
#include "schema/pages/marks.h"
#include "schema/values/message.h"

struct journal;

MUST_USE struct journal *journal_open(const struct journal_config *config, struct error *error);

/* Syncs, and saves how far it is released. Nothing else may be using it. */
void journal_close(struct journal *journal);

/* Syncs and saves the same, and stops the journal's thread, but leaves it readable. */
void journal_finish(struct journal *journal);

/* False when the journal or the disk is full, or the disk fails; the cause is logged. */
MUST_USE bool journal_append(struct journal *journal, const struct message *message);

/* The same for several messages, with room for all or none, and at most one new file and one sync.
 * `make` gives each of them twice. */
typedef bool message_maker(void *context, size_t index, struct message *message);
MUST_USE bool journal_append_all(struct journal *journal, size_t count, message_maker *make,
                                 void *context);

/* The same as journal_append, but it never waits for a sync. */
MUST_USE bool journal_append_unsynced(struct journal *journal, const struct message *message);

/* Puts all that was appended on disk. False if a sync has failed since there were `*failures` of
 * those, which it brings up to date. */
MUST_USE bool journal_sync(struct journal *journal, uint64_t *failures);
uint64_t journal_sync_failures(struct journal *journal);

/* Whether so many more bytes of messages would fit now. */
bool journal_could_take(struct journal *journal, size_t size);
/* For an appender that can wait: false if the next few messages may not fit. */
bool journal_has_room(struct journal *journal);

/* Everything before `position` is safe in MongoDB, and need not be read again. */
void journal_release(struct journal *journal, uint64_t position);

/* The released position that is on disk: no restart will read anything before it. */
uint64_t journal_checkpoint(struct journal *journal);

/* Before `position`, all but the parts of unstored files is safe, though these hold the journal. */
void journal_settle(struct journal *journal, uint64_t position);

/* What the last run had settled. */
uint64_t journal_settled_at_start(const struct journal *journal);

/* The id of this run, and the position from which records are its own. */
uint64_t journal_id(const struct journal *journal);
uint64_t journal_first_of_run(const struct journal *journal);
const struct lineage *journal_lineage(const struct journal *journal);
const struct folder *journal_folder(const struct journal *journal);

/* The first segment that is numbered `least` or higher; false if there is none yet. */
bool journal_find_extent(struct journal *journal, uint64_t least, struct journal_extent *extent);

/* The position behind the last record. */
uint64_t journal_tail(struct journal *journal);

/* Waits until there may be a record at or after `position`, or for the timeout. */
void journal_wait(struct journal *journal, uint64_t position, int64_t timeout_ms);
/* Lets records gather: appends end this wait only when they fill a segment. */
void journal_nap(struct journal *journal, int64_t ms);
/* Ends either wait. */
void journal_wake_reader(struct journal *journal);

struct journal_usage {
    uint64_t released;
    int64_t disk_bytes;
    int64_t backlog_bytes;   /* not yet released */
    uint64_t tail;           /* behind the last record */
    uint64_t crowded_before; /* what is older should be flushed now to make room; 0 if no need */
    bool is_full;
};

struct journal_usage journal_measure(struct journal *journal);
/* Call it before counters are read, so that the backlog is never 0 while a message is unstored. */
void journal_count_backlog(struct journal *journal, struct counters *counters);
