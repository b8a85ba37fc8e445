/* What decoding must remember of a preset's devices, also through a restart without MongoDB: the
 * source that holds an id, and the offset of a local clock.
 *
 * The file `devices` is a table by the hash of an id, and is created when first needed. A device
 * that loses its place there is judged by its next message.
 *
 * Threads: the engine thread's alone. */
#pragma once

#include "base/log.h"
#include "engine/journal/counter_file.h"
#include "schema/decode/id_source.h"

/* Set the first two, and zero the rest. */
struct device_notes {
    const struct folder *folder;
    const struct log *log;

    struct counter_file file;
    bool has_failed;
};

/* A message that `was_read` before teaches it nothing. */
int64_t device_notes_find_offset(struct device_notes *notes, const char *device, int64_t local_ms,
                                 int64_t arrival_ms, bool was_read);

void device_notes_put_source(struct device_notes *notes, const char *device, source_hash source);
source_hash device_notes_find_source(struct device_notes *notes, const char *device);

void device_notes_close(struct device_notes *notes);
