#include "schema/decode/file_payload.h"

#include "base/text.h"
#include "schema/formats/payload.h"
#include "schema/media/file_row.h"
#include "schema/media/wrapping.h"
#include "schema/values/key.h"

bool decode_file_facts(struct decoding *decoding, const struct file_facts *facts) {
    const struct field *declared = prototype_first_media(decoding->rules.prototype);
    if (!declared)
        declared = prototype_first_media(decoding->usual_prototype);
    bool is_named = decoding->nests || decoding->rules.type->field;
    char name[FIELD_NAME_MAX + 1];
    char key[KEY_SIZE];
    text_format(name, sizeof name, "%s", is_named ? decoding->field : declared->name);
    key_escape(name, true, key);
    bson_t row = BSON_INITIALIZER;
    decoding->point.expects_files = true;
    bool ok = BSON_APPEND_DATE_TIME(&row, "time", decoding->rules.arrival_ms) &&
              file_row_append(&row, key, facts) && decoding_emit(decoding, &row);
    bson_destroy(&row);
    return ok;
}

/* Other JSON is a file like any other. JSON that is cut short must not become one. */
static bool is_json_with_fields(const struct decoding *decoding, const char *text, size_t size) {
    const struct prototype *prototype = decoding->rules.prototype;
    if (format_takes_as_file(decoding->rules.type->format, (const uint8_t *)text, size))
        return false;
    for (const struct field *field = NULL; (field = prototype_next(prototype, field));) {
        const char *path = field->from ? field->from : field->name;
        char key[FIELD_NAME_MAX + 3];
        size_t length = text_format(key, sizeof key, "\"%.*s\"", (int)strcspn(path, ".["), path);
        if (memmem(text, size, key, length))
            return true;
    }
    return false;
}

bool decode_file_payload(struct decoding *decoding) {
    const struct message *message = decoding->origin.message;
    bool unwraps = decoding->rules.type->format->unwraps;
    struct bytes file = {message->payload, message->payload_size};
    if (unwraps && is_json_with_fields(decoding, (const char *)file.data, file.size))
        return decode_bytes(decoding, file.data, file.size);
    struct buffer room = {0};
    struct file_facts facts;
    struct error cause;
    bool whole = file_unwrap(unwraps ? WRAPPING_IF_IT_LOOKS_SO : WRAPPING_NEVER, &file, &room,
                             &facts, &cause);
    decoding->point.files = file.data;
    bool ok = whole ? decode_file_facts(decoding, &facts) : decoding_fail(decoding, &cause);
    buffer_free(&room);
    return ok;
}
