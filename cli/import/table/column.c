#include "cli/import/table/column.h"

#include "base/text.h"
#include "cli/import/records/record.h"
#include "schema/types/value.h"
#include "schema/values/json_text.h"
#include <ctype.h>
#include <string.h>

static const char *const BOOLEANS[] = {"false", "true", NULL};

/* As a display shows a missing number: "--.-" or "---". */
static bool is_dashes(const char *text) {
    size_t length = strspn(text, "-.,_");
    return length > 1 && *text == '-' &&
           (!text[length] || text[length] == ' ' || (unsigned char)text[length] >= 0x80);
}

/* Splits "21.5 °C" or "950W". Seat 12A has no unit, so joined letters must be a well-known one. */
static bool split_unit(const char *text, char number[REAL_TEXT_SIZE], const char **unit) {
    static const char *const JOINED[] = {"V",  "mV",  "mA",  "W",   "kW", "Wh",  "kWh",
                                         "Hz", "hPa", "Pa",  "bar", "mm", "cm",  "km",
                                         "kg", "ms",  "ppm", "lx",  "dB", "dBm", NULL};
    size_t length = strspn(text, "0123456789+-.,");
    *unit = text + length;
    const char *spaced = text_after(*unit, " ");
    spaced = spaced ? spaced : text_after(*unit, "\u00A0");
    *unit = spaced ? spaced : *unit;
    if (length == 0 || length >= REAL_TEXT_SIZE || !**unit || strlen(*unit) >= UNIT_SIZE ||
        strchr(*unit, ' '))
        return false;
    memcpy(number, text, length);
    number[length] = '\0';
    return **unit == '%' || (unsigned char)**unit >= 0x80 ||
           (spaced ? isalpha((unsigned char)**unit) : text_find_word(JOINED, *unit) >= 0);
}

static void count(struct kinds_seen *kinds, struct kinds_seen cell) {
    if (kinds)
        *kinds = (struct kinds_seen){kinds->numbers + cell.numbers, kinds->codes + cell.codes,
                                     kinds->booleans + cell.booleans, kinds->words + cell.words};
}

void column_survey(struct column *column, const char *text, bool is_number, struct kinds_seen *own,
                   struct marks_seen *in_file) {
    struct kinds_seen cell = {is_number};
    struct number number;
    char bare[REAL_TEXT_SIZE];
    const char *unit = NULL;
    if (!is_number &&
        (number_parse(text, SPELLING_POINT, &number) ||
         (split_unit(text, bare, &unit) && number_parse(bare, SPELLING_POINT, &number)))) {
        enum decimal_mark mark = number_decimal_mark(unit ? bare : text);
        cell = (struct kinds_seen){1, !unit && number_looks_like_code(text, number)};
        column->marks.count[mark]++;
        in_file->count[mark]++;
        if (unit && column->with_unit++ == 0)
            text_format(column->unit, sizeof column->unit, "%s", unit);
        column->mixes_units = column->mixes_units || (unit && strcmp(unit, column->unit) != 0);
    } else if (!is_number) {
        cell.booleans = text_find_word(BOOLEANS, text) >= 0;
        cell.words = !cell.booleans && !value_is_gap(text, true) && !is_dashes(text);
        if (cell.words && !column->word[0])
            text_format(column->word, sizeof column->word, "%s", text);
        column->has_several_words =
            column->has_several_words || (cell.words && strcmp(column->word, text) != 0);
    }
    count(&column->kinds, cell);
    count(own, cell);
}

static enum decimal_mark prevailing(const struct marks_seen *seen) {
    if (seen->count[MARK_POINT] + seen->count[MARK_COMMA] == 0)
        return MARK_NONE;
    return seen->count[MARK_COMMA] > seen->count[MARK_POINT] ? MARK_COMMA : MARK_POINT;
}

static enum field_type type_by_kinds(struct kinds_seen kinds) {
    if (kinds.numbers > 0)
        return kinds.codes == 0 && kinds.numbers >= kinds.words + kinds.booleans ? FIELD_NUMBER
                                                                                 : FIELD_STRING;
    if (kinds.words > 0)
        return FIELD_STRING;
    return kinds.booleans > 0 ? FIELD_BOOLEAN : FIELD_ANY;
}

static enum field_type type_of(const struct column *column) {
    if (column->is_text || column->is_verbatim)
        return FIELD_STRING;
    if (column->field && column->field->type == FIELD_ANY)
        return FIELD_ANY;
    if (column->field)
        return column->field->type == FIELD_NUMBER || column->field->type == FIELD_INTEGER
                   ? FIELD_NUMBER
                   : FIELD_STRING;
    struct kinds_seen kinds = column->kinds;
    if (column->mixes_units) {
        kinds.numbers -= column->with_unit;
        kinds.words += column->with_unit;
    }
    return type_by_kinds(kinds);
}

bool column_settle(struct column *column, const struct marks_seen *in_file,
                   enum decimal_mark presumed) {
    column->type = type_of(column);
    bool is_of_codes = column->kinds.codes > 0 && column->kinds.words == 0;
    column->differs_by_series = !column->is_text && !column->is_verbatim && !column->field &&
                                !column->mixes_units && !is_of_codes;
    enum decimal_mark mark = prevailing(&column->marks);
    if (mark == MARK_NONE)
        mark = prevailing(in_file);
    if (mark == MARK_NONE && column->marks.count[MARK_UNSURE_COMMA] > 0)
        mark = presumed;
    column->spelling = mark == MARK_COMMA ? SPELLING_COMMA : SPELLING_POINT;
    /* 998 and then 1.002, in a file that would have decimal commas. */
    bool may_group = presumed == MARK_COMMA && column->marks.count[MARK_UNSURE_POINT] > 0 &&
                     column->marks.count[MARK_NONE] > 0;
    return mark != MARK_NONE || column->type != FIELD_NUMBER ||
           (column->marks.count[MARK_UNSURE_COMMA] == 0 && !may_group);
}

static json_t *checked(json_t *value, int result, struct error *error) {
    if (result == 0)
        return value;
    (void)FAIL_MEMORY(error);
    return NULL;
}

json_t *column_text(struct column *column, const char *text, size_t size, struct error *error) {
    if (!bson_utf8_validate(text, size, false)) {
        error_set(error, NOT_UTF8);
        return NULL;
    }
    if (!column->text)
        column->text = json_string("");
    return checked(column->text, json_string_setn_nocheck(column->text, text, size), error);
}

static json_t *as_number(struct column *column, struct number number, struct error *error) {
    if (!column->integer)
        column->integer = json_integer(0);
    if (!column->real)
        column->real = json_real(0);
    return number.is_integer
               ? checked(column->integer, json_integer_set(column->integer, number.integer), error)
               : checked(column->real, json_real_set(column->real, number.real), error);
}

static bool read_number(const struct column *column, const char *text, struct cell cell,
                        struct number *number) {
    char bare[REAL_TEXT_SIZE];
    const char *unit;
    return number_parse(text, cell.is_number ? SPELLING_TEXT : column->spelling, number) ||
           (column->unit[0] && !column->mixes_units && split_unit(text, bare, &unit) &&
            strcmp(unit, column->unit) == 0 && number_parse(bare, column->spelling, number));
}

json_t *column_value(struct column *column, const char *text, struct cell cell,
                     struct kinds_seen *own, struct error *error) {
    struct number number;
    enum field_type type = own && column->differs_by_series ? type_by_kinds(*own) : column->type;
    bool is_open = type == FIELD_ANY;
    if ((type == FIELD_NUMBER || is_open) && read_number(column, text, cell, &number) &&
        !(is_open && column->type != FIELD_NUMBER && number_looks_like_code(text, number))) {
        /* A device that the survey has not met is held to its first number. */
        if (is_open)
            count(own, (struct kinds_seen){.numbers = 1});
        return as_number(column, number, error);
    }
    if (!column->is_verbatim &&
        (value_is_gap(text, type != FIELD_STRING) || (!column->is_text && is_dashes(text))))
        return json_null();
    int truth = type == FIELD_BOOLEAN || is_open ? text_find_word(BOOLEANS, text) : -1;
    if (truth >= 0)
        return json_boolean(truth);
    json_t *value = column_text(column, text, cell.size, error);
    if (!value || type != FIELD_NUMBER)
        return value;
    error_set(error, "\"%.60s\" is not a number; --missing names a word for no value%s", text,
              column->field ? "" : ", and --text keeps a column as text");
    return NULL;
}

bool column_parse_array(struct column *column, const char *text) {
    json_decref(column->array);
    return (column->array = json_text_parse(text, strlen(text), JSON_ALLOW_NUL, NULL)) != NULL;
}

void column_free(struct column *column) {
    json_decref(column->array);
    json_decref(column->integer);
    json_decref(column->real);
    json_decref(column->text);
}
