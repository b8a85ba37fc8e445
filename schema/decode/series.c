#include "schema/decode/series.h"

#include <inttypes.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/int_map.h"
#include "base/text.h"
#include "schema/decode/calculated.h"
#include "schema/media/file_row.h"
#include "schema/pages/ring.h"
#include "schema/time/period.h"
#include "schema/types/prototype.h"
#include "schema/values/key.h"
#include "schema/values/row.h"

#define MS_IN_NS INT64_C(1000000)

/* It leaves room for the source, should that have to go in front. */
enum { ID_LENGTH_MAX = DEVICE_ID_MAX - sizeof SERIES_SOURCE, HASH_LENGTH = 17 };

bool series_name_read(struct series_name *name, const struct line *line, struct error *error) {
    bool is_text = bson_utf8_validate(line->measurement, line->measurement_length, false);
    for (size_t i = 0; i < line->measurement_length; i++)
        is_text =
            is_text && (unsigned char)line->measurement[i] >= ' ' && line->measurement[i] != 0x7F;
    if (!is_text || line->measurement_length > TYPE_NAME_MAX)
        return FAIL(error, "a measurement has up to %d bytes of UTF-8 without control characters",
                    TYPE_NAME_MAX);
    stpcpy(name->measurement, line->measurement);
    name->tags[0] = '\0';
    for (size_t i = 0; i < line->tag_count; i++) {
        const struct line_pair *tag = &line->tags[i];
        if (tag->text_length == 0 ||
            tags_find(name->tags, tag->name, tag->name_length).value_length > 0)
            return FAIL(error, "the tag \"%.60s\" %s", tag->name,
                        tag->text_length == 0 ? "has no value" : "is given twice");
        if (!tags_put(name->tags,
                      (struct device_tag){.key = tag->name,
                                          .key_length = tag->name_length,
                                          .value = tag->text,
                                          .value_length = tag->text_length},
                      error))
            return false;
    }
    return true;
}

bool series_name_identify(struct series_name *name, const char *gateway, struct id_holders holders,
                          struct error *error) {
    struct buffer key = {0};
    if (!buffer_append(&key, gateway, strlen(gateway)) ||
        !buffer_append(&key, "/", *gateway != '\0') ||
        !line_key_write(&key, name->measurement, name->tags)) {
        buffer_free(&key);
        return FAIL_MEMORY(error);
    }
    const char *text = (const char *)key.data;
    if (key.size <= ID_LENGTH_MAX && !strpbrk(text, "+#")) {
        stpcpy(name->id, text);
    } else {
        size_t length = text_format(name->id, ID_LENGTH_MAX - HASH_LENGTH, "%s", text);
        text_format(name->id + length, HASH_LENGTH + 1, "~%016" PRIx64,
                    XXH3_64bits(text, key.size));
        for (char *at = name->id; (at = strpbrk(at, "+#"));)
            *at = '_';
    }
    buffer_free(&key);

    struct id_origin source = source_of_series();
    return source_qualify(&source, holders, name->id, error);
}

bool series_row_begin(struct buffer *row, int64_t ms) {
    uint8_t start[ROW_FIRST_FIELD_OFFSET] = {0, 0, 0, 0, BSON_TYPE_DATE_TIME, 't', 'i', 'm', 'e'};
    store_u64(start + ROW_TIME_OFFSET, (uint64_t)ms);
    row->size = 0;
    return buffer_append(row, start, sizeof start);
}

static bson_type_t type_of(const struct line_pair *field) {
    if (field->kind == LINE_INTEGER)
        return field->integer == (int32_t)field->integer ? BSON_TYPE_INT32 : BSON_TYPE_INT64;
    if (field->kind == LINE_TEXT)
        return BSON_TYPE_UTF8;
    return field->kind == LINE_FLOAT ? BSON_TYPE_DOUBLE : BSON_TYPE_BOOL;
}

/* Names are nearly always ASCII, which is far quicker to tell. */
static bool is_utf8(const char *name, size_t length) {
    size_t ascii = 0;
    while (ascii < length && (signed char)name[ascii] > 0)
        ascii++;
    return ascii == length || bson_utf8_validate(name, length, false);
}

static bool append_field(struct buffer *elements, const struct line_pair *field,
                         struct error *error) {
    if (field->name_length > FIELD_NAME_MAX)
        return FAIL(error, "a field name is longer than the limit of %d bytes", FIELD_NAME_MAX);
    if (!is_utf8(field->name, field->name_length) ||
        (field->kind == LINE_TEXT && !bson_utf8_validate(field->text, field->text_length, true)))
        return FAIL(error, "the text is not UTF-8");
    if (!buffer_reserve(elements, 3 * field->name_length + field->text_length + 16))
        return FAIL_MEMORY(error);
    char key[KEY_SIZE];
    bson_type_t type = type_of(field);
    uint8_t *at = elements->data + elements->size;
    uint64_t bits = (uint64_t)field->integer;
    *at++ = (uint8_t)type;
    at = mempcpy(at, key, key_escape(field->name, true, key) + 1);
    if (type == BSON_TYPE_DOUBLE)
        memcpy(&bits, &field->real, sizeof bits);
    /* All are little-endian, so a shorter number is the start of a longer one. */
    store_u64(at, type == BSON_TYPE_UTF8 ? field->text_length + 1 : bits);
    at += type == BSON_TYPE_BOOL ? 1 : (type == BSON_TYPE_INT32 || type == BSON_TYPE_UTF8 ? 4 : 8);
    if (type == BSON_TYPE_UTF8)
        at = mempcpy(at, field->text, field->text_length + 1);
    elements->size = (size_t)(at - elements->data);
    return true;
}

static bool is_repeated_later(const struct line *line, size_t index) {
    const struct line_pair *field = &line->fields[index];
    for (const struct line_pair *later = field + 1; later < line->fields + line->field_count;
         later++)
        if (later->name_length == field->name_length && later->name[0] == field->name[0] &&
            strcmp(later->name, field->name) == 0)
            return true;
    return false;
}

bool series_append_fields(struct buffer *elements, const struct line *line, struct error *error) {
    enum { COMPARED_MAX = 32 };
    struct int_map last = {0};
    bool is_wide = line->field_count > COMPARED_MAX;
    bool ok = true;
    for (size_t i = 0; ok && is_wide && i < line->field_count; i++) {
        int64_t *index =
            int_map_at(&last, XXH3_64bits(line->fields[i].name, line->fields[i].name_length));
        if ((ok = index || FAIL_MEMORY(error)))
            *index = (int64_t)i;
    }
    for (size_t i = 0; ok && i < line->field_count; i++) {
        const struct line_pair *field = &line->fields[i];
        bool is_last =
            is_wide ? int_map_get(&last, XXH3_64bits(field->name, field->name_length)) == (int64_t)i
                    : !is_repeated_later(line, i);
        ok = !is_last || field->kind == LINE_NO_VALUE || append_field(elements, field, error);
    }
    int_map_free(&last);
    return ok;
}

bool series_row_finish(struct buffer *row, size_t field_count, const struct device_type *type,
                       struct error *error) {
    if (field_count > FIELDS_MAX)
        return FAIL(error, "a point has more than %d fields", FIELDS_MAX);
    if (row->size == ROW_FIRST_FIELD_OFFSET)
        return FAIL(error, "no field has a value");
    if (!buffer_append(row, "", 1))
        return FAIL_MEMORY(error);
    store_u32(row->data, (uint32_t)row->size);
    return row->size <= ring_point_size_max(type->shape) ||
           FAIL(error, "a point of %zu bytes; the limit with %d points a page is %zu", row->size,
                (int)type->shape.m, ring_point_size_max(type->shape));
}

int64_t precision_ns(const char *name) {
    static const char *const NAMES[] = {"",   "n", "ns", "u", "us", "\u00B5",
                                        "ms", "s", "m",  "h", NULL};
    static const int64_t UNITS[] = {1,
                                    1,
                                    1,
                                    1000,
                                    1000,
                                    1000,
                                    MS_IN_NS,
                                    SECOND_MS * MS_IN_NS,
                                    MINUTE_MS * MS_IN_NS,
                                    HOUR_MS * MS_IN_NS};
    int found = text_find_word(NAMES, name);
    return found < 0 ? 0 : UNITS[found];
}

static bool follow_key(struct series_reader *reader, struct error *error) {
    const struct line *line = &reader->line;
    if (reader->key && reader->key_size == line->key_size &&
        memcmp(reader->key, line->start, line->key_size) == 0)
        return true;
    reader->key = NULL;
    if (!line_split_key(&reader->scanner, &reader->line, error) ||
        !series_name_read(&reader->name, line, error) ||
        !series_name_identify(&reader->name, reader->gateway, reader->holders, error))
        return false;
    if (strcmp(reader->type.name, reader->name.measurement) != 0)
        types_copy_for_series(reader->types, reader->name.measurement, &reader->type);
    reader->key = line->start;
    reader->key_size = line->key_size;
    return true;
}

/* Whether the next line begins with the same key and ends with the same time. */
static bool next_looks_alike(const struct series_reader *reader) {
    const struct line *line = &reader->line;
    const char *next = reader->scanner.at;
    const char *end = reader->scanner.end;
    next += next < end && *next == '\n';
    if (!line->has_time || (size_t)(end - next) <= line->key_size ||
        memcmp(next, line->start, line->key_size + 1) != 0)
        return false;
    const char *line_break = memchr(next, '\n', (size_t)(end - next));
    end = line_break ? line_break : end;
    end -= end[-1] == '\r';
    const char *time = memrchr(line->start, ' ', line->size);
    size_t size = (size_t)(line->start + line->size - time);
    return (size_t)(end - next) > size && memcmp(end - size, time, size) == 0;
}

/* Telegraf spreads some of its points over several lines. Those go into the journal as one, so
 * there is a limit to them. */
enum { JOINED_SIZE_MAX = 256 * 1024 };
static bool join_next_lines(struct series_reader *reader, size_t *field_count,
                            struct error *error) {
    struct line_scanner *scanner = &reader->scanner;
    struct buffer *row = &reader->row;
    bool ok = row_join_add(&reader->join, row, ROW_FIRST_FIELD_OFFSET, 0);
    while (ok && reader->line.size < JOINED_SIZE_MAX && next_looks_alike(reader)) {
        struct line_scanner before = *scanner;
        struct line next;
        size_t from = row->size;
        if (line_scan(scanner, &next, error) != LINE_READ || !next.has_time ||
            next.time != reader->line.time || !series_append_fields(row, &next, error)) {
            scanner->at = before.at;
            scanner->lines_passed = before.lines_passed;
            scanner->unclosed_size = before.unclosed_size;
            break;
        }
        reader->line.size = (size_t)(next.start + next.size - reader->line.start);
        ok = row_join_add(&reader->join, row, from, 0);
    }
    *field_count = row_join_finish(&reader->join, row);
    return ok || FAIL_MEMORY(error);
}

/* A result that its declaration refuses is left out. */
static bool add_calculated(struct series_reader *reader, size_t field_count, struct error *error) {
    bson_t plain;
    if (!prototype_first_calculated(reader->type.prototype) ||
        !bson_init_static(&plain, reader->row.data, reader->row.size))
        return true;
    bson_t *row = bson_copy(&plain);
    bson_t absent = BSON_INITIALIZER;
    field_count += calculated_append(reader->type.prototype, row, &absent, &(struct problems){0});
    reader->row.size = 0;
    bool ok =
        (buffer_append(&reader->row, bson_get_data(row), row->len - 1) || FAIL_MEMORY(error)) &&
        series_row_finish(&reader->row, field_count, &reader->type, error);
    bson_destroy(&absent);
    bson_destroy(row);
    return ok;
}

static bool make_row(struct series_reader *reader, struct error *error) {
    int64_t ns = 0;
    if (reader->line.has_time && __builtin_mul_overflow(reader->line.time, reader->unit_ns, &ns))
        return FAIL(error, "the time is outside the years 1678 to 2262; is the precision right?");
    reader->more_ns = (ns % MS_IN_NS + MS_IN_NS) % MS_IN_NS;
    int64_t ms = reader->line.has_time ? ns / MS_IN_NS - (ns % MS_IN_NS < 0) : reader->arrival_ms;
    size_t field_count = reader->line.field_count;
    return (series_row_begin(&reader->row, ms) || FAIL_MEMORY(error)) &&
           series_append_fields(&reader->row, &reader->line, error) &&
           (!next_looks_alike(reader) || join_next_lines(reader, &field_count, error)) &&
           series_row_finish(&reader->row, field_count, &reader->type, error) &&
           add_calculated(reader, field_count, error);
}

enum line_outcome series_reader_next(struct series_reader *reader, struct error *error) {
    enum line_outcome outcome;
    while ((outcome = line_scan(&reader->scanner, &reader->line, error)) == LINE_REMARK)
        continue;
    return outcome != LINE_READ || (follow_key(reader, error) && make_row(reader, error))
               ? outcome
               : LINE_BAD;
}

void series_reader_free(struct series_reader *reader) {
    line_scanner_free(&reader->scanner);
    buffer_free(&reader->row);
    row_join_free(&reader->join);
}

/* Equal readings within one millisecond are no repeats, unless their times are equal too. */
static bool count_occurrence(struct int_map *seen, struct point *point, int64_t more_ns) {
    uint64_t reading = row_hash(point->row) + XXH3_64bits(point->device, strlen(point->device));
    uint64_t exact = XXH3_64bits_withSeed(&more_ns, sizeof more_ns, reading);
    int64_t occurrence = int_map_get(seen, exact);
    if (occurrence == 0) {
        int64_t *count = int_map_at(seen, reading);
        occurrence = count ? ++*count : 0;
        int64_t *own = count ? int_map_at(seen, exact) : NULL;
        if (!own)
            return false;
        *own = occurrence;
    }
    point->occurrence = (uint16_t)MIN_OF(occurrence, UINT16_MAX);
    return true;
}

bool series_decode(struct series_reader *reader, const struct point_sink *sink,
                   struct decode_result *result) {
    struct id_origin source = source_of_series();
    struct int_map seen = {0};
    struct error cause;
    bool ok = true;
    enum line_outcome outcome;
    for (uint32_t index = 0; ok && (outcome = series_reader_next(reader, &cause)) != LINES_ENDED;
         index++) {
        if (outcome == LINE_BAD) {
            problems_add(&result->problems, "line %zu: %s", reader->line.number, cause.message);
            ok = cause.code != ERROR_MEMORY;
            continue;
        }
        struct point point = {.type = &reader->type,
                              .device = reader->name.id,
                              .gateway = reader->gateway,
                              .index = index,
                              .has_device_time = reader->line.has_time,
                              .row = reader->row.data,
                              .source = &source,
                              .counters = prototype_counters(reader->type.prototype),
                              .tags = reader->name.tags};
        result->points++;
        if (sink->note_device)
            sink->note_device(sink->context, point.device);
        ok = !sink->accept || (sink->wants && !sink->wants(sink->context, point.device)) ||
             ((reader->unit_ns >= MS_IN_NS || count_occurrence(&seen, &point, reader->more_ns)) &&
              sink->accept(sink->context, &point));
    }
    int_map_free(&seen);
    return ok;
}
