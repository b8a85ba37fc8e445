#include "bridge/journal/deaths.h"

#include "bridge/journal/record.h"

#include <assert.h>
#include <stdatomic.h>

static size_t word_of(size_t suspect) {
    return DEATH_SLOTS + 2 * suspect;
}

static void add_suspect(struct deaths *deaths, uint64_t note, uint64_t count) {
    size_t at = 0;
    while (at < deaths->suspect_count && deaths->suspects[at].note != note)
        at++;
    /* The one nearest to being set aside must keep its place, so the last one gives way. */
    at = MIN_OF(at, DEATH_SUSPECTS - 1);
    deaths->suspect_count = MAX_OF(deaths->suspect_count, at + 1);
    if (deaths->suspects[at].note != note)
        deaths->suspects[at].count = 0;
    deaths->suspects[at].note = note;
    deaths->suspects[at].count += count;
}

bool deaths_open(struct deaths *deaths, const struct folder *folder, struct error *error) {
    struct words *words = &deaths->words;
    if (!words_open(words, folder, "deaths", word_of(DEATH_SUSPECTS), error))
        return false;
    for (size_t i = 0; i < DEATH_SUSPECTS; i++) {
        uint64_t note = words_get(words, word_of(i));
        uint64_t count = words_get(words, word_of(i) + 1);
        if (count > 0 && note >= folder->checkpoint.released)
            add_suspect(deaths, note, count);
    }
    for (size_t slot = 0; slot < DEATH_SLOTS; slot++) {
        uint64_t note = words_get(words, slot);
        /* Several writers may have had the same record in hand, but it was one death. */
        bool is_counted = false;
        for (size_t later = slot + 1; later < DEATH_SLOTS; later++)
            is_counted = is_counted || words_get(words, later) == note;
        if (note != 0 && !is_counted)
            add_suspect(deaths, note, 1);
        words_put(words, slot, 0);
    }
    for (size_t i = 0; i < DEATH_SUSPECTS; i++) {
        words_put(words, word_of(i), deaths->suspects[i].note);
        words_put(words, word_of(i) + 1, deaths->suspects[i].count);
    }
    return true;
}

bool deaths_blame(const struct deaths *deaths, uint64_t position) {
    for (size_t i = 0; i < deaths->suspect_count; i++)
        if (deaths->suspects[i].note - position < RECORD_ALIGNMENT &&
            deaths->suspects[i].count >= DEATHS_MAX)
            return true;
    return false;
}

struct death_watch death_watch_open(struct deaths *deaths) {
    size_t slot = atomic_fetch_add(&deaths->slots_taken, 1);
    assert(slot < DEATH_SLOTS);
    return (struct death_watch){deaths, slot};
}

void death_watch_begin(struct death_watch *watch, uint64_t position, enum work_step step) {
    words_put(&watch->deaths->words, watch->slot, watch->note = position + step);
}

void death_watch_end(struct death_watch *watch) {
    struct deaths *deaths = watch->deaths;
    words_put(&deaths->words, watch->slot, 0);
    for (size_t i = 0; i < deaths->suspect_count; i++)
        if (deaths->suspects[i].note == watch->note)
            words_put(&deaths->words, word_of(i) + 1, 0);
}
