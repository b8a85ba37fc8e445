#include "engine/journal/receipts.h"

#include "base/hash.h"
#include "engine/journal/words.h"

enum { NEW_IN_A_ROW = 2000 };

struct receipts {
    struct words words;
    uint64_t seed;
    uint64_t count;
    uint64_t *expected; /* sorted, or NULL */
    size_t expected_count;
    size_t looks_left;
    size_t misses;
};

struct receipts *receipts_open(const struct folder *folder, const char *database,
                               struct error *error) {
    struct receipts *receipts = calloc(1, sizeof *receipts);
    if (!(receipts ? words_open(&receipts->words, folder, "receipts", 1 + RECEIPTS_KEPT, error)
                   : FAIL_MEMORY(error))) {
        receipts_close(receipts);
        return NULL;
    }
    receipts->count = words_get(&receipts->words, 0);
    receipts->seed = XXH3_64bits(database, strlen(database));
    return receipts;
}

void receipts_close(struct receipts *receipts) {
    if (!receipts)
        return;
    words_close(&receipts->words);
    free(receipts->expected);
    free(receipts);
}

uint64_t receipts_hash(const struct receipts *receipts, const struct message *message) {
    uint64_t of_topic =
        XXH3_64bits_withSeed(message->topic, strlen(message->topic), receipts->seed);
    return XXH3_64bits_withSeed(message->payload, message->payload_size, of_topic);
}

void receipts_add(struct receipts *receipts, uint64_t hash) {
    words_put(&receipts->words, 1 + receipts->count % RECEIPTS_KEPT, hash);
    words_put(&receipts->words, 0, ++receipts->count);
}

static void stop_expecting(struct receipts *receipts) {
    free(receipts->expected);
    receipts->expected = NULL;
}

static int by_bytes(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

void receipts_expect_again(struct receipts *receipts) {
    size_t count = (size_t)MIN_OF(receipts->count, RECEIPTS_KEPT);
    stop_expecting(receipts);
    if (count == 0 || !(receipts->expected = malloc(count * sizeof(uint64_t))))
        return;
    for (size_t i = 0; i < count; i++)
        receipts->expected[i] = words_get(&receipts->words, 1 + i);
    qsort(receipts->expected, count, sizeof(uint64_t), by_bytes);
    receipts->expected_count = count;
    receipts->looks_left = RECEIPTS_KEPT;
    receipts->misses = 0;
}

bool receipts_are_expected(const struct receipts *receipts) {
    return receipts->expected != NULL;
}

bool receipts_have(struct receipts *receipts, uint64_t hash) {
    if (!receipts->expected)
        return false;
    bool found =
        bsearch(&hash, receipts->expected, receipts->expected_count, sizeof hash, by_bytes);
    receipts->misses = found ? 0 : receipts->misses + 1;
    if (--receipts->looks_left == 0 || receipts->misses == NEW_IN_A_ROW)
        stop_expecting(receipts);
    return found;
}

void receipts_clear(struct receipts *receipts) {
    stop_expecting(receipts);
    receipts->count = 0;
    words_put(&receipts->words, 0, 0);
}
