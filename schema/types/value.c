#include "schema/types/value.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* What loggers and spreadsheets write into an empty cell. */
static const char *const GAPS[] = {"",         "NA",        "N/A", "#N/A", "null",
                                   "nan",      "-nan",      "inf", "-inf", "+inf",
                                   "infinity", "-infinity", "ovf", "-ovf", NULL};
/* These could be text, so they mean no value only in a number or boolean. */
static const char *const NO_VALUE[] = {"unavailable", "unknown", "none",    "-",
                                       "--",          "#DIV/0!", "#VALUE!", "#REF!",
                                       "#NUM!",       "#NAME?",  "#NULL!",  NULL};
static const char *const TRUE_WORDS[] = {"true", "on", "1", NULL};
static const char *const FALSE_WORDS[] = {"false", "off", "0", NULL};

enum { WORD_SIZE = 128 };

const char *value_text(json_t *value, char digits[REAL_TEXT_SIZE]) {
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_integer(value))
        text_format(digits, REAL_TEXT_SIZE, "%" PRId64, (int64_t)json_integer_value(value));
    else if (json_is_real(value))
        number_format(json_real_value(value), digits);
    else
        return json_string_value(value);
    return digits;
}

/* Text without its padding; false if it is not short text. */
static bool read_word(json_t *value, char word[WORD_SIZE]) {
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    if (!text)
        return false;
    text_trim(&text, &size);
    if (size >= WORD_SIZE || memchr(text, '\0', size))
        return false;
    memcpy(word, text, size);
    word[size] = '\0';
    return true;
}

bool value_is_gap(const char *word, bool in_number) {
    return text_find_word(GAPS, word) >= 0 || (in_number && text_find_word(NO_VALUE, word) >= 0);
}

static enum value_outcome absent_or_refused(const char *word) {
    return value_is_gap(word, true) ? VALUE_ABSENT : VALUE_REFUSED;
}

enum field_type value_infer(json_t *value, enum spelling spelling) {
    if (json_is_number(value))
        return FIELD_NUMBER;
    if (json_is_boolean(value))
        return FIELD_BOOLEAN;
    if (json_is_null(value))
        return FIELD_ANY;
    char word[WORD_SIZE];
    struct number number;
    if (spelling == SPELLING_TYPED || !read_word(value, word))
        return FIELD_STRING;
    if (number_parse(word, spelling, &number))
        return number_looks_like_code(word, number) ? FIELD_STRING : FIELD_NUMBER;
    if (value_is_gap(word, false))
        return FIELD_ANY;
    return text_find_word((const char *[]){"true", "false", NULL}, word) >= 0 ? FIELD_BOOLEAN
                                                                              : FIELD_STRING;
}

static enum value_outcome scale(const struct field *field, struct number *number) {
    if (!field || !field_is_scaled(field))
        return VALUE_STORED;
    /* Fifteen digits, so that 217 times 0.1 is 21.7 and not 21.700000000000003. */
    char digits[REAL_TEXT_SIZE];
    text_format(digits, sizeof digits, "%.15g", number->real * field->scale + field->offset);
    return number_parse(digits, SPELLING_TEXT, number) ? VALUE_STORED : VALUE_REFUSED;
}

static enum value_outcome read_number(json_t *value, const struct field *field,
                                      enum spelling spelling, struct number *number) {
    *number = (struct number){json_is_integer(value), json_integer_value(value),
                              json_number_value(value)};
    char word[WORD_SIZE];
    if (!json_is_number(value)) {
        if (!read_word(value, word))
            return VALUE_REFUSED;
        if (!number_parse(word, spelling, number))
            return absent_or_refused(word);
    }
    return scale(field, number);
}

enum value_outcome value_as_real(json_t *value, const struct field *field, enum spelling spelling,
                                 double *real) {
    struct number number;
    enum value_outcome outcome = read_number(value, field, spelling, &number);
    *real = number.real;
    return json_is_null(value) ? VALUE_ABSENT : outcome;
}

static enum value_outcome appended(bool ok) {
    return ok ? VALUE_STORED : VALUE_REFUSED;
}

static enum value_outcome append_number(bson_t *parent, const char *key, struct number number) {
    if (!number.is_integer)
        return appended(BSON_APPEND_DOUBLE(parent, key, number.real));
    if (number.integer >= INT32_MIN && number.integer <= INT32_MAX)
        return appended(BSON_APPEND_INT32(parent, key, (int32_t)number.integer));
    return appended(BSON_APPEND_INT64(parent, key, number.integer));
}

static enum value_outcome append_boolean(bson_t *parent, const char *key, json_t *value) {
    bool truth = json_is_true(value) || json_number_value(value) == 1;
    char word[WORD_SIZE];
    if (read_word(value, word)) {
        truth = text_find_word(TRUE_WORDS, word) >= 0;
        if (!truth && text_find_word(FALSE_WORDS, word) < 0)
            return absent_or_refused(word);
    } else if (!truth && !json_is_false(value) &&
               !(json_is_number(value) && json_number_value(value) == 0)) {
        return VALUE_REFUSED;
    }
    return appended(BSON_APPEND_BOOL(parent, key, truth));
}

static enum value_outcome append_text(bson_t *parent, const char *key, json_t *value,
                                      enum spelling spelling) {
    char word[WORD_SIZE];
    if (spelling != SPELLING_TYPED && read_word(value, word) && value_is_gap(word, false))
        return VALUE_ABSENT;
    const char *text = value_text(value, word);
    return appended(text &&
                    bson_append_utf8(parent, key, -1, text,
                                     json_is_string(value) ? (int)json_string_length(value) : -1));
}

static enum value_outcome make_whole(struct number *number) {
    if (number->is_integer)
        return VALUE_STORED;
    if (number->real != floor(number->real) || fabs(number->real) >= 0x1p63)
        return VALUE_REFUSED;
    *number = (struct number){true, (int64_t)number->real, number->real};
    return VALUE_STORED;
}

static void describe_mismatch(json_t *value, enum field_type type, struct error *error) {
    char digits[REAL_TEXT_SIZE];
    char shown[WORD_SIZE];
    const char *text = value_text(value, digits);
    const char *quote = json_is_string(value) ? "\"" : "";
    if (!text)
        text = json_is_array(value) ? "an array" : "an object";
    text_format(shown, sizeof shown, "%s%s%s", quote, text, quote);
    error_set(error, "%s is not of the type %s", shown, field_type_name(type));
}

enum value_outcome value_append(bson_t *parent, const char *key, json_t *value,
                                const struct field *field, enum spelling spelling,
                                struct error *error) {
    enum field_type type =
        field && field->type != FIELD_ANY ? field->type : value_infer(value, spelling);
    if (json_is_null(value) || type == FIELD_ANY)
        return VALUE_ABSENT;
    enum value_outcome outcome = VALUE_REFUSED;
    if (type == FIELD_NUMBER || type == FIELD_INTEGER) {
        struct number number;
        outcome = read_number(value, field, spelling, &number);
        if (outcome == VALUE_STORED && type == FIELD_INTEGER)
            outcome = make_whole(&number);
        if (outcome == VALUE_STORED && field &&
            (number.real < field->min || number.real > field->max)) {
            bool low = number.real < field->min;
            error_set(error, "%.15g is %s %.15g", number.real,
                      low ? "below the minimum" : "above the maximum",
                      low ? field->min : field->max);
            return VALUE_REFUSED;
        }
        if (outcome == VALUE_STORED)
            outcome = append_number(parent, key, number);
    } else if (type == FIELD_BOOLEAN) {
        outcome = append_boolean(parent, key, value);
    } else if (type == FIELD_STRING) {
        outcome = append_text(parent, key, value, spelling);
    }
    if (outcome == VALUE_REFUSED)
        describe_mismatch(value, type, error);
    return outcome;
}
