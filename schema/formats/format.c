#include "schema/formats/format.h"

#include "base/text.h"

#include <ctype.h>

const char *const FORMAT_NAMES[] = {"json",   "value", "csv",    "xml",  "senml", "cbor",
                                    "influx", "nmea",  "binary", "file", "raw",   NULL};

const struct format FORMATS[] = {
    {format_parse_json, .is_text = true},
    {format_parse_value, .is_text = true},
    {format_parse_csv, .is_text = true},
    {format_parse_xml, .is_text = true},
    {format_parse_senml, .is_text = true, .wraps = true},
    {format_parse_cbor, .is_text = false},
    {format_parse_influx, .is_text = true, .wraps = true},
    {format_parse_nmea, .is_text = true, .wraps = true},
    {format_parse_binary, .is_text = false},
    {format_parse_json, .is_file = true, .unwraps = true},
    {NULL, .is_file = true},
};

bool format_takes_as_file(const struct format *format, const uint8_t *payload, size_t size) {
    const char *text = (const char *)payload;
    text_trim(&text, &size);
    size_t at = size > 0 && text[0] == '[';
    bool may_be_json = true;
    for (const char *sign = "{\""; *sign; sign++, at++) {
        while (at < size && isspace((unsigned char)text[at]))
            at++;
        may_be_json = may_be_json && at < size && text[at] == *sign;
    }
    return format->is_file && !(format->unwraps && may_be_json);
}

bool format_weigh(struct payload *payload, size_t weight, struct error *error) {
    payload->weight += weight;
    return payload->weight_max == 0 || payload->weight <= payload->weight_max ||
           FAIL(error, TOO_MANY_VALUES);
}

bool format_add_reading(struct payload *payload, json_t *list, json_t *reading,
                        struct error *error) {
    payload->was_long =
        payload->was_long || (payload->is_batch && payload->weight > WEIGHT_LONG_BATCH);
    if (!payload->was_long || !reading)
        return json_array_append_new(list, reading) == 0 || FAIL_MEMORY(error);
    payload->weight = 0;
    bool ok =
        json_array_clear(list) == 0 && (!payload->take || payload->take(payload->context, reading));
    json_decref(reading);
    return ok;
}

json_t *format_result(json_t *tree, bool ok) {
    if (!ok)
        json_decref(tree);
    return ok ? tree : NULL;
}

json_t *format_text(const char *text, size_t size, struct error *error) {
    json_t *string = json_stringn(text ? text : "", size);
    if (!string)
        error_set(error, "the payload is not UTF-8; set \"charset\" in its type");
    return string;
}
