#include "engine/admin/sweep.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/store/registry/journals.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/ring_files.h"
#include "schema/values/document.h"

#include <stdlib.h>

/* A device with more bundles has its ring read once for each such lot. */
enum { LOT_MAX = 100000, PAGES_AT_ONCE = 50, REMOVED_AT_ONCE = 64 };

/* A journal that is lost releases nothing. A writer that is merely slow writes its files anew. */
#define GIVEN_UP_MS DAY_MS

struct lot {
    const char *device;
    int64_t most;
    struct buffer bundles; /* struct dead_files, by id; `bits` are those not yet met in the ring */
    struct buffer marks;   /* struct mark, for each of them */
    struct marks journals;
    size_t count;
};

static struct dead_files *bundles_of(const struct lot *lot) {
    return (struct dead_files *)(void *)lot->bundles.data;
}

static bool note_bundle(void *context, const bson_t *bundle, struct error *error) {
    struct lot *lot = context;
    const char *journal = document_text(bundle, "journal");
    struct mark mark = {.position = (uint64_t)document_integer(bundle, "mark", 0)};
    bson_iter_t id;
    if (!bson_iter_init_find(&id, bundle, "_id") || !BSON_ITER_HOLDS_OID(&id) || !journal ||
        !journal_id_parse(journal, &mark.journal))
        return true;
    struct dead_files dead = {lot->device, *bson_iter_oid(&id), document_integer(bundle, "held", 0),
                              true, document_integer(bundle, "written", 0)};
    lot->count++;
    return (buffer_append(&lot->bundles, &dead, sizeof dead) &&
            buffer_append(&lot->marks, &mark, sizeof mark) &&
            marks_set(&lot->journals, mark.journal, 0)) ||
           FAIL_MEMORY(error);
}

/* Moves `after` on, and leaves `count` below `most` at the end. */
static bool list_bundles(struct mongo_link *link, struct lot *lot, bson_oid_t *after,
                         struct error *error) {
    bool ok = mongo_find(
        link, COLLECTION_MEDIA,
        BCON_NEW("device", BCON_UTF8(lot->device), "_id", "{", "$gt", BCON_OID(after), "}"),
        BCON_NEW("hint", INDEX_HOLDINGS, "sort", "{", "_id", BCON_INT32(1), "}", "limit",
                 BCON_INT64(lot->most), "batchSize", BCON_INT32(10000), "projection", "{", "held",
                 BCON_INT32(1), "journal", BCON_INT32(1), "mark", BCON_INT32(1), "written",
                 BCON_INT32(1), "}"),
        note_bundle, lot, error);
    if (ok && lot->count > 0)
        *after = bundles_of(lot)[lot->count - 1].bundle;
    return ok;
}

static void lot_free(struct lot *lot) {
    buffer_free(&lot->bundles);
    buffer_free(&lot->marks);
    marks_free(&lot->journals);
}

static bool keep_settled(struct mongo_link *link, struct lot *lot, struct error *error) {
    const struct mark *marks = (const struct mark *)(void *)lot->marks.data;
    size_t kept = 0;
    for (size_t i = 0; i < lot->count; i++) {
        bool is_open = marks_get(&lot->journals, marks[i].journal) < marks[i].position;
        if (is_open && bundles_of(lot)[i].written_ms < clock_wall_ms() - GIVEN_UP_MS &&
            !lease_is_held(link, marks[i].journal, &is_open, error))
            return false;
        if (!is_open)
            bundles_of(lot)[kept++] = bundles_of(lot)[i];
    }
    lot->bundles.size = kept * sizeof(struct dead_files);
    return true;
}

static int by_bundle(const void *id, const void *dead) {
    return bson_oid_compare(id, &((const struct dead_files *)dead)->bundle);
}

/* The sign bit, which no file has, notes a bundle that is in use. */
static bool spare_file(void *context, int64_t seq, const struct file_reference *file,
                       struct error *error) {
    (void)seq, (void)error;
    struct lot *lot = context;
    struct dead_files *dead = bsearch(&file->id.bundle, lot->bundles.data,
                                      lot->bundles.size / sizeof *dead, sizeof *dead, by_bundle);
    if (dead)
        dead->bits = (dead->bits & ~file_id_bit(&file->id)) | INT64_MIN;
    return true;
}

static void keep_dead(struct lot *lot) {
    size_t kept = 0;
    for (size_t i = 0; i < lot->bundles.size / sizeof(struct dead_files); i++) {
        struct dead_files dead = bundles_of(lot)[i];
        if (dead.bits == INT64_MIN)
            continue;
        dead.bits &= INT64_MAX;
        bundles_of(lot)[kept++] = dead;
    }
    lot->bundles.size = kept * sizeof(struct dead_files);
}

enum ring_state_seen { RING_ABSENT, RING_FROZEN, RING_STEADY };

static bool look_at_ring(struct mongo_link *link, const char *device,
                         struct ring_location *location, enum ring_state_seen *state,
                         struct error *error) {
    bson_t *record;
    bool ok = mongo_find_one(link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(device)), NULL,
                             &record, error);
    *state = record && ring_location_read(location, record) ? RING_STEADY : RING_ABSENT;
    if (record && bson_has_field(record, DEVICE_FROZEN))
        *state = RING_FROZEN;
    bson_destroy(record);
    return ok;
}

/* The registry does not say where to look. */
static bool has_pages(struct mongo_link *link, const char *device, bool *found,
                      struct error *error) {
    bool ok = true;
    *found = false;
    for (size_t range = 0; ok && !*found && range < ID_RANGES_MAX; range++) {
        char name[COLLECTION_NAME_SIZE];
        page_collection_name(range, name);
        ok = mongo_exists(link, name, BCON_NEW("device", BCON_UTF8(device)), found, error);
    }
    return ok;
}

/* Takes the files that are in use off the lot. In any doubt about the ring, that is all of them. */
static bool spare_files(struct sweep *sweep, struct lot *lot, struct error *error) {
    struct ring_files ring = {
        .device = lot->device, .pages_at_once = PAGES_AT_ONCE, .visit = spare_file, .context = lot};
    struct ring_location after;
    enum ring_state_seen state;
    bool in_doubt = true;
    bool ok = look_at_ring(sweep->link, lot->device, &ring.location, &state, error);
    if (ok && state == RING_ABSENT) {
        ok = has_pages(sweep->link, lot->device, &in_doubt, error);
        sweep->strangers += in_doubt;
    } else if (ok && state == RING_STEADY) {
        ok = ring_files_visit(sweep->link, &ring, error) &&
             look_at_ring(sweep->link, lot->device, &after, &state, error);
        in_doubt = !ok || state != RING_STEADY || after.version != ring.location.version ||
                   ring.damaged || (after.shape.n > 0 && ring.end < ring.location.end_seen);
    }
    if (in_doubt)
        lot->bundles.size = 0;
    keep_dead(lot);
    return ok;
}

static bool judge(struct sweep *sweep, struct lot *lot, struct error *error) {
    bool ok =
        spare_files(sweep, lot, error) &&
        (sweep->only_counts || media_reclaim(sweep->link, sweep->cache, &lot->bundles, error));
    sweep->orphans += ok ? dead_files_count(&lot->bundles) : 0;
    return ok;
}

bool sweep_device(struct sweep *sweep, const char *device, struct error *error) {
    bson_oid_t after = {{0}};
    bool ok = true;
    for (size_t count = LOT_MAX; ok && count == LOT_MAX;) {
        struct lot lot = {device, LOT_MAX};
        ok = list_bundles(sweep->link, &lot, &after, error) &&
             journals_look_up(sweep->link, &lot.journals, error) &&
             keep_settled(sweep->link, &lot, error);
        count = lot.count;
        ok = ok && (lot.bundles.size == 0 || judge(sweep, &lot, error));
        lot_free(&lot);
    }
    return ok;
}

bool sweep_all(struct sweep *sweep, struct error *error) {
    char device[DEVICE_ID_MAX + 1] = "";
    for (;;) {
        bson_t *next;
        if (!mongo_find_one(sweep->link, COLLECTION_MEDIA,
                            BCON_NEW("device", "{", "$gt", BCON_UTF8(device), "}"),
                            BCON_NEW("hint", INDEX_HOLDINGS, "sort", "{", "device", BCON_INT32(1),
                                     "}", "projection", "{", "device", BCON_INT32(1), "}"),
                            &next, error))
            return false;
        const char *id = next ? document_text(next, "device") : NULL;
        bool found = id && strlen(id) == text_format(device, sizeof device, "%s", id);
        bson_destroy(next);
        if (!found || (sweep->goes_on && !sweep->goes_on(sweep->context, device)))
            return true;
        if (!sweep_device(sweep, device, error))
            return false;
    }
}

bool sweep_everything_of(struct sweep *sweep, const char *device, struct error *error) {
    bson_oid_t after = {{0}};
    bool ok = true;
    for (size_t count = 1; ok && count > 0;) {
        struct lot lot = {device, REMOVED_AT_ONCE};
        ok = list_bundles(sweep->link, &lot, &after, error) &&
             sweep->goes_on(sweep->context, device) &&
             media_reclaim(sweep->link, sweep->cache, &lot.bundles, error);
        count = lot.count;
        lot_free(&lot);
    }
    return ok;
}
