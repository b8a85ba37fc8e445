/* A request, answered from a block of points with no database behind it. */
#include "engine/serve/json/wire.h"
#include "tests/fuzz/fuzz.h"

static void add_point(struct block_snapshot *block, int64_t time_ms, double lat) {
    bson_t *row = BCON_NEW("time", BCON_DATE_TIME(time_ms), "lat", BCON_DOUBLE(lat), "lon",
                           BCON_DOUBLE(8), "a", "{", "b", "text", "}");
    struct pending header = {.position = (uint64_t)++block->count};
    INVARIANT(buffer_append(&block->points, &header, sizeof header) &&
              buffer_append(&block->points, bson_get_data(row), row->len));
    bson_destroy(row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct query_sources sources = {
        .block = {.found = true, .ring.location.shape = {2, (int64_t)size % 3}},
        .memory = MIB,
        .deadline = NO_DEADLINE};
    for (int i = 0; i < 5; i++)
        add_point(&sources.block, 1700000000000 + i * 5000000, 50 + i);
    struct buffer reply = {0};
    for (int is_for_many = 0; is_for_many < 2; is_for_many++) {
        INVARIANT(
            wire_answer_text(&sources, is_for_many ? NULL : "d", (const char *)data, size, &reply));
        json_t *json = json_loadb((const char *)reply.data, reply.size, 0, NULL);
        INVARIANT(json_is_object(json));
        json_decref(json);
    }
    buffer_free(&reply);
    block_snapshot_free(&sources.block);
    return 0;
}
