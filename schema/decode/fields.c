#include "schema/decode/fields.h"

#include "base/text.h"
#include "schema/media/file_row.h"
#include "schema/media/wrapping.h"
#include "schema/types/value.h"
#include "schema/values/document.h"
#include "schema/values/key.h"

/* Where a value sits. */
struct place {
    size_t name_length;
    int depth;
    bool in_array;
    bool accept_undeclared;
    const struct field *sourced;
};

static bool refuse(struct field_writer *writer, struct place place, const char *cause) {
    char name[128];
    text_format(name, sizeof name, "%.*s", (int)place.name_length, writer->name);
    problems_add_field(writer->problems, name, cause);
    return false;
}

static bool append_value(struct field_writer *writer, bson_t *parent, const char *key,
                         json_t *value, struct place place);

static bool extend_name(struct field_writer *writer, struct place *place, const char *separator,
                        const char *part) {
    size_t separator_length = strlen(separator);
    size_t part_length = strlen(part);
    if (place->name_length + separator_length + part_length > FIELD_NAME_MAX) {
        problems_add(writer->problems, "a field name is longer than the limit of %d bytes",
                     FIELD_NAME_MAX);
        return false;
    }
    memcpy(writer->name + place->name_length, separator, separator_length + 1);
    memcpy(writer->name + place->name_length + separator_length, part, part_length + 1);
    place->name_length += separator_length + part_length;
    place->depth++;
    return true;
}

static void append_member(struct field_writer *writer, bson_t *parent, const char *name,
                          json_t *value, struct place place) {
    bool at_top = place.depth == 0;
    if (reading_has_used(writer->reading, name) ||
        !extend_name(writer, &place, at_top ? "" : ".", name))
        return;
    char key[KEY_SIZE];
    key_escape(name, at_top, key);
    /* See file_row.h. */
    if (!at_top && strcmp(name, "id") == 0 && json_is_string(value) &&
        file_id_parse(json_string_value(value), &(struct file_id){0}))
        text_format(key, sizeof key, "%%69d");
    (void)append_value(writer, parent, key, value, place);
}

static bool append_object(struct field_writer *writer, bson_t *parent, const char *key,
                          json_t *object, struct place place) {
    bson_t child = BSON_INITIALIZER;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        append_member(writer, &child, name, value, place);
    bool stored =
        (place.in_array || !bson_empty(&child)) && BSON_APPEND_DOCUMENT(parent, key, &child);
    bson_destroy(&child);
    return stored;
}

static bool append_array(struct field_writer *writer, bson_t *parent, const char *key,
                         json_t *array, struct place place) {
    if (!extend_name(writer, &place, "", PROTOTYPE_ITEMS))
        return false;
    place.in_array = true;
    place.accept_undeclared = true;
    bson_t child = BSON_INITIALIZER;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(array); i++) {
        char digits[16];
        const char *index;
        bson_uint32_to_string((uint32_t)i, &index, digits, sizeof digits);
        /* A missing item stays as null, so that the others keep their places. */
        ok = append_value(writer, &child, index, json_array_get(array, i), place) ||
             BSON_APPEND_NULL(&child, index);
    }
    ok = ok && BSON_APPEND_ARRAY(parent, key, &child);
    bson_destroy(&child);
    return ok;
}

static enum value_outcome append_file(struct field_writer *writer, bson_t *parent, const char *key,
                                      json_t *value, struct error *error) {
    struct bytes file = {(const uint8_t *)json_string_value(value), json_string_length(value)};
    if (json_is_null(value) || (file.data && value_is_gap((const char *)file.data, true)))
        return VALUE_ABSENT;
    struct buffer room = {0};
    struct file_facts facts;
    bool ok = (file.data || FAIL(error, "a file must be sent as base64 text")) &&
              file_unwrap(WRAPPING_ALWAYS, &file, &room, &facts, error) &&
              ((buffer_reserve(writer->files, file.size) && file_row_append(parent, key, &facts) &&
                buffer_append(writer->files, file.data, file.size)) ||
               FAIL_MEMORY(error));
    buffer_free(&room);
    return ok ? VALUE_STORED : VALUE_REFUSED;
}

/* An empty cell only says that there is no new reading. */
static void note_absent(struct field_writer *writer, json_t *value, struct place place) {
    const char *text = json_string_value(value);
    if (!place.in_array && (!text || text[strspn(text, " \t")]) &&
        writer->absent->len + place.name_length < writer->absent_size_max)
        (void)bson_append_utf8(writer->absent, INDEX_KEY(writer->absent_count++), -1, writer->name,
                               (int)place.name_length);
}

static bool append_value(struct field_writer *writer, bson_t *parent, const char *key,
                         json_t *value, struct place place) {
    struct error error;
    if (place.depth > NESTING_MAX) {
        error_set(&error, "nested deeper than the limit of %d levels", NESTING_MAX);
        return refuse(writer, place, error.message);
    }
    const struct field *field = prototype_find(writer->prototype, writer->name, place.name_length);
    if (field && (field->from || field->calculation) && field != place.sourced)
        return false;
    char digits[REAL_TEXT_SIZE];
    json_t *mapped =
        field && field->map ? json_object_get(field->map, value_text(value, digits)) : NULL;
    value = mapped ? mapped : value;
    enum field_type type = field ? field->type : FIELD_ANY;
    if (json_is_object(value) && (type == FIELD_ANY || type == FIELD_OBJECT)) {
        place.accept_undeclared = place.accept_undeclared || (field && type == FIELD_ANY);
        return append_object(writer, parent, key, value, place);
    }
    if (!field && !place.accept_undeclared)
        return false;
    bool stored;
    if (json_is_array(value) && (type == FIELD_ANY || type == FIELD_ARRAY)) {
        stored = append_array(writer, parent, key, value, place);
    } else {
        enum value_outcome outcome =
            type == FIELD_MEDIA
                ? append_file(writer, parent, key, value, &error)
                : value_append(parent, key, value, field, writer->reading->spelling, &error);
        if (outcome == VALUE_ABSENT && type != FIELD_MEDIA)
            note_absent(writer, value, place);
        stored = outcome == VALUE_REFUSED ? refuse(writer, place, error.message)
                                          : outcome == VALUE_STORED;
    }
    writer->field_count += stored && !place.in_array;
    return stored;
}

void fields_append(struct field_writer *writer, bson_t *row, const char *name, json_t *value) {
    append_member(writer, row, name, value,
                  (struct place){.accept_undeclared = !writer->drop_undeclared});
}

void fields_append_sourced(struct field_writer *writer, bson_t *row, const struct field *field,
                           json_t *value) {
    append_member(writer, row, field->name, value,
                  (struct place){.accept_undeclared = !writer->drop_undeclared, .sourced = field});
}
