#include "schema/rollups/rollup_head.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "math.h"
#include "schema/rollups/keys.h"
#include "schema/rollups/rollup_page.h"
#include "schema/values/document.h"

#include <stdlib.h>

/* Stored integers by their keys, and where each goes. A list ends with a NULL key. */
struct member {
    const char *key;
    size_t offset;
};

#define MEMBER(type, name)                                                                         \
    { #name, offsetof(struct type, name) }

static const struct member HEAD[] = {MEMBER(rollup_head, revision),
                                     MEMBER(rollup_head, ring),
                                     MEMBER(rollup_head, offset),
                                     MEMBER(rollup_head, began),
                                     MEMBER(rollup_head, through),
                                     MEMBER(rollup_head, earliest_ms),
                                     MEMBER(rollup_head, latest_ms),
                                     MEMBER(rollup_head, lost_until),
                                     {NULL}};
static const struct member TIER[] = {MEMBER(kept_tier, every),    MEMBER(kept_tier, keep),
                                     MEMBER(kept_tier, series),   MEMBER(kept_tier, from),
                                     MEMBER(kept_tier, added_at), {NULL}};
static const struct member RUN[] = {MEMBER(late_run, first),
                                    MEMBER(late_run, last),
                                    MEMBER(late_run, lateness),
                                    MEMBER(late_run, latest),
                                    {NULL}};
static const struct member IMPORT[] = {
    MEMBER(past_import, hash), MEMBER(past_import, until), {NULL}};
static const struct member FIELD[] = {
    MEMBER(known_field, first_ms), MEMBER(known_field, last_ms), {NULL}};

static bool read_members(const bson_t *document, const struct member *member, void *target) {
    for (; member->key; member++) {
        int64_t value = document_integer(document, member->key, INT64_MAX);
        if (value < -2 * UNBOUNDED || value > 2 * UNBOUNDED)
            return false;
        memcpy((char *)target + member->offset, &value, sizeof value);
    }
    return true;
}

static void append_members(bson_t *document, const struct member *member, const void *source) {
    for (; member->key; member++) {
        int64_t value;
        memcpy(&value, (const char *)source + member->offset, sizeof value);
        BCON_APPEND(document, member->key, BCON_INT64(value));
    }
}

static bool open_list(const bson_t *document, const char *key, bson_iter_t *item) {
    bson_iter_t list;
    return bson_iter_init_find(&list, document, key) && BSON_ITER_HOLDS_ARRAY(&list) &&
           bson_iter_recurse(&list, item);
}

/* Returns their number, or more than `most` if they cannot be read. */
static size_t read_list(const bson_t *document, const char *key, const struct member *members,
                        void *items, size_t size, size_t most) {
    bson_iter_t item;
    bson_t entry;
    size_t count = 0;
    for (bool more = open_list(document, key, &item); more && bson_iter_next(&item); count++)
        if (count == most || !document_at(&item, &entry) ||
            !read_members(&entry, members, (char *)items + count * size))
            return most + 1;
    return count;
}

static void append_list(bson_t *document, const char *key, const struct member *members,
                        const void *items, size_t size, size_t count) {
    bson_t list = BSON_INITIALIZER;
    for (size_t i = 0; i < count; i++) {
        bson_t entry = BSON_INITIALIZER;
        append_members(&entry, members, (const char *)items + i * size);
        BCON_APPEND(&list, INDEX_KEY(i), BCON_DOCUMENT(&entry));
        bson_destroy(&entry);
    }
    BCON_APPEND(document, key, BCON_ARRAY(&list));
    bson_destroy(&list);
}

struct known_field *rollup_head_field(struct rollup_head *head, const char *name, size_t length) {
    struct known_field *field;
    HASH_FIND(hh, head->fields, name, length, field);
    if (field || !(field = calloc(1, sizeof *field + length + 1)))
        return field;
    *field =
        (struct known_field){.first_ms = UNBOUNDED, .last_ms = -UNBOUNDED, .marked_ms = -UNBOUNDED};
    memcpy(field->name, name, length);
    HASH_ADD_KEYPTR(hh, head->fields, field->name, length, field);
    if (HASH_WAS_ADDED(field))
        return field;
    free(field);
    return NULL;
}

static bool read_real(const bson_t *document, const char *key, double *real) {
    bson_iter_t value;
    bool found = bson_iter_init_find(&value, document, key) && BSON_ITER_HOLDS_DOUBLE(&value);
    *real = found ? bson_iter_double(&value) : 0;
    return found;
}

/* They only save time, so one that cannot be read is passed over. */
static bool read_fields(struct rollup_head *head, const bson_t *document) {
    bson_iter_t item;
    for (bool more = open_list(document, "fields", &item); more && bson_iter_next(&item);) {
        bson_t entry;
        const char *name = document_at(&item, &entry) ? document_text(&entry, "name") : NULL;
        struct known_field *field = name ? rollup_head_field(head, name, strlen(name)) : NULL;
        if (name && !field)
            return false;
        if (field && read_members(&entry, FIELD, field)) {
            field->marked_ms = document_integer(&entry, "marked_ms", -UNBOUNDED);
            double highest;
            double before;
            bool has_begun = read_real(&entry, "highest", &highest);
            (void)read_real(&entry, "before", &before);
            field->meter = meter_from_flags((uint64_t)document_integer(&entry, "meter", has_begun),
                                            highest, before);
        }
    }
    return true;
}

/* Each fix is its time, its latitude and longitude in these units, its accuracy in metres, and
 * a byte of flags. */
#define UNITS_A_DEGREE 1e7
enum { FIX_SIZE = 8 + 3 * 4 + 1, BEGINS_TRACK = 1, IS_APART = 2 };

static bool read_track(struct rollup_head *head, const bson_t *document) {
    const struct known_field *latitude;
    HASH_FIND_STR(head->fields, "lat", latitude);
    head->distance_from =
        document_integer(document, "distance_from", latitude ? head->latest_ms + 1 : -UNBOUNDED);
    head->distance_from = MIN_OF(MAX_OF(head->distance_from, -UNBOUNDED), UNBOUNDED);
    bson_iter_t item;
    uint32_t size = 0;
    const uint8_t *bytes = NULL;
    if (bson_iter_init_find(&item, document, "fixes") && BSON_ITER_HOLDS_BINARY(&item))
        bson_iter_binary(&item, NULL, &size, &bytes);
    for (size_t i = 0; i < MIN_OF(size / FIX_SIZE, KEPT_FIXES_MAX); i++, bytes += FIX_SIZE) {
        struct fix fix = {.time = (int64_t)load_u64(bytes),
                          .seq = (int64_t)i - KEPT_FIXES_MAX,
                          .place = {(int32_t)load_u32(bytes + 8) / UNITS_A_DEGREE,
                                    (int32_t)load_u32(bytes + 12) / UNITS_A_DEGREE},
                          .accuracy = (float)load_u32(bytes + 16),
                          .begins_track = bytes[20] & BEGINS_TRACK,
                          .is_apart = bytes[20] & IS_APART,
                          .is_counted = true};
        if (fix.time > -UNBOUNDED && fix.time < UNBOUNDED &&
            !buffer_append(&head->last_fixes, &fix, sizeof fix))
            return false;
    }
    return true;
}

static void append_track(const struct rollup_head *head, bson_t *document) {
    uint8_t bytes[KEPT_FIXES_MAX * FIX_SIZE];
    size_t count = fixes_count(&head->last_fixes);
    assert(count <= KEPT_FIXES_MAX);
    for (size_t i = 0; i < count; i++) {
        const struct fix *fix = &fixes_list(&head->last_fixes)[i];
        uint8_t *at = bytes + i * FIX_SIZE;

        store_u64(at, (uint64_t)fix->time);
        store_u32(at + 8, (uint32_t)lround(fix->place.lat * UNITS_A_DEGREE));
        store_u32(at + 12, (uint32_t)lround(fix->place.lon * UNITS_A_DEGREE));
        store_u32(at + 16, (uint32_t)lroundf(fix->accuracy));
        at[20] = (uint8_t)(fix->begins_track * BEGINS_TRACK | fix->is_apart * IS_APART);
    }
    BCON_APPEND(document, "distance_from", BCON_INT64(head->distance_from));
    if (count > 0)
        BCON_APPEND(document, "fixes",
                    BCON_BIN(BSON_SUBTYPE_BINARY, bytes, (uint32_t)(count * FIX_SIZE)));
}

static bool are_sound(const struct kept_tier *tiers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tiers[i].every <= 0 || DAY_MS % tiers[i].every != 0 || tiers[i].keep <= 0 ||
            tiers[i].series <= 0 || (i > 0 && tiers[i].every % tiers[i - 1].every != 0))
            return false;
    return true;
}

bool rollup_head_read(struct rollup_head *head, const bson_t *document, struct error *error) {
    int64_t format = document_integer(document, "format", 0);
    if (format > ROLLUP_FORMAT)
        return FAIL_AS(error, ERROR_NEWER, "a newer ringstore has written its rollups");
    head->tier_count =
        read_list(document, "tiers", TIER, head->tiers, sizeof *head->tiers, TIERS_MAX);
    head->run_count =
        read_list(document, "late", RUN, head->runs, sizeof *head->runs, LATE_RUNS_MAX);
    head->import_count =
        read_list(document, "imports", IMPORT, head->imports, sizeof *head->imports, IMPORTS_KEPT);
    if (format >= 1 && read_members(document, HEAD, head) && head->revision > 0 &&
        head->through >= 0 && head->tier_count <= TIERS_MAX && head->run_count <= LATE_RUNS_MAX &&
        head->import_count <= IMPORTS_KEPT && are_sound(head->tiers, head->tier_count))
        return (read_fields(head, document) && read_track(head, document)) || FAIL_MEMORY(error);
    *head = EMPTY_ROLLUP_HEAD;
    return FAIL_AS(error, ERROR_DAMAGED, "the head of its rollups cannot be read");
}

static int newest_first(const struct known_field *a, const struct known_field *b) {
    return (a->last_ms < b->last_ms) - (a->last_ms > b->last_ms);
}

void rollup_head_limit_fields(struct rollup_head *head) {
    if (HASH_COUNT(head->fields) <= ROLLUP_FIELDS_MAX)
        return;
    HASH_SORT(head->fields, newest_first);
    size_t count = 0;
    struct known_field *field;
    struct known_field *next;
    HASH_ITER (hh, head->fields, field, next) {
        if (count++ < ROLLUP_FIELDS_MAX)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's lists */
        HASH_DELETE(hh, head->fields, field);
        free(field);
    }
}

void rollup_head_note_remade(struct rollup_head *head, int64_t horizon) {
    int64_t every = head->tier_count > 0 ? head->tiers[head->tier_count - 1].every : 1;
    head->distance_from = MIN_OF(head->distance_from,
                                 horizon > -UNBOUNDED ? ceil_to(horizon + 1, every) : -UNBOUNDED);
}

void rollup_head_add_import(struct rollup_head *head, struct past_import import) {
    for (size_t i = 0; i < head->import_count; i++)
        if (head->imports[i].hash == import.hash)
            return;
    memmove(head->imports + 1, head->imports, sizeof head->imports - sizeof import);
    head->imports[0] = import;
    head->import_count = MIN_OF(head->import_count + 1, IMPORTS_KEPT);
}

void rollup_head_append(const struct rollup_head *head, bson_t *document) {
    bson_t list = BSON_INITIALIZER;
    size_t count = 0;
    for (const struct known_field *field = head->fields; field; field = field->hh.next) {
        bson_t *entry = BCON_NEW("name", BCON_UTF8(field->name));
        append_members(entry, FIELD, field);
        if (field->marked_ms > -UNBOUNDED && field->marked_ms >= field->last_ms)
            BCON_APPEND(entry, "marked_ms", BCON_INT64(field->marked_ms));
        if (field->meter.has_begun)
            BCON_APPEND(entry, "highest", BCON_DOUBLE(field->meter.highest), "meter",
                        BCON_INT32((int32_t)meter_flags(&field->meter)));
        if (field->meter.doubt != DOUBT_NONE)
            BCON_APPEND(entry, "before", BCON_DOUBLE(field->meter.before));
        BCON_APPEND(&list, INDEX_KEY(count++), BCON_DOCUMENT(entry));
        bson_destroy(entry);
    }
    BCON_APPEND(document, ROLLUP_EVERY, BCON_INT64(0), ROLLUP_START, BCON_DATE_TIME(0), "format",
                BCON_INT32(ROLLUP_FORMAT));
    append_members(document, HEAD, head);
    append_list(document, "tiers", TIER, head->tiers, sizeof *head->tiers, head->tier_count);
    append_list(document, "late", RUN, head->runs, sizeof *head->runs, head->run_count);
    append_list(document, "imports", IMPORT, head->imports, sizeof *head->imports,
                head->import_count);
    append_track(head, document);
    BCON_APPEND(document, "fields", BCON_ARRAY(&list));
    bson_destroy(&list);
}

bool rollup_head_copy(struct rollup_head *copy, const struct rollup_head *head) {
    *copy = *head;
    copy->fields = NULL;
    copy->last_fixes = (struct buffer){0};
    for (const struct known_field *field = head->fields; field; field = field->hh.next) {
        struct known_field *added = rollup_head_field(copy, field->name, field->hh.keylen);
        if (!added)
            return false;
        added->first_ms = field->first_ms;
        added->last_ms = field->last_ms;
        added->marked_ms = field->marked_ms;
        added->meter = field->meter;
    }
    return buffer_append(&copy->last_fixes, head->last_fixes.data, head->last_fixes.size);
}

void rollup_head_free(struct rollup_head *head) {
    HASH_DESTROY(head->fields, free);
    buffer_free(&head->last_fixes);
    *head = EMPTY_ROLLUP_HEAD;
}

/* The two neighbours that cover the fewest points become one. */
static void join_runs(struct rollup_head *head) {
    struct late_run *best = head->runs;
    struct late_run *last = head->runs + --head->run_count;
    for (struct late_run *run = best; run < last; run++)
        best = run[1].last - run->first < best[1].last - best->first ? run : best;
    best[1].first = best->first;
    best[1].lateness = MAX_OF(best->lateness, best[1].lateness);
    memmove(best, best + 1, (size_t)(last - best) * sizeof *best);
}

void rollup_head_pass(struct rollup_head *head, int64_t seq, int64_t time) {
    head->through = seq + 1;
    head->earliest_ms = MIN_OF(head->earliest_ms, time);
    if (time > head->latest_ms) {
        head->latest_ms = time;
        return;
    }
    if (head->run_count == 0 || head->runs[head->run_count - 1].last != seq - 1) {
        if (head->run_count == LATE_RUNS_MAX)
            join_runs(head);
        head->runs[head->run_count++] = (struct late_run){seq, .latest = head->latest_ms};
    }
    struct late_run *run = &head->runs[head->run_count - 1];
    run->last = seq;
    run->lateness = MAX_OF(run->lateness, head->latest_ms - time);
}

void rollup_head_trim(struct rollup_head *head, int64_t oldest, int64_t newest_ms) {
    for (struct kept_tier *tier = head->tiers;
         newest_ms > -UNBOUNDED && tier < head->tiers + head->tier_count; tier++)
        tier->from = MAX_OF(tier->from, floor_to(newest_ms - tier->keep, tier->every));
    size_t gone = 0;
    while (gone < head->run_count && head->runs[gone].last < oldest)
        gone++;
    head->run_count -= gone;
    memmove(head->runs, head->runs + gone, head->run_count * sizeof *head->runs);
}

int64_t rollup_head_horizon(const struct rollup_head *head, int64_t oldest, int64_t oldest_ms) {
    if (oldest <= head->began)
        return head->lost_until;
    int64_t horizon = oldest >= head->through ? head->latest_ms : oldest_ms - 1;
    for (const struct late_run *run = head->runs; run < head->runs + head->run_count; run++)
        if (run->first <= oldest && oldest <= run->last)
            horizon = MIN_OF(run->latest, oldest_ms + run->lateness);
    return MAX_OF(head->lost_until, MIN_OF(horizon, head->latest_ms));
}
