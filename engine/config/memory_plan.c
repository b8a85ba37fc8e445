#include "engine/config/memory_plan.h"

#include "schema/media/file_id.h"

#include <assert.h>
#include <malloc.h>

/* Half of the largest reply; above it, slices would only cost time. */
enum { WHOLE_REPLIES_FROM = 8 * 1024 * 1024 };

/* Shares of memory_max. */
enum {
    WHOLE = 256,
    BLOCKS = 88,
    PARSER = 32,
    MIRROR = 11,
    PAGE_CACHE = 1,
    FILE_CACHE = 4,
    UPLOADS = 4,
    PRESENCE = 12,
    BIRTHS = 8,
    ALERTS = 24,
    OUTBOX = 2,
    REJECTS = 2,
    STATEMENT = 16,
    SEGMENT = 4,
    ANSWER = 1,
    BATCH = 1,
    BUNDLE = 2,
};
/* How many of the last five are held at once, with their copies. */
enum { STATEMENTS = 2, SEGMENTS = 3, ANSWERS = 10, BATCHES = 6, BUNDLES = 4 };

static_assert(BLOCKS + PARSER + MIRROR + PAGE_CACHE + FILE_CACHE + UPLOADS + PRESENCE + BIRTHS +
                      ALERTS + OUTBOX + REJECTS + STATEMENTS * STATEMENT + SEGMENTS * SEGMENT +
                      ANSWERS * ANSWER + BATCHES * BATCH + BUNDLES * BUNDLE <=
                  WHOLE,
              "the shares exceed memory_max");

static size_t share(const struct options *options, int64_t parts, int64_t most) {
    return (size_t)MIN_OF(options->memory_max / WHOLE * parts, most);
}

struct memory_plan memory_plan_for(const struct options *options, bool is_command) {
    size_t piece = (size_t)MAX_OF(options->memory_max / 64, MIB);
    size_t segment = share(options, SEGMENT, MIN_OF(options->journal_max / 8, 8 * MIB));
    return (struct memory_plan){
        /* A command serves no requests and decodes nothing. */
        .blocks = share(options, is_command ? WHOLE / 2 : BLOCKS, INT64_MAX),
        .parser = share(options, PARSER, INT64_MAX),
        .mirror = share(options, MIRROR, INT64_MAX),
        .mirror_max = share(options, MIRROR + BLOCKS / 4, INT64_MAX),
        .pool = share(options, BLOCKS + UPLOADS + BIRTHS + MIRROR + PAGE_CACHE, INT64_MAX),
        .file_cache = share(options, FILE_CACHE, INT64_MAX),
        .uploads = share(options, UPLOADS, INT64_MAX),
        .file_bundle = share(options, BUNDLE, FILE_BUNDLE_SIZE),
        .presence = share(options, PRESENCE, INT64_MAX),
        .births = share(options, BIRTHS, INT64_MAX),
        .alerts = share(options, ALERTS, INT64_MAX),
        .outbox = share(options, OUTBOX, 8 * MIB),
        .answer = share(options, ANSWER, 4 * MIB),
        .rejects = share(options, REJECTS, 8 * MIB),
        .batch = share(options, BATCH, 2 * MIB),
        .statements = MAX_OF(share(options, STATEMENT, 256 * MIB), (size_t)(2 * MIB)),
        .page = is_command ? 0 : piece,
        .reply = piece < WHOLE_REPLIES_FROM ? piece : 0,
        .segment = segment - segment % (size_t)(4 * KIB),
    };
}

/* Left alone, glibc's malloc adapts to the largest buffer that it has seen, and then keeps twice
 * that for each of our threads. If it refuses, only more memory stays resident. musl's gives memory
 * back by itself. */
void memory_plan_tune_malloc(__attribute__((unused)) const struct memory_plan *memory) {
#ifdef __GLIBC__
    int threshold = (int)MIN_OF(memory->page, 8 * MIB);
    (void)mallopt(M_MMAP_THRESHOLD, threshold);
    (void)mallopt(M_TRIM_THRESHOLD, threshold);
#endif
}

void memory_plan_give_back(void) {
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}
