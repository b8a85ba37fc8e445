#include "engine/journal/receipts.h"

#include "base/file.h"
#include "base/hash.h"
#include "engine/journal/counter_file.h"

enum { NEW_IN_A_ROW = 2000, BOOT_WORD = 1 + RECEIPTS_KEPT, ID_BITS = 16, ID_COUNT = 1 << ID_BITS };
/* More than we let a broker have in flight, and far fewer than one round of its ids. */
enum { IDS_TRUSTED = 1 << 14 };
/* For an id that came twice: a broker that uses its ids again at once gives them no meaning. */
#define AMBIGUOUS UINT64_MAX

struct receipts {
    struct counter_file counter_file;
    uint64_t seed;
    uint64_t count;
    uint64_t *expected; /* sorted, or NULL */
    uint64_t *by_id;    /* the same allocation; 0 for none */
    size_t expected_count;
    size_t looks_left;
    size_t misses;
};

/* 0 if it cannot be told. */
static uint64_t hash_boot_id(void) {
    struct buffer id = {0};
    uint64_t hash = file_read("/proc/sys/kernel/random/boot_id", KIB, &id, &(struct error){""})
                        ? XXH3_64bits(id.data, id.size)
                        : 0;
    buffer_free(&id);
    return hash;
}

struct receipts *receipts_open(const struct folder *folder, const char *database,
                               struct error *error) {
    struct receipts *receipts = calloc(1, sizeof *receipts);
    if (!(receipts
              ? counter_file_open(&receipts->counter_file, folder, "receipts", BOOT_WORD + 1, error)
              : FAIL_MEMORY(error))) {
        receipts_close(receipts);
        return NULL;
    }
    receipts->count = counter_file_get(&receipts->counter_file, 0);
    uint64_t boot = hash_boot_id();
    if (boot == 0 || boot != counter_file_get(&receipts->counter_file, BOOT_WORD))
        receipts_clear(receipts);
    counter_file_put(&receipts->counter_file, BOOT_WORD, boot);
    receipts->seed = XXH3_64bits(database, strlen(database));
    return receipts;
}

void receipts_close(struct receipts *receipts) {
    if (!receipts)
        return;
    counter_file_close(&receipts->counter_file);
    free(receipts->expected);
    free(receipts);
}

uint64_t receipts_make(const struct receipts *receipts, const struct message *message) {
    uint64_t of_topic =
        XXH3_64bits_withSeed(message->topic, strlen(message->topic), receipts->seed);
    return XXH3_64bits_withSeed(message->payload, message->payload_size, of_topic) << ID_BITS |
           message->packet_id;
}

void receipts_add(struct receipts *receipts, uint64_t receipt) {
    counter_file_put(&receipts->counter_file, 1 + receipts->count % RECEIPTS_KEPT, receipt);
    counter_file_put(&receipts->counter_file, 0, ++receipts->count);
}

static void stop_expecting(struct receipts *receipts) {
    free(receipts->expected);
    receipts->expected = NULL;
}

static int by_content(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left >> ID_BITS;
    uint64_t b = *(const uint64_t *)right >> ID_BITS;
    return (a > b) - (a < b);
}

void receipts_expect_again(struct receipts *receipts) {
    size_t count = (size_t)MIN_OF(receipts->count, RECEIPTS_KEPT);
    stop_expecting(receipts);
    if (count == 0 || !(receipts->expected = calloc(count + ID_COUNT, sizeof(uint64_t))))
        return;
    for (size_t i = 0; i < count; i++)
        receipts->expected[i] = counter_file_get(&receipts->counter_file, 1 + i);
    receipts->by_id = receipts->expected + count;
    for (size_t age = 1; age <= MIN_OF(count, IDS_TRUSTED); age++) {
        uint64_t receipt = receipts->expected[(receipts->count - age) % RECEIPTS_KEPT];
        uint64_t *slot = &receipts->by_id[receipt % ID_COUNT];
        *slot = *slot == 0 ? receipt : AMBIGUOUS;
    }
    qsort(receipts->expected, count, sizeof(uint64_t), by_content);
    receipts->expected_count = count;
    receipts->looks_left = RECEIPTS_KEPT;
    receipts->misses = 0;
}

bool receipts_are_expected(const struct receipts *receipts) {
    return receipts->expected != NULL;
}

enum receipt_match receipts_find(struct receipts *receipts, uint64_t receipt) {
    if (!receipts->expected)
        return RECEIPT_NONE;
    enum receipt_match match = RECEIPT_NONE;
    if (receipts->by_id[receipt % ID_COUNT] == receipt)
        match = RECEIPT_OF_PACKET;
    else if (bsearch(&receipt, receipts->expected, receipts->expected_count, sizeof receipt,
                     by_content))
        match = RECEIPT_OF_CONTENT;
    receipts->misses = match == RECEIPT_NONE ? receipts->misses + 1 : 0;
    if (--receipts->looks_left == 0 || receipts->misses == NEW_IN_A_ROW)
        stop_expecting(receipts);
    return match;
}

void receipts_clear(struct receipts *receipts) {
    stop_expecting(receipts);
    receipts->count = 0;
    counter_file_put(&receipts->counter_file, 0, 0);
}
