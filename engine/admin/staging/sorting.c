#include "engine/admin/staging/sorting.h"

#include "schema/values/row.h"

static struct import_match *matches_of(const struct staged_device *device, size_t *count) {
    *count = device->imports.size / sizeof(struct import_match);
    return (struct import_match *)(void *)device->imports.data;
}

static void find_repeated(struct staged_device *device) {
    size_t count;
    const struct import_match *matches = matches_of(device, &count);
    for (size_t i = 0; i < count; i++)
        if (import_hash_of(matches[i].sum) == matches[i].import.hash)
            device->repeated_until = MAX_OF(device->repeated_until, matches[i].import.until);
}

static bool note_point(void *duplicates, const struct staged_point *point, struct error *error) {
    struct pick pick = {row_time(point->row), point->number, point->offset};
    size_t count;
    struct import_match *matches = matches_of(point->device, &count);
    uint64_t hash = count > 0 ? row_hash(point->row) : 0;
    for (size_t i = 0; i < count; i++)
        matches[i].sum += pick.order <= matches[i].import.until ? hash : 0;
    return !point->device->is_sorted_apart || point->device->fresh == 0 ||
           duplicates_include(duplicates, point->number) ||
           buffer_append(&point->device->sorted, &pick, sizeof pick) || FAIL_MEMORY(error);
}

bool sorting_run(struct staging *staging, const struct duplicates *duplicates,
                 struct error *error) {
    bool is_needed = false;
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next)
        is_needed = is_needed || (device->is_sorted_apart && device->fresh > 0);
    if (!is_needed)
        return true;
    if (!staging_read(staging, note_point, (void *)duplicates, error))
        return false;
    for (struct staged_device *device = staging->devices; device; device = device->hh.next) {
        picks_sort(sorted_of(device), sorted_count(device));
        find_repeated(device);
    }
    return scratch_map(&staging->spool, error);
}
