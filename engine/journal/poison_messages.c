#include "engine/journal/poison_messages.h"

#include <assert.h>
#include <stdatomic.h>

static size_t word_of(size_t suspect) {
    return CRASH_SLOTS + 2 * suspect;
}

static void add_suspect(struct poison_messages *poison, uint64_t position, uint64_t count) {
    size_t at = 0;
    /* In a full list, the last one gives way. */
    while (at < MIN_OF(poison->suspect_count, CRASH_SUSPECTS - 1) &&
           poison->suspects[at].position != position)
        at++;
    poison->suspect_count = MAX_OF(poison->suspect_count, at + 1);
    if (poison->suspects[at].position != position)
        poison->suspects[at].count = 0;
    poison->suspects[at].position = position;
    poison->suspects[at].count += count;
}

/* Several writers may have had the same record in hand, but it was one crash. */
static size_t take_notes(struct counter_file *counter_file, uint64_t notes[CRASH_SLOTS]) {
    size_t count = 0;
    for (size_t slot = 0; slot < CRASH_SLOTS; slot++) {
        notes[count] = counter_file_get(counter_file, slot);
        counter_file_put(counter_file, slot, 0);
        size_t same = 0;
        while (notes[same] != notes[count])
            same++;
        count += same == count && notes[count] != 0;
    }
    return count;
}

bool poison_messages_open(struct poison_messages *poison, const struct folder *folder,
                          struct error *error) {
    struct counter_file *counter_file = &poison->counter_file;
    if (!counter_file_open(counter_file, folder, "deaths", word_of(CRASH_SUSPECTS), error))
        return false;
    uint64_t notes[CRASH_SLOTS];
    size_t note_count = take_notes(counter_file, notes);
    for (size_t i = 0; i < CRASH_SUSPECTS; i++) {
        uint64_t position = counter_file_get(counter_file, word_of(i));
        uint64_t count = counter_file_get(counter_file, word_of(i) + 1);
        if (count >= (note_count > 0 ? 1 : CRASHES_MAX) && position >= folder->checkpoint.released)
            add_suspect(poison, position, count);
    }
    for (size_t i = 0; i < note_count; i++)
        add_suspect(poison, notes[i], 1);
    for (size_t i = 0; i < CRASH_SUSPECTS; i++) {
        counter_file_put(counter_file, word_of(i), poison->suspects[i].position);
        counter_file_put(counter_file, word_of(i) + 1, poison->suspects[i].count);
    }
    return true;
}

uint64_t poison_messages_count(const struct poison_messages *poison, uint64_t position) {
    for (size_t i = 0; i < poison->suspect_count; i++)
        if (poison->suspects[i].position == position)
            return poison->suspects[i].count;
    return 0;
}

struct crash_watch crash_watch_open(struct poison_messages *poison) {
    size_t slot = atomic_fetch_add(&poison->slots_taken, 1);
    assert(slot < CRASH_SLOTS);
    return (struct crash_watch){&poison->counter_file, slot};
}

void crash_watch_begin(struct crash_watch *watch, uint64_t position) {
    if (watch->counter_file)
        counter_file_put(watch->counter_file, watch->slot, position);
}

void crash_watch_end(struct crash_watch *watch) {
    crash_watch_begin(watch, 0);
}
