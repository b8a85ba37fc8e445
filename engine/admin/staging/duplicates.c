#include "engine/admin/staging/duplicates.h"

#include "base/hash.h"
#include "base/int_map.h"
#include "engine/admin/staging/stored.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <inttypes.h>

/* Points are looked up a lot at a time. Unsorted points make each lot read whole rings, so the
 * number of lots is bounded. */
enum { LOT_SIZE_MIN = 65536, LOTS_MAX = 64 };

struct candidate {
    uint64_t fingerprint; /* of device and row */
    int64_t number;
    struct staged_device *device;
    bool may_recur; /* an equal point is another reading, not the same one again */
};

struct comparison {
    struct duplicates *duplicates;
    struct staging *staging;
    struct mongo_link *link;
    struct progress_sink progress;
    struct candidate *lot;
    size_t count;
    size_t capacity;
    const struct staged_device *scanned;
    struct int_map sums; /* of the fields' fingerprints, by time; for a series */
};

static void leave_out(struct duplicates *duplicates, struct staged_device *device, int64_t number) {
    duplicates->left_out[number / 8] |= (uint8_t)(1 << (number % 8));
    device->fresh--;
}

static uint64_t fingerprint_of(const struct staged_device *device, int64_t time, uint64_t fields) {
    return XXH3_64bits_withSeed(&time, sizeof time, fields) + (uintptr_t)device;
}

/* Equals are matched in order and then get the number -1, which keeps the lot sorted. */
static int compare(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void leave_out_equals(struct comparison *comparison, const uint8_t *row, uint64_t fields) {
    struct candidate wanted = {.fingerprint =
                                   fingerprint_of(comparison->scanned, row_time(row), fields)};
    size_t low = 0;
    for (size_t high = comparison->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare(&comparison->lot[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (struct candidate *found = comparison->lot + low;
         found < comparison->lot + comparison->count && found->fingerprint == wanted.fingerprint;
         found++) {
        leave_out(comparison->duplicates, found->device, found->number);
        comparison->duplicates->known += !row_is_marker(row);
        found->device->markers -= row_is_marker(row);
        found->number = -1;
        if (found->may_recur)
            break;
    }
}

/* A series' point may have come in several writes, of which its export makes one. */
static bool match(void *context, int64_t seq, const uint8_t *row) {
    (void)seq;
    struct comparison *comparison = context;
    uint64_t fields = fields_fingerprint(row);
    leave_out_equals(comparison, row, fields);
    if (!comparison->scanned->own_type)
        return true;
    int64_t time = row_time(row);
    int64_t *sum = int_map_at(&comparison->sums, XXH3_64bits(&time, sizeof time));
    if (!sum)
        return false;
    *sum = (int64_t)((uint64_t)*sum + fields);
    if ((uint64_t)*sum != fields)
        leave_out_equals(comparison, row, (uint64_t)*sum);
    return true;
}

static bool check_lot(struct comparison *comparison, struct error *error) {
    qsort(comparison->lot, comparison->count, sizeof *comparison->lot, compare);
    for (size_t i = 0; i < comparison->count; i++) {
        struct staged_device *device = comparison->lot[i].device;
        comparison->scanned = device;
        bool ok =
            device->unchecked.min > device->unchecked.max ||
            stored_scan(comparison->link, device->id, device->unchecked, match, comparison, error);
        int_map_free(&comparison->sums);
        if (!ok)
            return false;
        device->unchecked = EMPTY_RANGE;
    }
    comparison->count = 0;
    return true;
}

static bool compare_point(void *context, const struct staged_point *point, struct error *error) {
    struct comparison *comparison = context;
    struct staged_device *device = point->device;
    if (device->count - device->passed++ > device->capacity && !device->is_sorted_apart &&
        !device->has_rollups) {
        leave_out(comparison->duplicates, device, point->number);
        comparison->duplicates->surplus += !row_is_marker(point->row);
        device->markers -= row_is_marker(point->row);
        return true;
    }
    if (device->held == 0 || comparison->staging->replaces)
        return true;
    time_range_add(&device->unchecked, row_time(point->row));
    comparison->lot[comparison->count++] = (struct candidate){
        fingerprint_of(device, row_time(point->row), fields_fingerprint(point->row)), point->number,
        device, !point->has_device_time || device->type->keep_repeats};
    if (comparison->count < comparison->capacity)
        return true;
    progress_report(comparison->progress, "points compared with those stored", point->number);
    return check_lot(comparison, error);
}

bool duplicates_find(struct duplicates *duplicates, struct staging *staging,
                     struct mongo_link *link, struct progress_sink progress, struct error *error) {
    struct comparison comparison = {duplicates, staging, link, progress,
                                    .capacity =
                                        (size_t)MAX_OF(LOT_SIZE_MIN, staging->count / LOTS_MAX)};
    bool all_fresh = true;
    for (struct staged_device *device = staging->devices; device; device = device->hh.next) {
        if (!stored_measure(link, device, staging, error))
            return false;
        device->is_sorted_apart =
            staging->merges && ((device->falls && !staging_is_backwards(staging)) ||
                                device->times.min <= device->latest_stored_ms);
        device->fresh = device->count;
        all_fresh = all_fresh && device->held == 0 && device->count <= device->capacity;
    }
    duplicates->left_out = calloc((size_t)staging->count / 8 + 1, 1);
    comparison.lot = malloc(comparison.capacity * sizeof *comparison.lot);
    bool ok = (duplicates->left_out && comparison.lot) || FAIL_MEMORY(error);
    ok = ok && (all_fresh || (staging_read(staging, compare_point, &comparison, error) &&
                              check_lot(&comparison, error)));
    /* A ring leaves out the markers that end nothing, so those would be new at every import. */
    for (struct staged_device *device = staging->devices; device; device = device->hh.next)
        device->fresh = device->fresh == device->markers ? 0 : device->fresh;
    free(comparison.lot);
    return ok;
}
