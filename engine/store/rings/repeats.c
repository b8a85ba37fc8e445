#include "engine/store/rings/repeats.h"

#include "base/hash.h"
#include "schema/media/file_row.h"
#include "schema/rollups/sample.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

static bool is_at_present(const struct repeats *repeats, const uint8_t *row) {
    return row_time(row) == repeats->latest_ms || row_time(row) == repeats->newest_ms;
}

/* The same file gets another id each time, so those are left out, also within an array. */
static int64_t hash_of(const bson_iter_t *value, const uint8_t *row) {
    struct sample sample = sample_of(value);
    if (BSON_ITER_HOLDS_ARRAY(value) && row_has_files(row))
        return (int64_t)row_hash(row);
    if (sample.kind != SAMPLE_TEXT)
        return (int64_t)XXH3_64bits_withSeed(&sample.integer, sizeof sample.integer, sample.kind);

    return file_id_parse(sample.text, &(struct file_id){0})
               ? 0
               : (int64_t)XXH3_64bits(sample.text, strlen(sample.text));
}

struct noting {
    struct repeats *repeats;
    int64_t seq;
    const uint8_t *row;
};

static bool note_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    const struct noting *noting = context;
    uint64_t key = XXH3_64bits_withSeed(name, length, (uint64_t)row_time(noting->row));
    int64_t *seq = int_map_at(&noting->repeats->last_seqs, key);
    int64_t *last = int_map_at(&noting->repeats->last_values, key);
    if (seq && last && noting->seq >= *seq) {
        *seq = noting->seq;
        *last = hash_of(value, noting->row);
    }
    return seq && last;
}

static void note_ends(struct noting *noting) {
    bson_iter_t name;
    for (bool more = marker_open_names(noting->row, &name); more && bson_iter_next(&name);) {
        uint32_t length;
        const char *text = bson_iter_utf8(&name, &length);
        /* Its name stands in for the value that it no longer has. */
        more = text && note_value(noting, text, length, &name);
    }
}

/* A row that cannot be read counts as one that changes nothing. */
static void note_values(struct repeats *repeats, int64_t seq, const uint8_t *row) {
    struct noting noting = {.repeats = repeats, .seq = seq, .row = row};
    if (is_at_present(repeats, row) && row_is_marker(row))
        note_ends(&noting);
    else if (is_at_present(repeats, row))
        (void)!row_visit(row, note_value, &noting);
}

bool repeats_add(struct repeats *repeats, int64_t seq, const uint8_t *row) {
    int64_t *count = int_map_at(&repeats->counts, row_hash(row));
    if (!count)
        return false;
    ++*count;
    note_values(repeats, seq, row);
    return true;
}

bool repeats_add_again(struct repeats *repeats, int64_t seq, const uint8_t *row,
                       unsigned occurrence) {
    if (!repeats_have(repeats, row, MAX_OF(occurrence, 1)))
        return repeats_add(repeats, seq, row);
    note_values(repeats, seq, row);
    return true;
}

static void forget_values(struct repeats *repeats) {
    int_map_free(&repeats->last_seqs);
    int_map_free(&repeats->last_values);
}

bool repeats_add_newest(struct repeats *repeats, int64_t seq, const uint8_t *row) {
    enum { VALUES_MAX = 8192 };
    if (row_time(row) != repeats->newest_ms && repeats->last_seqs.count > VALUES_MAX)
        forget_values(repeats);
    repeats->newest_ms = row_time(row);
    return repeats_add(repeats, seq, row);
}

struct comparing {
    const struct repeats *repeats;
    const uint8_t *row;
    bool has_changed;
};

static bool compare_value(void *context, const char *name, size_t length,
                          const bson_iter_t *value) {
    struct comparing *comparing = context;
    int64_t last =
        int_map_get(&comparing->repeats->last_values,
                    XXH3_64bits_withSeed(name, length, (uint64_t)row_time(comparing->row)));
    comparing->has_changed =
        comparing->has_changed || (last != 0 && last != hash_of(value, comparing->row));
    return true;
}

static bool is_return(const struct repeats *repeats, const uint8_t *row) {
    struct comparing comparing = {.repeats = repeats, .row = row};
    return is_at_present(repeats, row) && row_visit(row, compare_value, &comparing) &&
           comparing.has_changed;
}

bool repeats_have(const struct repeats *repeats, const uint8_t *row, unsigned occurrence) {
    int64_t count = int_map_get(&repeats->counts, row_hash(row));
    return occurrence > 0 ? count >= occurrence : count > 0 && !is_return(repeats, row);
}

void repeats_free(struct repeats *repeats) {
    int_map_free(&repeats->counts);
    forget_values(repeats);
}
