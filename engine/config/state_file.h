/* The SQLite file `state.db` beside the journal, for all that is kept there and seldom changes:
 *
 *   CREATE TABLE items (kind TEXT, name BLOB, value BLOB, PRIMARY KEY (kind, name))
 *
 * Its user_version is the format. Whoever owns a kind says what its values hold.
 *
 * Threads: safe from any. Calls wait for the disk. NULL is a file that keeps nothing. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"

#define STATE_TYPES "types"
#define STATE_DATATYPES "datatypes"
#define STATE_ALERT_RULES "alert_rules"
#define STATE_BIRTHS "births"
#define STATE_SESSION "session"
#define STATE_CLOCK "clock"

struct state_file;

/* It takes in the separate files of earlier releases, each as the item "" of its kind. A damaged
 * file is set aside if it `is_replaceable`. */
MUST_USE struct state_file *state_file_open(const char *folder, bool is_replaceable,
                                            const struct log *log, struct error *error);
void state_file_close(struct state_file *file);

/* Appends the values of a kind, in the order of their names. */
MUST_USE bool state_file_read(struct state_file *file, const char *kind, struct buffer *values,
                              struct error *error);

struct state_item {
    const void *name;
    size_t name_size;
    const void *value;
    size_t size;
};

/* Writes all items or none, and returns once they are on disk. With `replaces_kind`, the others of
 * that kind go. */
MUST_USE bool state_file_write(struct state_file *file, const char *kind, bool replaces_kind,
                               const struct state_item *items, size_t count, struct error *error);

/* For a kind that has one value. */
MUST_USE bool state_file_put(struct state_file *file, const char *kind, const void *value,
                             size_t size, struct error *error);
