#include "engine/query/fleet/prefetch.h"
#include "engine/query/reading/sources.h"

/* A round for each of: the tail, the rollups' head, the oldest page, rollup pages, page headers,
 * pages.
 */
enum { ROUNDS_MAX = 10, CACHE_PARTS = 3 };

struct probe_sink {
    int64_t points_left;
    int64_t limit;
};

static bool begin(void *context, const struct answer *answer) {
    (void)answer;
    struct probe_sink *sink = context;
    sink->points_left = sink->limit < LIMIT_MAX ? sink->limit : INT64_MAX;
    return true;
}

static bool take_point(void *sink, int64_t seq, const uint8_t *row, json_t *fields) {
    (void)seq, (void)row, (void)fields;
    ((struct probe_sink *)sink)->points_left--;
    return true;
}

static enum slice_outcome take_slice(void *sink, const struct slice *slice) {
    ((struct probe_sink *)sink)->points_left -= (int64_t)(slice->past - slice->first);
    return SLICE_TAKEN;
}

static bool has_enough(void *sink) {
    return ((const struct probe_sink *)sink)->points_left <= 0;
}

void prefetch_probe_request(const void *context, const struct query_sources *sources,
                            const char *device) {
    const struct request *request = context;
    struct probe_sink sink = {.limit = request->limit};
    struct answer answer;
    struct error error;
    /* Whatever goes wrong here goes wrong again at the device's turn, and is reported then. */
    (void)!query_member(sources, device, request,
                        &(struct answer_sink){.context = &sink,
                                              .begin = begin,
                                              .point = take_point,
                                              .has_enough = has_enough,
                                              .slice = take_slice},
                        &answer, &error);
}

static size_t transient_room(struct cache *cache) {
    return cache_measure(cache).memory_limit / CACHE_TRANSIENT_PARTS;
}

size_t prefetch_room(struct cache *cache, size_t read_size) {
    size_t limit = cache_measure(cache).memory_limit;
    size_t least = transient_room(cache);
    return MAX_OF(least, MIN_OF(limit - MIN_OF(read_size + least, limit), limit / CACHE_PARTS));
}

enum prefetch_outcome prefetch_run(const struct query_sources *sources, size_t read_size,
                                   const struct device_record *records, size_t count,
                                   prefetch_probe *probe, const void *context,
                                   struct error *error) {
    bool is_done[PREFETCH_DEVICES_MAX] = {false};
    struct buffer misses = {0};
    struct query_sources probing = *sources;
    size_t room = prefetch_room(sources->cache, read_size);
    struct page_source source = {.link = sources->link,
                                 .cache = sources->cache,
                                 .reply_max = sources->reply_max,
                                 .size_max = room,
                                 .is_transient = room <= transient_room(sources->cache)};
    bool ok = true;
    probing.misses = &misses;
    for (int round = 0; ok && !source.is_cut && round < ROUNDS_MAX &&
                        (round == 0 || misses.size > 0) && !deadline_has_passed(sources->deadline);
         round++) {
        misses.size = 0;
        for (size_t i = 0; i < count; i++) {
            size_t before = misses.size;
            if (is_done[i] || records[i].is_frozen)
                continue;
            probing.record = &records[i];
            sources_copy_block(&probing, records[i].id);
            probe(context, &probing, records[i].id);
            block_snapshot_free(&probing.block);
            is_done[i] = misses.size == before;
        }
        struct page_request *requests = (struct page_request *)(void *)misses.data;
        size_t missed = misses.size / sizeof *requests;
        ok = missed == 0 || page_source_fetch(&source, requests, missed, error);
        size_t found = 0;
        for (size_t i = 0; i < missed; i++) {
            found += requests[i].result != NULL;
            page_request_clear(&requests[i]);
        }
        misses.size = found > 0 ? misses.size : 0;
    }
    buffer_free(&misses);
    if (!ok)
        return PREFETCH_FAILED;
    return source.is_cut ? PREFETCH_TOO_LARGE : PREFETCH_DONE;
}
