/* One value as the whole payload: a number, a word or any text. */
#include "schema/formats/payload.h"

#include "base/text.h"
#include "schema/values/json_text.h"

#include <string.h>

/* Broken JSON must not pass for text, but "[warn] low" is text. */
static bool was_meant_as_json(const struct payload *payload) {
    size_t at = 0;
    while (at < payload->size && strchr("[{ \t\r\n", payload->bytes[at]))
        at++;
    if (at == 0)
        return false;
    if (at == payload->size || (payload->bytes[at] == '"' && memchr(payload->bytes, '{', at)))
        return true;
    json_error_t problem;
    json_t *root = json_text_parse(payload->bytes, payload->size, 0, &problem);
    json_decref(root);
    return !root && (json_error_code(&problem) == json_error_premature_end_of_input ||
                     json_error_code(&problem) == json_error_stack_overflow);
}

json_t *format_parse_value(struct payload *payload, struct error *error) {
    static const char *const NO_VALUE[] = {"unavailable", "unknown", NULL};
    const struct field *field =
        prototype_find(payload->prototype, payload->field, strlen(payload->field));
    bool is_text = field && field->type == FIELD_STRING;
    if (!is_text && strchr("{[\"", payload->bytes[0])) {
        json_t *tree = format_parse_json(payload, error);
        if (tree || !format_weigh(payload, 0, error) || was_meant_as_json(payload))
            return tree;
    }
    payload->spelling = SPELLING_TEXT;
    json_t *text = format_text(payload->bytes, payload->size, error);
    if (!text || is_text || text_find_word(NO_VALUE, json_string_value(text)) < 0)
        return text;
    json_decref(text);
    return json_null();
}
