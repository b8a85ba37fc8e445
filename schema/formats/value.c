/* One value as the whole payload: a number, a word or any text. */
#include "schema/formats/payload.h"

#include "base/text.h"

#include <string.h>

json_t *format_parse_value(struct payload *payload, struct error *error) {
    static const char *const NO_VALUE[] = {"unavailable", "unknown", NULL};
    const struct field *field =
        prototype_find(payload->prototype, payload->field, strlen(payload->field));
    bool is_text = field && field->type == FIELD_STRING;
    if (!is_text && strchr("{[\"", payload->bytes[0]))
        return format_parse_json(payload, error);
    payload->spelling = SPELLING_TEXT;
    json_t *text = format_text(payload->bytes, payload->size, error);
    if (!text || is_text || text_find_word(NO_VALUE, json_string_value(text)) < 0)
        return text;
    json_decref(text);
    return json_null();
}
