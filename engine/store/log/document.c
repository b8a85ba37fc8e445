#include "engine/store/log/document.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/store/registry/owners.h"
#include "schema/values/document.h"
#include "schema/values/row.h"

#include <assert.h>
#include <inttypes.h>

/* A reader of one device fetches one such document for each second. */
enum { POINTS_SIZE = 16 * 1024 };

void log_type_fill(struct log_type *type, const struct device_identity *device) {
    *type = (struct log_type){.counters = device->counters,
                              .kind = device->kind,
                              .is_named_by_payload = device->is_named_by_payload,
                              .shape = device->shape,
                              .interval_ms = device->interval_ms,
                              .retention_ms = device->retention_ms,
                              .encoding = device->encoding,
                              .rollups = device->rollups};
    memcpy(type->name, device->type, strnlen(device->type, TYPE_NAME_MAX));
}

bool log_types_are_equal(const struct log_type *a, const struct log_type *b) {
    return strcmp(a->name, b->name) == 0 && a->counters == b->counters && a->kind == b->kind &&
           a->is_named_by_payload == b->is_named_by_payload && a->shape.m == b->shape.m &&
           a->shape.n == b->shape.n && a->interval_ms == b->interval_ms &&
           a->retention_ms == b->retention_ms && a->encoding == b->encoding &&
           memcmp(&a->rollups, &b->rollups, sizeof a->rollups) == 0;
}

struct device_identity log_point_identity(const struct log_point *point) {
    const struct log_type *type = point->type;
    return (struct device_identity){.id = point->device,
                                    .gateway = point->gateway,
                                    .type = type->name,
                                    .source = point->source,
                                    .tags = point->tags,
                                    .source_hash = source_hash_of_text(point->source),
                                    .counters = type->counters,
                                    .kind = type->kind,
                                    .is_named_by_payload = type->is_named_by_payload,
                                    .shape = type->shape,
                                    .interval_ms = type->interval_ms,
                                    .retention_ms = type->retention_ms,
                                    .encoding = type->encoding,
                                    .rollups = type->rollups};
}

void log_id_format(struct log_place place, char id[LOG_ID_SIZE]) {
    text_format(id, LOG_ID_SIZE, "%016" PRIx64 "-%016" PRIx64, place.run, place.offset);
}

bool log_id_parse(const char *id, struct log_place *place) {
    return id && journal_id_parse(id, &place->run) && id[JOURNAL_ID_SIZE - 1] == '-' &&
           journal_id_parse(id + JOURNAL_ID_SIZE, &place->offset);
}

void log_append_span(bson_t *filter, uint64_t run, uint64_t from, uint64_t end) {
    char low[LOG_ID_SIZE];
    char high[LOG_ID_SIZE];
    log_id_format((struct log_place){.run = run, .offset = from}, low);
    log_id_format((struct log_place){.run = run, .offset = end}, high);
    BCON_APPEND(filter, "_id", "{", "$gte", BCON_UTF8(low), "$lt", BCON_UTF8(high), "}");
}

static bool fail_damaged(struct error *error) {
    return FAIL_AS(error, ERROR_DAMAGED, "a document of the log cannot be read");
}

bool log_header_read(struct log_header *header, const bson_t *document, struct error *error) {
    *header = (struct log_header){.end = (uint64_t)document_integer(document, "end", 0),
                                  .broker = document_text(document, "broker"),
                                  .time_ms = document_integer(document, "time", 0),
                                  .edits = document_integer(document, "edits", 0)};
    if (document_integer(document, "format", 0) > LOG_FORMAT)
        return FAIL_AS(error, ERROR_NEWER,
                       "a newer ringstore has written the log; upgrade this one");
    return (log_id_parse(document_text(document, "_id"), &header->place) && header->broker &&
            header->end > header->place.offset) ||
           fail_damaged(error);
}

static bool read_type(struct log_type *type, const bson_t *document) {
    const char *name = document_text(document, "name");
    const char *rollups = document_text(document, "rollups");
    int64_t kind = document_integer(document, "kind", -1);
    *type = (struct log_type){
        .counters = counter_rules_from_text(document_text(document, "counters")),
        .kind = kind >= 0 && kind <= KIND_MEDIA ? (enum device_kind)kind : KIND_CUSTOM,
        .is_named_by_payload = bson_has_field(document, "shared"),
        .shape = {.m = document_integer(document, "m", 0),
                  .n = document_integer(document, "n", -1)},
        .interval_ms = document_integer(document, "interval", 0),
        .retention_ms = document_integer(document, "retention", 0),
        .encoding = bson_has_field(document, "packed") ? ENCODING_PACKED : ENCODING_ROWS};
    text_format(type->name, sizeof type->name, "%s", name ? name : "");
    return name && type->shape.m >= 1 && type->shape.m <= PAGE_POINTS_MAX && type->shape.n >= 0 &&
           type->shape.n <= RING_PAGES_MAX && type->interval_ms <= 36500 * DAY_MS &&
           (!rollups || tiers_parse(rollups, &type->rollups, &(struct error){0}));
}

static void append_type(bson_t *list, size_t index, const struct log_type *type) {
    char rollups[TIERS_TEXT_SIZE];
    tiers_format(&type->rollups, rollups);
    bson_t *document =
        BCON_NEW("name", BCON_UTF8(type->name), "kind", BCON_INT32((int32_t)type->kind), "m",
                 BCON_INT32((int32_t)type->shape.m), "n", BCON_INT32((int32_t)type->shape.n));
    if (tiers_count(&type->rollups) > 0)
        BCON_APPEND(document, "rollups", BCON_UTF8(rollups));
    if (type->interval_ms > 0)
        BCON_APPEND(document, "interval", BCON_INT64(type->interval_ms));
    if (type->retention_ms > 0)
        BCON_APPEND(document, "retention", BCON_INT64(type->retention_ms));
    if (type->counters)
        BCON_APPEND(document, "counters", BCON_UTF8(counter_rules_text(type->counters)));
    if (type->encoding == ENCODING_PACKED)
        BCON_APPEND(document, "packed", BCON_BOOL(true));
    if (type->is_named_by_payload)
        BCON_APPEND(document, "shared", BCON_BOOL(true));
    BCON_APPEND(list, INDEX_KEY(index), BCON_DOCUMENT(document));
    bson_destroy(document);
}

struct reading_types {
    size_t count;
    struct log_type list[LOG_TYPES_MAX];
};

static bool read_types(struct reading_types *types, const bson_t *document) {
    bson_t list;
    bson_t type;
    bson_iter_t iter;
    bool ok = document_child(document, "types", &list) && bson_iter_init(&iter, &list);
    for (types->count = 0; ok && bson_iter_next(&iter); types->count++)
        ok = types->count < LOG_TYPES_MAX && document_at(&iter, &type) &&
             read_type(&types->list[types->count], &type);
    return ok;
}

static bool read_text(const bson_iter_t *iter, const char **text) {
    *text = BSON_ITER_HOLDS_UTF8(iter) ? bson_iter_utf8(iter, NULL) : NULL;
    return *text && strlen(*text) <= DEVICE_ID_MAX;
}

static bool read_member(struct log_point *point, const bson_iter_t *iter,
                        const struct reading_types *types, bool *has_via) {
    const char *key = bson_iter_key(iter);
    int64_t number = BSON_ITER_HOLDS_INT(iter) ? bson_iter_as_int64(iter) : 0;
    const char *text;
    uint32_t size;
    if (strcmp(key, "data") == 0 && BSON_ITER_HOLDS_DOCUMENT(iter)) {
        bson_iter_document(iter, &size, &point->row);
        return point->row && row_is_valid(point->row, size);
    }
    if (strcmp(key, "gateway") == 0 || strcmp(key, "source") == 0)
        return read_text(iter, key[0] == 'g' ? &point->gateway : &point->source);
    if (strcmp(key, "tags") == 0)
        return BSON_ITER_HOLDS_UTF8(iter) &&
               strlen(point->tags = bson_iter_utf8(iter, NULL)) < TAGS_SIZE;
    if (strcmp(key, "journal") == 0)
        return read_text(iter, &text) && journal_id_parse(text, &point->journal);
    if (strcmp(key, "mark") == 0)
        point->mark = (uint64_t)number;
    else if (strcmp(key, "arrived") == 0 && BSON_ITER_HOLDS_DATE_TIME(iter))
        point->arrival_ms = bson_iter_date_time(iter);
    else if (strcmp(key, "type") == 0)
        point->type = number >= 0 && number < (int64_t)types->count ? &types->list[number] : NULL;
    else if (strcmp(key, "occurrence") == 0)
        point->occurrence = (uint16_t)number;
    else if (strcmp(key, "via") == 0)
        point->via = (uint64_t)number;
    *has_via = *has_via || strcmp(key, "via") == 0;
    point->may_repeat = point->may_repeat && strcmp(key, "unique") != 0;
    point->has_other_source = point->has_other_source || strcmp(key, "other_source") == 0;
    point->is_stored = point->is_stored || strcmp(key, "stored") == 0;
    return true;
}

/* `iter` stands on its device. */
static bool read_point(struct log_point *point, bson_iter_t *iter,
                       const struct reading_types *types) {
    bool has_via = false;
    bool ok = true;
    point->type = types->count > 0 ? types->list : NULL;
    while (ok && bson_iter_next(iter))
        ok = read_member(point, iter, types, &has_via);
    if (!ok || !point->row || !point->type || point->mark == 0)
        return false;
    point->via = has_via ? point->via : id_hash(point->gateway);
    point->arrival_ms = point->arrival_ms != 0 ? point->arrival_ms : row_time(point->row);
    return true;
}

bool log_document_visit(const bson_t *document, struct log_visitor visitor, struct error *error) {
    struct log_header header;
    struct reading_types types;
    bson_t points;
    bson_iter_t item;
    if (!log_header_read(&header, document, error))
        return false;
    if (!read_types(&types, document) || !document_child(document, "points", &points) ||
        !bson_iter_init(&item, &points))
        return fail_damaged(error);
    while (bson_iter_next(&item)) {
        struct log_point point = {.gateway = "",
                                  .source = "",
                                  .tags = "",
                                  .journal = header.place.run,
                                  .may_repeat = true};
        bson_iter_t member;
        if (!BSON_ITER_HOLDS_DOCUMENT(&item) || !bson_iter_recurse(&item, &member) ||
            !bson_iter_next(&member) || !read_text(&member, &point.device))
            return fail_damaged(error);
        if (visitor.wants && !visitor.wants(visitor.context, point.device))
            continue;
        if (!read_point(&point, &member, &types))
            return fail_damaged(error);
        if (!visitor.visit(visitor.context, &point, error))
            return false;
    }
    return true;
}

bool log_builder_is_full(const struct log_builder *builder) {
    return builder->points &&
           (builder->points->len >= POINTS_SIZE || builder->type_count == LOG_TYPES_MAX);
}

static size_t index_of_type(struct log_builder *builder, const struct log_type *type) {
    for (size_t i = 0; i < builder->type_count; i++)
        if (log_types_are_equal(&builder->types[i], type))
            return i;
    assert(builder->type_count < LOG_TYPES_MAX);
    builder->types[builder->type_count] = *type;
    return builder->type_count++;
}

/* Those that most points go without. */
static void append_rare_members(bson_t *entry, const struct log_point *point, uint64_t run) {
    if (point->journal != run) {
        char id[JOURNAL_ID_SIZE];
        journal_id_format(point->journal, id);
        BCON_APPEND(entry, "journal", BCON_UTF8(id));
    }
    if (point->gateway[0])
        BCON_APPEND(entry, "gateway", BCON_UTF8(point->gateway));
    if (point->source[0])
        BCON_APPEND(entry, "source", BCON_UTF8(point->source));
    if (point->tags[0])
        BCON_APPEND(entry, "tags", BCON_UTF8(point->tags));
    if (point->via != id_hash(point->gateway))
        BCON_APPEND(entry, "via", BCON_INT64((int64_t)point->via));
    if (point->occurrence > 0)
        BCON_APPEND(entry, "occurrence", BCON_INT32(point->occurrence));
    if (!point->may_repeat)
        BCON_APPEND(entry, "unique", BCON_BOOL(true));
    if (point->has_other_source)
        BCON_APPEND(entry, "other_source", BCON_BOOL(true));
    if (point->is_stored)
        BCON_APPEND(entry, "stored", BCON_BOOL(true));
}

void log_builder_add(struct log_builder *builder, const struct log_point *point) {
    size_t type = index_of_type(builder, point->type);
    bson_t entry;
    bson_t row;
    if (!builder->points)
        builder->points = bson_sized_new(2 * (size_t)POINTS_SIZE);
    if (builder->count == 0 || strcmp(point->device, builder->first) < 0)
        stpcpy(builder->first, point->device);
    if (builder->count == 0 || strcmp(point->device, builder->last) > 0)
        stpcpy(builder->last, point->device);
    builder->mark = MAX_OF(builder->mark, point->mark);
    /* These fail only at 2 GiB. */
    bool ok =
        bson_init_static(&row, point->row, row_size(point->row)) &&
        bson_append_document_begin(builder->points, INDEX_KEY(builder->count++), -1, &entry) &&
        BSON_APPEND_UTF8(&entry, "device", point->device) &&
        BSON_APPEND_DOCUMENT(&entry, "data", &row) &&
        BSON_APPEND_INT64(&entry, "mark", (int64_t)point->mark) &&
        (point->arrival_ms == row_time(point->row) ||
         BSON_APPEND_DATE_TIME(&entry, "arrived", point->arrival_ms)) &&
        (type == 0 || BSON_APPEND_INT32(&entry, "type", (int32_t)type));
    if (ok)
        append_rare_members(&entry, point, builder->run);
    ok = ok && bson_append_document_end(builder->points, &entry);
    assert(ok);
    (void)ok;
}

bson_t *log_builder_finish(struct log_builder *builder, struct log_header *header) {
    char id[LOG_ID_SIZE];
    bson_t types = BSON_INITIALIZER;
    bson_t *points = builder->points ? builder->points : bson_new();
    for (size_t i = 0; i < builder->type_count; i++)
        append_type(&types, i, &builder->types[i]);
    log_id_format(header->place, id);
    header->end = header->end ? header->end : header->place.offset + points->len;
    bson_t *document =
        BCON_NEW("_id", BCON_UTF8(id), "format", BCON_INT32(LOG_FORMAT), "end",
                 BCON_INT64((int64_t)header->end), "broker", BCON_UTF8(header->broker), "time",
                 BCON_DATE_TIME(header->time_ms), "edits", BCON_INT32((int32_t)header->edits),
                 "first", BCON_UTF8(builder->first), "last", BCON_UTF8(builder->last), "mark",
                 BCON_INT64((int64_t)builder->mark), "types", BCON_ARRAY(&types), "points",
                 BCON_ARRAY(points));
    bson_destroy(&types);
    bson_destroy(points);
    builder->points = NULL;
    builder->count = builder->type_count = 0;
    builder->mark = 0;
    builder->first[0] = builder->last[0] = '\0';
    return document;
}
