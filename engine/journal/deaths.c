#include "engine/journal/deaths.h"

#include <assert.h>
#include <stdatomic.h>

static size_t word_of(size_t suspect) {
    return DEATH_SLOTS + 2 * suspect;
}

static void add_suspect(struct deaths *deaths, uint64_t position, uint64_t count) {
    size_t at = 0;
    /* In a full list, the last one gives way. */
    while (at < MIN_OF(deaths->suspect_count, DEATH_SUSPECTS - 1) &&
           deaths->suspects[at].position != position)
        at++;
    deaths->suspect_count = MAX_OF(deaths->suspect_count, at + 1);
    if (deaths->suspects[at].position != position)
        deaths->suspects[at].count = 0;
    deaths->suspects[at].position = position;
    deaths->suspects[at].count += count;
}

/* Several writers may have had the same record in hand, but it was one death. */
static size_t take_notes(struct words *words, uint64_t notes[DEATH_SLOTS]) {
    size_t count = 0;
    for (size_t slot = 0; slot < DEATH_SLOTS; slot++) {
        notes[count] = words_get(words, slot);
        words_put(words, slot, 0);
        size_t same = 0;
        while (notes[same] != notes[count])
            same++;
        count += same == count && notes[count] != 0;
    }
    return count;
}

bool deaths_open(struct deaths *deaths, const struct folder *folder, struct error *error) {
    struct words *words = &deaths->words;
    if (!words_open(words, folder, "deaths", word_of(DEATH_SUSPECTS), error))
        return false;
    uint64_t notes[DEATH_SLOTS];
    size_t note_count = take_notes(words, notes);
    for (size_t i = 0; i < DEATH_SUSPECTS; i++) {
        uint64_t position = words_get(words, word_of(i));
        uint64_t count = words_get(words, word_of(i) + 1);
        if (count >= (note_count > 0 ? 1 : DEATHS_MAX) && position >= folder->checkpoint.released)
            add_suspect(deaths, position, count);
    }
    for (size_t i = 0; i < note_count; i++)
        add_suspect(deaths, notes[i], 1);
    for (size_t i = 0; i < DEATH_SUSPECTS; i++) {
        words_put(words, word_of(i), deaths->suspects[i].position);
        words_put(words, word_of(i) + 1, deaths->suspects[i].count);
    }
    return true;
}

uint64_t deaths_count(const struct deaths *deaths, uint64_t position) {
    for (size_t i = 0; i < deaths->suspect_count; i++)
        if (deaths->suspects[i].position == position)
            return deaths->suspects[i].count;
    return 0;
}

struct death_watch death_watch_open(struct deaths *deaths) {
    size_t slot = atomic_fetch_add(&deaths->slots_taken, 1);
    assert(slot < DEATH_SLOTS);
    return (struct death_watch){&deaths->words, slot};
}

void death_watch_begin(struct death_watch *watch, uint64_t position) {
    words_put(watch->words, watch->slot, position);
}

void death_watch_end(struct death_watch *watch) {
    words_put(watch->words, watch->slot, 0);
}
