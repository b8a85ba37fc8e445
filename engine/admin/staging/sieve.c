#include "engine/admin/staging/sieve.h"

#include "cli/common/terminal.h"
#include "engine/admin/staging/stored.h"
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

struct sifting {
    struct sieve *sieve;
    struct staging *staging;
    struct mongo_link *link;
    struct candidate *lot;
    size_t count;
    size_t capacity;
    const struct staged_device *scanned;
    bool lost_database;
    struct progress progress;
};

static void leave_out(struct sieve *sieve, struct staged_device *device, int64_t number) {
    sieve->left_out[number / 8] |= (uint8_t)(1 << (number % 8));
    device->fresh--;
}

static uint64_t fingerprint_of(const struct staged_device *device, const uint8_t *row) {
    return row_fingerprint(row) + (uintptr_t)device;
}

/* Equals are matched in order and then get the number -1, which keeps the lot sorted. */
static int compare(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool match(void *context, int64_t seq, const uint8_t *row) {
    (void)seq;
    struct sifting *sifting = context;
    struct candidate wanted = {.fingerprint = fingerprint_of(sifting->scanned, row)};
    size_t low = 0;
    for (size_t high = sifting->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare(&sifting->lot[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (struct candidate *found = sifting->lot + low;
         found < sifting->lot + sifting->count && found->fingerprint == wanted.fingerprint;
         found++) {
        leave_out(sifting->sieve, found->device, found->number);
        sifting->sieve->known++;
        found->number = -1;
        if (found->may_recur)
            break;
    }
    return true;
}

static bool check_lot(struct sifting *sifting, struct error *error) {
    qsort(sifting->lot, sifting->count, sizeof *sifting->lot, compare);
    for (size_t i = 0; i < sifting->count; i++) {
        struct staged_device *device = sifting->lot[i].device;
        sifting->scanned = device;
        sifting->lost_database =
            device->unchecked.min <= device->unchecked.max &&
            !stored_scan(sifting->link, device->id, device->unchecked, match, sifting, error);
        if (sifting->lost_database)
            return false;
        device->unchecked = EMPTY_RANGE;
    }
    sifting->count = 0;
    return true;
}

static bool sift(void *context, const struct staged_point *point, struct error *error) {
    struct sifting *sifting = context;
    struct staged_device *device = point->device;
    if (device->count - device->passed++ > device->capacity) {
        leave_out(sifting->sieve, device, point->number);
        sifting->sieve->surplus++;
        return true;
    }
    if (device->held == 0)
        return true;
    time_range_add(&device->unchecked, row_time(point->row));
    sifting->lot[sifting->count++] =
        (struct candidate){fingerprint_of(device, point->row), point->number, device,
                           !point->has_device_time || device->type->keep_repeats};
    if (sifting->count < sifting->capacity)
        return true;
    progress_show(&sifting->progress,
                  "Compared %" PRId64 " of %" PRId64 " points with those stored", point->number,
                  sifting->staging->count);
    return check_lot(sifting, error);
}

enum exit_code sieve_run(struct sieve *sieve, struct staging *staging, struct mongo_link *link,
                         struct error *error) {
    struct sifting sifting = {sieve, staging, link,
                              .capacity = (size_t)MAX_OF(LOT_SIZE_MIN, staging->count / LOTS_MAX)};
    bool all_fresh = true;
    for (struct staged_device *device = staging->devices; device; device = device->hh.next) {
        if (!stored_measure(link, device, error))
            return EXIT_UNREACHABLE;
        device->fresh = device->count;
        all_fresh = all_fresh && device->held == 0 && device->count <= device->capacity;
    }
    sieve->left_out = calloc((size_t)staging->count / 8 + 1, 1);
    sifting.lot = malloc(sifting.capacity * sizeof *sifting.lot);
    bool ok = (sieve->left_out && sifting.lot) || FAIL_MEMORY(error);
    ok = ok && (all_fresh ||
                (staging_read(staging, sift, &sifting, error) && check_lot(&sifting, error)));
    progress_clear(&sifting.progress);
    free(sifting.lot);
    if (ok)
        return EXIT_DONE;
    return sifting.lost_database ? EXIT_UNREACHABLE : EXIT_PROBLEM;
}
