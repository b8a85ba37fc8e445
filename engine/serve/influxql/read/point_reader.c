#include "engine/serve/influxql/read/point_reader.h"

#include "engine/serve/influxql/plan/conditions.h"
#include "schema/values/selection.h"

static size_t width_of(const struct point_reader *reader) {
    return binding_width(&reader->plan->binding);
}

static void clear_fields(const struct point_reader *reader, struct value *point) {
    memset(point + first_field(reader->plan), 0,
           (width_of(reader) - first_field(reader->plan)) * sizeof *point);
}

static bool begin(void *context, const struct answer *answer) {
    (void)answer;
    struct point_reader *reader = context;
    reader->has_point = reader->has_enough = false;
    clear_fields(reader, reader->point);
    if (reader->taker->begin)
        reader->taker->begin(reader->taker->context);
    return true;
}

static bool give_point(struct point_reader *reader) {
    const struct point_taker *taker = reader->taker;
    bool ok = !reader->has_point || reader->has_enough ||
              !condition_holds(reader->plan->statement->condition, reader->point, true) ||
              taker->take(taker->context, reader->time, reader->point, &reader->has_enough);
    reader->has_point = false;
    clear_fields(reader, reader->point);
    return ok && task_may_go_on(reader->task);
}

static bool note_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct point_reader *reader = context;
    const struct named_field *field = binding_find(&reader->plan->binding, name, length);
    if (field)
        reader->row[field->slot] = value_from_bson(value);
    return true;
}

static bool note_field(void *context, const char *name, size_t length, const bson_iter_t *value) {
    const struct point_reader *reader = context;
    return BSON_ITER_HOLDS_ARRAY(value)
               ? selection_visit(&(struct selection){reader->names, true, note_value, context},
                                 name, length, value)
               : note_value(context, name, length, value);
}

static bool adopt(struct point_reader *reader, size_t slot) {
    struct value value = reader->row[slot];
    struct buffer *text = &reader->texts[slot];
    if (value.kind == VALUE_TEXT) {
        text->size = 0;
        if (!buffer_append(text, value.text, strlen(value.text) + 1))
            return false;
        value.text = (const char *)text->data;
    }
    reader->point[slot] = value;
    reader->has_point = true;
    return true;
}

static bool take_row(void *context, int64_t seq, const uint8_t *row, json_t *fields) {
    (void)seq, (void)fields;
    struct point_reader *reader = context;
    size_t width = width_of(reader);
    clear_fields(reader, reader->row);
    if (!row_visit_some(row, reader->initials, note_field, reader))
        return false;
    bool is_new = row_time(row) != reader->time;
    for (size_t slot = first_field(reader->plan); !is_new && slot < width; slot++)
        is_new = reader->row[slot].kind != VALUE_NONE && reader->point[slot].kind != VALUE_NONE;
    if (is_new && !give_point(reader))
        return false;
    reader->time = row_time(row);
    for (size_t slot = first_field(reader->plan); slot < width; slot++)
        if (reader->row[slot].kind != VALUE_NONE && !adopt(reader, slot))
            return false;
    return true;
}

/* False if a field of the statement has texts or arrays here, or rows must be joined into points.
 */
static bool bind_columns(struct point_reader *reader, const struct column_page *page) {
    memset(reader->columns, 0, width_of(reader) * sizeof(const struct column *));
    for (const struct column *column = page->columns; column < page->columns + page->column_count;
         column++) {
        const struct named_field *field =
            binding_find(&reader->plan->binding, column->name, column->length);
        if (column->has_arrays && names_touch(reader->names, column->name))
            return false;
        for (size_t i = 0; field && column->value_count > column->number_count && i < page->count;
             i++)
            if (column->types[i] != 0 && column->types[i] != BSON_TYPE_BOOL &&
                !type_is_number(column->types[i]))
                return false;
        if (field)
            reader->columns[field->slot] = column;
    }
    return page->has_columns && !page->has_equal_times;
}

static bool give_run(struct point_reader *reader, const struct column_run *run) {
    const struct point_taker *taker = reader->taker;
    uint8_t holds[COLUMN_RUN_MAX];
    bool ok = true;
    condition_select(reader->plan->statement->condition, run, reader->point, holds);
    if (taker->take_run)
        ok = taker->take_run(taker->context, run, holds);
    for (size_t i = 0; ok && !taker->take_run && i < run->count && !reader->has_enough; i++) {
        column_run_read(run, i, reader->point);
        bool has_value = false;
        for (size_t slot = first_field(reader->plan); slot < run->width; slot++)
            has_value = has_value || reader->point[slot].kind != VALUE_NONE;
        ok = !has_value || !holds[i] ||
             taker->take(taker->context, run->times[run->first + i], reader->point,
                         &reader->has_enough);
    }
    clear_fields(reader, reader->point);
    return ok && task_may_go_on(reader->task);
}

/* No row before or after a slice has one of its times, so each of its rows is a point. */
static enum slice_outcome take_slice(void *context, const struct slice *slice) {
    struct point_reader *reader = context;
    const struct column_page *page = slice->page;
    if (!bind_columns(reader, page))
        return SLICE_DECLINED;
    bool ok = give_point(reader);
    for (size_t first = slice->first; ok && first < slice->past && !reader->has_enough;
         first += COLUMN_RUN_MAX)
        ok = give_run(reader,
                      &(struct column_run){.times = page->times,
                                           .columns = reader->columns,
                                           .first_field = first_field(reader->plan),
                                           .width = width_of(reader),
                                           .page_count = page->count,
                                           .first = first,
                                           .count = MIN_OF(slice->past - first, COLUMN_RUN_MAX)});
    return ok ? SLICE_TAKEN : SLICE_OUT_OF_MEMORY;
}

static bool has_enough(void *reader) {
    return ((const struct point_reader *)reader)->has_enough;
}

static bool can_spare(void *context, const char *name, struct aggregate numbers, int64_t others) {
    const struct point_reader *reader = context;
    const double *sought = reader->taker->sought;
    if (others == SAMENESS_ARRAYS)
        return !names_touch(reader->names, name);
    return !binding_find(&reader->plan->binding, name, strlen(name)) ||
           (sought && (*sought < numbers.min || *sought > numbers.max));
}

static bool prepare(struct point_reader *reader) {
    struct arena *arena = &reader->task->arena;
    size_t width = width_of(reader);
    for (const struct named_field *field = reader->plan->binding.fields; field;
         field = field->hh.next)
        reader->initials |= field->name[0] ? row_initial(field->name) : UINT64_MAX;
    return (reader->point = arena_take(arena, width * sizeof *reader->point)) &&
           (reader->row = arena_take(arena, width * sizeof *reader->row)) &&
           (reader->columns = arena_take(arena, width * sizeof(const struct column *))) &&
           (reader->texts = arena_take(arena, width * sizeof *reader->texts));
}

/* To a condition, a tag that the series lacks is an empty text. */
static void read_derived_row(struct point_reader *reader, const struct subject *subject,
                             const struct timed *row) {
    const struct derived_series *series = subject->derived;
    const struct value *others = (const struct value *)(row + 1);
    for (size_t slot = first_field(reader->plan); slot < width_of(reader); slot++) {
        size_t source = series->sources[slot];
        if (source < series->width)
            reader->point[slot] = source == 0 ? row->value : others[source - 1];
        else if (*subject->tags[source - series->width] || slot >= reader->plan->kept_to)
            reader->point[slot] = text_value(subject->tags[source - series->width]);
        else
            reader->point[slot] = (struct value){VALUE_NONE};
    }
}

static bool give_derived_rows(struct point_reader *reader, const struct subject *subject,
                              bool newest_first) {
    const struct derived_series *series = subject->derived;
    const struct point_taker *taker = reader->taker;
    size_t count = series->rows.size / derived_row_size(series);
    bool is_reversed = newest_first != reader->plan->statement->is_descending;
    bool has_enough = false;
    reader->task->known_from = MAX_OF(reader->task->known_from, series->known_from);
    for (size_t i = 0; i < count && !has_enough; i++) {
        const struct timed *row =
            (const void *)(series->rows.data +
                           (is_reversed ? count - 1 - i : i) * derived_row_size(series));
        read_derived_row(reader, subject, row);
        if (condition_holds(reader->plan->statement->condition, reader->point, true) &&
            !taker->take(taker->context, row->time, reader->point, &has_enough))
            return false;
    }
    return true;
}

bool point_reader_run(struct point_reader *reader, const struct query_sources *sources,
                      const struct subject *subject, const struct request *request,
                      const struct point_taker *taker) {
    struct answer answer;
    if (!reader->texts && !prepare(reader))
        return false;
    reader->taker = taker;
    reader->names = request->fields;
    for (size_t tag = 0; tag < first_field(reader->plan); tag++)
        reader->point[tag] = text_value(subject->tags[tag]);
    if (subject->derived)
        return give_derived_rows(reader, subject, request->newest_first);
    return task_ask(reader->task, sources, subject->id, request,
                    &(struct answer_sink){.context = reader,
                                          .begin = begin,
                                          .point = take_row,
                                          .has_enough = has_enough,
                                          .can_spare = can_spare,
                                          .slice = take_slice},
                    &answer) &&
           give_point(reader);
}

void point_reader_free(struct point_reader *reader) {
    for (size_t slot = 0; reader->texts && slot < width_of(reader); slot++)
        buffer_free(&reader->texts[slot]);
}
