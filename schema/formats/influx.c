/* InfluxDB's line protocol: measurement,tag=text field=value,field=value time */
#include "schema/formats/payload.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <string.h>

struct scanner {
    struct payload *payload;
    const char *at;
    const char *end;
    struct buffer word; /* the last that was scanned, with a NUL that its size does not count */
    struct error *error;
};

static bool is_one_of(char c, const char *characters) {
    return c != '\0' && strchr(characters, c);
}

static bool take(struct scanner *scanner, const char *characters) {
    bool found = scanner->at < scanner->end && is_one_of(*scanner->at, characters);
    scanner->at += found;
    return found;
}

static void skip(struct scanner *scanner, const char *characters) {
    while (take(scanner, characters))
        continue;
}

static char *word_of(struct scanner *scanner) {
    return (char *)scanner->word.data;
}

/* The word buffer is as large as the payload. */
static void scan(struct scanner *scanner, const char *stops, const char *escapes) {
    scanner->word.size = 0;
    while (scanner->at < scanner->end && !is_one_of(*scanner->at, stops)) {
        scanner->at += *scanner->at == '\\' && scanner->at + 1 < scanner->end &&
                       is_one_of(scanner->at[1], escapes);
        word_of(scanner)[scanner->word.size++] = *scanner->at++;
    }
    word_of(scanner)[scanner->word.size] = '\0';
}

static json_t *scan_text(struct scanner *scanner, const char *stops, const char *escapes) {
    scan(scanner, stops, escapes);
    return format_text(word_of(scanner), scanner->word.size, scanner->error);
}

static json_t *read_bare(char *word, size_t size) {
    int truth = text_find_word((const char *[]){"f", "false", "t", "true", NULL}, word);
    int64_t integer;
    double real;
    if (truth >= 0)
        return json_boolean(truth >= 2);
    if (text_find_word((const char *[]){"nan", "-nan", "inf", "-inf", "+inf", NULL}, word) >= 0)
        return json_null();
    if (parse_real(word, &real))
        return json_real(real);
    if (size < 2 || !is_one_of(word[size - 1], "iu") ||
        strspn(word + (*word == '-'), "0123456789") != size - 1 - (*word == '-') ||
        !isdigit((unsigned char)word[size - 2]))
        return NULL;
    word[size - 1] = '\0';
    return parse_integer(word, &integer) ? json_integer(integer) : json_string(word);
}

static json_t *scan_field_value(struct scanner *scanner) {
    if (take(scanner, "\"")) {
        json_t *text = scan_text(scanner, "\"", "\"\\");
        return format_result(text, !text || take(scanner, "\"") ||
                                       FAIL(scanner->error, "a quote is not closed"));
    }
    scan(scanner, ", \r\n", "");
    json_t *value = read_bare(word_of(scanner), scanner->word.size);
    if (!value)
        error_set(scanner->error, "\"%.40s\" is not a value; text goes in double quotes",
                  word_of(scanner));
    return value;
}

static bool scan_pair(struct scanner *scanner, json_t *values, bool is_tag) {
    json_t *key = scan_text(scanner, "=, \r\n", "=, ");
    bool ok =
        key && ((scanner->word.size > 0 && take(scanner, "=")) ||
                FAIL(scanner->error, "expected a %s as name=value", is_tag ? "tag" : "field"));
    json_t *value = NULL;
    if (ok && format_weigh(scanner->payload, WEIGHT_KEY + WEIGHT_TEXT, scanner->error))
        value = is_tag ? scan_text(scanner, ", \r\n", "=, ") : scan_field_value(scanner);
    ok = value && (json_object_set_new(values, json_string_value(key), value) == 0 ||
                   FAIL_MEMORY(scanner->error));
    json_decref(key);
    return ok;
}

static bool scan_values(struct scanner *scanner, json_t *reading) {
    json_t *values = json_object_get(reading, WRAPPED_VALUES);
    while (take(scanner, ","))
        if (!scan_pair(scanner, values, true))
            return false;
    skip(scanner, " ");
    do {
        if (!scan_pair(scanner, values, false))
            return false;
    } while (take(scanner, ","));
    skip(scanner, " ");
    scan(scanner, " \r\n", "");
    int64_t time;
    skip(scanner, " \r");
    if ((scanner->word.size > 0 && !parse_integer(word_of(scanner), &time)) ||
        (scanner->at < scanner->end && *scanner->at != '\n'))
        return FAIL(scanner->error, "only a whole number, the time, may follow the fields");
    return scanner->word.size == 0 ||
           json_object_set_new(reading, WRAPPED_TIME, json_integer(time)) == 0 ||
           FAIL_MEMORY(scanner->error);
}

static bool scan_line(struct scanner *scanner, json_t *readings) {
    json_t *measurement = scan_text(scanner, ", \r\n", ", ");
    if (!measurement)
        return false;
    json_t *reading =
        json_pack("{sos{}sn}", "measurement", measurement, WRAPPED_VALUES, WRAPPED_TIME);
    bool ok = (reading || FAIL_MEMORY(scanner->error)) &&
              format_weigh(scanner->payload, WEIGHT_WRAPPING, scanner->error) &&
              scan_values(scanner, reading);
    return format_result(reading, ok) &&
           format_add_reading(scanner->payload, readings, reading, scanner->error);
}

json_t *format_parse_influx(struct payload *payload, struct error *error) {
    struct scanner scanner = {payload, payload->bytes, payload->bytes + payload->size, {0}, error};
    json_t *readings = json_array();
    bool ok = (readings && buffer_reserve(&scanner.word, payload->size + 1)) || FAIL_MEMORY(error);
    for (size_t line = 1; ok && scanner.at < scanner.end; line++) {
        skip(&scanner, " \t\r");
        if (take(&scanner, "#"))
            scan(&scanner, "\n", "");
        else if (scanner.at < scanner.end && *scanner.at != '\n')
            ok = scan_line(&scanner, readings) || FAIL_AT(error, "line %zu", line);
        (void)take(&scanner, "\n");
    }
    buffer_free(&scanner.word);
    return format_result(readings, ok);
}
