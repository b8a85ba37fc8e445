#include "engine/ingest/device_notes.h"

#include "base/hash.h"
#include "schema/decode/local_time.h"

#include <string.h>

enum { DEVICES_MAX = 1 << 15, PROBES = 8 };
enum {
    WORD_DEVICE,
    WORD_SOURCE,
    WORD_OFFSET,
    WORD_LAST_LOCAL,
    WORD_STEADY_SINCE,
    WORD_LEAD,
    WORD_ARRIVAL,
    WORD_COUNT
};

struct note {
    size_t place; /* of its first word */
    int64_t words[WORD_COUNT];
};

static bool open_file(struct device_notes *notes) {
    struct error error;
    if (notes->file.count > 0 || notes->has_failed)
        return !notes->has_failed;
    notes->has_failed = !counter_file_open(&notes->file, notes->folder, "devices",
                                           (size_t)DEVICES_MAX * WORD_COUNT, &error);
    if (notes->has_failed)
        log_write(notes->log, LOG_LEVEL_WARNING,
                  "local times are judged by each message's arrival alone: %s", error.message);
    return !notes->has_failed;
}

/* A device that has none gets an empty one. */
static struct note read_note(struct device_notes *notes, const char *device) {
    uint64_t hash = XXH3_64bits(device, strlen(device)) | UINT64_C(1) << 63;
    struct note note = {.words[WORD_DEVICE] = (int64_t)hash};
    uint64_t held = 0;
    for (size_t i = 0; open_file(notes) && i < PROBES && (i == 0 || (held != hash && held != 0));
         i++) {
        note.place = (hash + i) % DEVICES_MAX * WORD_COUNT;
        held = counter_file_get(&notes->file, note.place + WORD_DEVICE);
    }
    for (size_t i = 0; held == hash && i < WORD_COUNT; i++)
        note.words[i] = (int64_t)counter_file_get(&notes->file, note.place + i);
    return note;
}

static void write_note(struct device_notes *notes, const struct note *note) {
    for (size_t i = WORD_COUNT; !notes->has_failed && i-- > 0;)
        counter_file_put(&notes->file, note->place + i, (uint64_t)note->words[i]);
}

int64_t device_notes_find_offset(struct device_notes *notes, const char *device, int64_t local_ms,
                                 int64_t arrival_ms, bool was_read) {
    struct note note = read_note(notes, device);
    int64_t *words = note.words;
    if (words[WORD_ARRIVAL] != 0 && was_read && arrival_ms <= words[WORD_ARRIVAL])
        return words[WORD_OFFSET];
    struct local_clock clock = {.is_known = words[WORD_ARRIVAL] != 0,
                                .offset_ms = words[WORD_OFFSET],
                                .last_local_ms = words[WORD_LAST_LOCAL],
                                .steady_since_ms = words[WORD_STEADY_SINCE],
                                .lead_ms = words[WORD_LEAD]};
    words[WORD_OFFSET] = local_clock_follow(&clock, local_ms, arrival_ms);
    words[WORD_LAST_LOCAL] = clock.last_local_ms;
    words[WORD_STEADY_SINCE] = clock.steady_since_ms;
    words[WORD_LEAD] = clock.lead_ms;
    words[WORD_ARRIVAL] = arrival_ms;
    if (clock.is_known)
        write_note(notes, &note);
    return words[WORD_OFFSET];
}

void device_notes_put_source(struct device_notes *notes, const char *device, source_hash source) {
    struct note note = read_note(notes, device);
    if (note.words[WORD_SOURCE] == source)
        return;
    note.words[WORD_SOURCE] = source;
    write_note(notes, &note);
}

source_hash device_notes_find_source(struct device_notes *notes, const char *device) {
    return (source_hash)read_note(notes, device).words[WORD_SOURCE];
}

void device_notes_close(struct device_notes *notes) {
    counter_file_close(&notes->file);
}
