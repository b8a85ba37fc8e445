#include "engine/admin/staging/stored.h"

#include "engine/query/reading/in_order.h"
#include "engine/query/reading/scan.h"
#include "engine/query/tiers/rollup_reader.h"
#include "schema/values/row.h"

#include <math.h>

static struct query_sources sources_on(struct mongo_link *link) {
    return (struct query_sources){.link = link, .memory = 4 * MIB, .deadline = NO_DEADLINE};
}

static bool finish(struct view *view, struct error *error) {
    bool ok = true;
    if (view->partial)
        ok = FAIL_AS(error, ERROR_UNAVAILABLE, "%s", view->cause.message);
    else if (view->state == VIEW_FROZEN)
        ok = FAIL_AS(error, ERROR_BUSY, "device %s is being resized; try again afterwards",
                     view->device);
    else if (view->state != VIEW_OPEN && view->state != VIEW_UNKNOWN_DEVICE)
        ok = FAIL_MEMORY(error);
    view_close(view);
    return ok;
}

static bool note_latest(void *device, int64_t seq, const uint8_t *row) {
    (void)seq;
    ((struct staged_device *)device)->latest_stored_ms = row_time(row);
    return true;
}

static bool has_latest(void *device) {
    return ((const struct staged_device *)device)->latest_stored_ms > -UNBOUNDED;
}

static void look_back(struct view *view, struct staged_device *device) {
    struct rollup_reader rollup_reader;
    scan_in_order(
        view, &(struct time_scan){{note_latest, has_latest, device}, -UNBOUNDED, UNBOUNDED, true});
    rollup_reader_open(&rollup_reader, view, false);
    device->latest_stored_ms = MAX_OF(device->latest_stored_ms, rollup_reader.head.latest_ms);
    for (size_t i = 0; i < rollup_reader.head.tier_count; i++)
        device->rolled_ms = MAX_OF(device->rolled_ms, rollup_reader.head.tiers[i].keep);
    for (size_t i = 0; i < rollup_reader.head.import_count; i++)
        if (!buffer_append(&device->imports, &(struct import_match){rollup_reader.head.imports[i]},
                           sizeof(struct import_match)))
            view->state = VIEW_OUT_OF_MEMORY;
    rollup_reader_close(&rollup_reader);
}

bool stored_measure(struct mongo_link *link, struct staged_device *device,
                    const struct staging *staging, struct error *error) {
    struct query_sources sources = sources_on(link);
    struct view view;
    view_open(&view, &sources, device->id);
    struct ring_shape *own = device->own_type ? &device->own_type->shape : NULL;
    if (staging->sizes_rings && own && own->n > 0)
        own->n = MIN_OF(own->n + device->count / own->m, RING_PAGES_MAX);
    struct ring_shape shape = view.state == VIEW_OPEN ? view.location.shape : device->type->shape;
    device->shape = shape;
    device->capacity = shape.n > 0 ? shape.m * shape.n : INT64_MAX;
    device->held = view.state == VIEW_OPEN ? view.end - view.oldest : 0;
    device->has_rollups = view.location.has_rollups || tiers_count(&device->type->rollups) > 0;
    device->gains_rollups = device->has_rollups && device->held > 0 && !view.location.has_rollups;
    device->version = view.location.version;
    device->rolled_ms = tiers_longest_keep(&device->type->rollups);
    device->latest_stored_ms = device->repeated_until = -UNBOUNDED;
    if (staging->merges && view.state == VIEW_OPEN)
        look_back(&view, device);
    return finish(&view, error);
}

static enum page_choice read_all(void *context, const struct page_header *header) {
    (void)context, (void)header;
    return PAGE_READ;
}

bool stored_scan(struct mongo_link *link, const char *device, struct time_bounds range,
                 stored_visitor *visit, void *context, struct error *error) {
    struct query_sources sources = sources_on(link);
    struct view view;
    view_open(&view, &sources, device);
    if (view.state == VIEW_OPEN)
        scan_times(&view, &(struct time_scan){
                              .rows = {.visit = visit, .context = context, .takes_markers = true},
                              .from = range.min,
                              .to = range.max + 1,
                              .points_wanted = 10000,
                              .choose = read_all});
    return finish(&view, error);
}

static uint64_t hash_integer(int64_t value, uint64_t seed) {
    return XXH3_64bits_withSeed(&value, sizeof value, seed);
}

static uint64_t hash_value(const bson_iter_t *value, uint64_t seed) {
    bson_iter_t child;
    uint32_t length;
    if (BSON_ITER_HOLDS_UTF8(value)) {
        const char *text = bson_iter_utf8(value, &length);
        /* The same file gets another id each time. */
        if (file_id_parse(text, &(struct file_id){0}))
            length = 0;
        return XXH3_64bits_withSeed(text, length, seed + BSON_TYPE_UTF8);
    }
    if (BSON_ITER_HOLDS_NUMBER(value)) {
        double real = bson_iter_as_double(value);
        bool is_whole = BSON_ITER_HOLDS_INT(value) || (real == floor(real) && fabs(real) < 0x1p63);
        return is_whole ? hash_integer(bson_iter_as_int64(value), seed)
                        : XXH3_64bits_withSeed(&real, sizeof real, seed + BSON_TYPE_DOUBLE);
    }
    uint64_t sum = hash_integer(bson_iter_as_bool(value), seed + bson_iter_type(value));
    if ((BSON_ITER_HOLDS_ARRAY(value) || BSON_ITER_HOLDS_DOCUMENT(value)) &&
        bson_iter_recurse(value, &child))
        while (bson_iter_next(&child))
            sum += hash_value(&child, XXH3_64bits_withSeed(bson_iter_key(&child),
                                                           bson_iter_key_len(&child), seed));
    return sum;
}

uint64_t field_fingerprint(const char *name, size_t length, const bson_iter_t *value) {
    return hash_value(value, XXH3_64bits(name, length));
}

static bool add_field(void *sum, const char *name, size_t length, const bson_iter_t *value) {
    *(uint64_t *)sum += field_fingerprint(name, length, value);
    return true;
}

uint64_t fields_fingerprint(const uint8_t *row) {
    uint64_t sum = 0;
    return row_visit(row, add_field, &sum) ? sum : XXH3_64bits(row, row_size(row));
}
