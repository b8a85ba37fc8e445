/* The file `alerts.log` beside the journal, from which the state table and the notifications come
 * back after a restart. It is a series of frames, each written at once:
 *
 *   u64 XXH3 of the rest, u64 size of the rest, BSON documents
 *
 * A damaged frame ends it. A document's first key says what it is:
 *
 *   {format: 1, broker}                                       the first of the file
 *   {tracked: device, type, gateway, registered, retyped, tags,
 *    quiet, newest, hash, fields: [{subject, name, quiet}]}   the last four for long silences
 *   {retired: rule}                                           removed, with calls still to make
 *   {case: 1, ...}                                            an instance; see versions.h
 *   {notice: number, channels, made, state, ...}              see change.h
 *   {settled: number, channels}
 *   {judged: journal position, index, clock}                  the last of a frame
 *
 * The file is written anew once it has doubled.
 *
 * Threads: not safe; see alerts.h. */
#pragma once

#include "base/log.h"
#include "engine/alerts/notifications.h"
#include "engine/alerts/state_table.h"

#include <limits.h>

/* A point's place in the journal. */
struct judged {
    uint64_t position;
    uint32_t index;
};

/* Set the first three, and zero the rest. */
struct state_log {
    const struct log *log;
    struct state_table *table;
    struct notifications *notifications;

    struct judged judged; /* the last point that the state table has had */
    char path[PATH_MAX];
    int fd;
    bool is_open;
    bool is_behind; /* something could not be written */
    bool is_unsynced;
    int64_t size;
    int64_t fresh_size;
    int64_t synced_at;
    struct buffer frame;
    struct log_limit limit;
};

/* Fills the state table, which has its rules, and the notifications. */
MUST_USE bool state_log_open(struct state_log *state_log, const char *folder, struct error *error);
void state_log_close(struct state_log *state_log);

void state_log_note_device(struct state_log *state_log, const struct tracked *device);
void state_log_note_instance(struct state_log *state_log, const struct alert_instance *changed);
void state_log_note_notification(struct state_log *state_log,
                                 const struct notification *notification);
void state_log_note_settled(struct state_log *state_log, uint64_t number, unsigned channels);
/* For a change that is not noted piece by piece. */
void state_log_start_anew(struct state_log *state_log);

/* What was noted then survives the death of the process. A failure is logged, and mended later. */
void state_log_write(struct state_log *state_log);
/* And a power cut, from about a second later. */
void state_log_sync(struct state_log *state_log);
