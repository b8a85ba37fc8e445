#include "cli/import/column.h"

#include "base/text.h"
#include "cli/import/record.h"
#include "schema/types/value.h"

static const char *const BOOLEANS[] = {"false", "true", NULL};

void column_survey(struct column *column, const char *text, bool is_number,
                   struct marks_seen *in_file) {
    struct number number;
    if (is_number) {
        column->numbers++;
    } else if (number_parse(text, SPELLING_POINT, &number)) {
        enum decimal_mark mark = number_decimal_mark(text);
        column->numbers++;
        column->codes += number_looks_like_code(text, number);
        column->marks.count[mark]++;
        in_file->count[mark]++;
    } else if (text_find_word(BOOLEANS, text) >= 0) {
        column->booleans++;
    } else if (!value_is_gap(text, true)) {
        column->words++;
    }
}

static enum decimal_mark prevailing(const struct marks_seen *seen) {
    if (seen->count[MARK_POINT] + seen->count[MARK_COMMA] == 0)
        return MARK_NONE;
    return seen->count[MARK_COMMA] > seen->count[MARK_POINT] ? MARK_COMMA : MARK_POINT;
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
    if (column->numbers > 0)
        return column->codes == 0 && column->numbers >= column->words + column->booleans
                   ? FIELD_NUMBER
                   : FIELD_STRING;
    if (column->words > 0)
        return FIELD_STRING;
    return column->booleans > 0 ? FIELD_BOOLEAN : FIELD_ANY;
}

bool column_settle(struct column *column, const struct marks_seen *in_file,
                   enum decimal_mark presumed) {
    column->type = type_of(column);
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

json_t *column_value(struct column *column, const char *text, struct cell cell,
                     struct error *error) {
    struct number number;
    bool is_open = column->type == FIELD_ANY;
    if ((column->type == FIELD_NUMBER || is_open) &&
        number_parse(text, cell.is_number ? SPELLING_TEXT : column->spelling, &number) &&
        !(is_open && number_looks_like_code(text, number)))
        return as_number(column, number, error);
    if (!column->is_verbatim && value_is_gap(text, column->type != FIELD_STRING))
        return json_null();
    int truth = column->type == FIELD_BOOLEAN || is_open ? text_find_word(BOOLEANS, text) : -1;
    if (truth >= 0)
        return json_boolean(truth);
    json_t *value = column_text(column, text, cell.size, error);
    if (!value || column->type != FIELD_NUMBER)
        return value;
    error_set(error, "\"%.60s\" is not a number%s", text,
              column->field ? "" : "; --text keeps a column as text");
    return NULL;
}

bool column_parse_array(struct column *column, const char *text) {
    json_decref(column->array);
    return (column->array = json_loads(text, JSON_ALLOW_NUL, NULL)) != NULL;
}

void column_free(struct column *column) {
    json_decref(column->array);
    json_decref(column->integer);
    json_decref(column->real);
    json_decref(column->text);
}
