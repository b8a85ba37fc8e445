#include "cli/import/table/header.h"

#include "base/text.h"
#include "cli/import/time/time_keys.h"
#include "schema/time/dates.h"

enum { ROWS_SEARCHED = 100 };

struct looks {
    size_t numbers;
    size_t dates;
    bool names_time;
};

static struct looks look_at(const struct cell_row *row) {
    struct looks looks = {0};
    for (size_t i = 0; i < row->count; i++) {
        const char *text = cell_text(row, i);
        struct number number;
        if (number_parse(text, SPELLING_POINT, &number))
            looks.numbers++;
        else if (date_is_spelled(text))
            looks.dates++;
        else if (time_is_usual_name(text))
            looks.names_time = true;
    }
    return looks;
}

bool row_is_wordy(const struct cell_row *row) {
    struct looks looks = look_at(row);
    return looks.numbers + looks.dates == 0;
}

/* As Campbell's loggers and InfluxDB put above a header. */
bool row_is_annotation(const struct cell_row *row) {
    return text_find_word((const char *[]){"TOA5", "#group", "#datatype", "#default", NULL},
                          cell_text(row, 0)) >= 0;
}

static size_t score_of(const struct header *header, const struct cell_row *row,
                       struct looks looks) {
    if (header->wanted_line > 0)
        return row->line == header->wanted_line;
    if (looks.dates > 0 || row->filled < 2 || row_is_annotation(row))
        return 0;
    if (looks.names_time)
        return 2 * row->filled;
    /* Words that come below data as wide as they are, are a note or a bad row. */
    return 2 * looks.numbers < row->filled && row->filled > header->widest_data
               ? row->filled - looks.numbers
               : 0;
}

/* NULL when out of memory. */
static json_t *texts_of(const struct cell_row *row) {
    json_t *texts = json_array();
    for (size_t i = 0; texts && i < row->count; i++) {
        const char *name = cell_text(row, i);
        name += i == 0 && name[strspn(name, "# ")] ? strspn(name, "# ") : 0;
        if (json_array_append_new(texts, json_string_nocheck(name)) != 0) {
            json_decref(texts);
            return NULL;
        }
    }
    return texts;
}

static const char *text_at(json_t *row, size_t index) {
    const char *text = json_string_value(json_array_get(row, index));
    return text ? text : "";
}

bool row_starts_like(json_t *names, const struct cell_row *row) {
    size_t first = !*text_at(names, 0) && !*cell_text(row, 0);
    return *cell_text(row, first) && strcasecmp(cell_text(row, first), text_at(names, first)) == 0;
}

static void replace(json_t **held, json_t *next) {
    json_decref(*held);
    *held = next;
}

static bool adopt(struct header *header, const struct cell_row *row) {
    replace(&header->names, texts_of(row));
    replace(&header->rows, json_pack("[O]", header->names));
    replace(&header->above,
            header->previous_line + 1 == row->line ? json_incref(header->previous) : NULL);
    replace(&header->below, NULL);
    header->first_line = header->line = row->line;
    header->rows_fitting = 0;
    return header->rows != NULL;
}

static void note_neighbours(struct header *header, const struct cell_row *row, struct looks looks) {
    bool is_wordy =
        looks.numbers + looks.dates == 0 && !row_is_annotation(row) && *cell_text(row, 0) != '#';
    replace(&header->previous, is_wordy ? texts_of(row) : NULL);
    header->previous_line = row->line;
    if (header->names && row->line > header->line && row->line <= header->wanted_last_line) {
        header->line = row->line;
        header->out_of_memory = json_array_append_new(header->rows, texts_of(row)) != 0;
    } else if (header->names && row->line == header->line + 1) {
        replace(&header->below, json_incref(header->previous));
    }
}

bool header_consider(void *context, const struct cell_row *row) {
    struct header *header = context;
    struct looks looks = look_at(row);
    size_t score = score_of(header, row, looks);
    size_t width = json_array_size(header->names);
    /* Rows of data have come under the header that we have. */
    bool is_settled = header->rows_fitting > 1 && header->widest_data >= width &&
                      row->filled <= width && !looks.names_time;
    /* A second header over the same first column is a change, and must not hide the rows above. */
    is_settled = is_settled || (header->names_time && header->rows_fitting > 0 &&
                                row_starts_like(header->names, row));
    bool is_first_with_time =
        score > 0 && looks.names_time && !header->names_time && header->dated_rows == 0;
    if ((score > header->score || is_first_with_time) && !is_settled) {
        header->score = score;
        header->names_time = looks.names_time;
        header->dated_rows = 0;
        header->dated_above = header->dated_so_far;
        header->out_of_memory = !adopt(header, row);
    } else if (looks.dates + looks.numbers > 0) {
        header->dated_rows += looks.dates > 0;
        header->dated_so_far += row->filled > 1 && date_is_spelled(cell_text(row, 0));
        header->widest_data = MAX_OF(header->widest_data, row->filled);
        header->rows_fitting += row->count == width || row->count == width + 1;
    }
    note_neighbours(header, row, looks);
    header->rows_seen += row->line > header->wanted_line;
    return !header->out_of_memory && header->rows_seen < ROWS_SEARCHED;
}

/* A name that two columns have, or NULL. */
static const char *find_double(json_t *names) {
    json_t *seen = json_object();
    const char *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(names); i++) {
        const char *name = text_at(names, i);
        if (json_object_get(seen, name))
            found = name;
        else if (*name)
            (void)json_object_set_new_nocheck(seen, name, json_null());
    }
    json_decref(seen);
    return found;
}

/* With `spans`, a cell of the top row also covers the empty ones to its right, as a merged cell. */
static json_t *join_rows(json_t *rows, bool spans) {
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        width = MAX_OF(width, json_array_size(json_array_get(rows, i)));
    json_t *names = json_array();
    const char *top = "";
    for (size_t column = 0; names && column < width; column++) {
        char name[FIELD_NAME_MAX + 1];
        size_t length = 0;
        for (size_t i = json_array_size(rows); i-- > 1 && length == 0;)
            length = strlen(text_at(json_array_get(rows, i), column));
        const char *own = text_at(json_array_get(rows, 0), column);
        top = *own || !spans || length == 0 ? own : top;
        length = text_format(name, sizeof name, "%s", top);
        for (size_t i = 1; i < json_array_size(rows); i++) {
            const char *word = text_at(json_array_get(rows, i), column);
            length += text_format(name + length, sizeof name - length, "%s%s",
                                  length > 0 && *word ? " " : "", word);
        }
        if (json_array_append_new(names, json_string_nocheck(name)) != 0)
            replace(&names, NULL);
    }
    return names;
}

/* Takes `rows` over. It adopts them if they give each column a name of its own, or if `insists`. */
static bool try_rows(struct header *header, json_t *rows, bool insists) {
    json_t *names = join_rows(rows, false);
    if (find_double(names))
        replace(&names, join_rows(rows, true));
    bool fits = rows && names && (insists || !find_double(names));
    replace(fits ? &header->names : &names, fits ? names : NULL);
    replace(fits ? &header->rows : &rows, fits ? rows : NULL);
    return fits;
}

static size_t count_filled(json_t *row) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(row); i++)
        count += *text_at(row, i) != '\0';
    return count;
}

bool header_settle(struct header *header, struct warnings *warnings) {
    if (header->out_of_memory || !header->names)
        return !header->out_of_memory;
    if (header->wanted_line > 0)
        return json_array_size(header->rows) == 1 ||
               try_rows(header, json_incref(header->rows), true);
    if (header->dated_above > 1)
        warnings_add(warnings,
                     "the rows above line %zu are left out, though they have dates; see "
                     "--header-line and --columns",
                     header->line);
    /* A title has one cell, or few in its first columns. */
    size_t width = json_array_size(header->names);
    bool has_above = count_filled(header->above) > 1 &&
                     2 * json_array_size(header->above) > width &&
                     json_array_size(header->above) <= width + 1;
    if (find_double(header->names) && has_above &&
        try_rows(header, json_pack("[OO]", header->above, header->names), false)) {
        header->first_line--;
        return true;
    }
    if (find_double(header->names) && header->below &&
        try_rows(header, json_pack("[OO]", header->names, header->below), false))
        header->line++;
    else if (has_above && width > 2 &&
             (!*text_at(header->above, 0) || count_filled(header->above) + 1 >= width))
        warnings_add(warnings,
                     "line %zu may be part of the header; give --header-line %zu-%zu if it is, or "
                     "else --header-line %zu",
                     header->line - 1, header->line - 1, header->line, header->line);
    if (find_double(header->names))
        warnings_add(warnings,
                     "several columns are called \"%.100s\", so the later ones get their number; "
                     "--columns names them",
                     find_double(header->names));
    return true;
}

void header_free(struct header *header) {
    json_t *held[] = {header->names, header->rows, header->above, header->below, header->previous};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        json_decref(held[i]);
}

char header_choose_separator(FILE *file, size_t wanted_line) {
    char best = ',';
    size_t best_score = 0;
    for (const char *separator = "\t;|, "; *separator && (*separator != ' ' || best_score == 0);
         separator++) {
        struct header header = {.wanted_line = wanted_line};
        struct error unused;
        /* A wrong separator may well make the quotes look wrong. */
        bool was_read =
            read_separated(file, *separator, (struct row_sink){header_consider, &header}, &unused);
        size_t width = json_array_size(header.names);
        size_t score = width > 1 ? width * (header.rows_fitting + was_read) + header.score
                                 : header.widest_data > 1;
        if (score > best_score) {
            best = *separator;
            best_score = score;
        }
        header_free(&header);
    }
    return best;
}
