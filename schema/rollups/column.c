#include "schema/rollups/column.h"

#include "schema/packed/series.h"

#include <jansson.h>
#include <stdlib.h>

enum { SAMPLES_MAX = PAGE_BUCKETS * (2 + STATES_MAX) };

struct table {
    struct page_grid grid;
    unsigned decimals;
    int64_t lanes[LANE_COUNT_ALL][PAGE_BUCKETS];
    size_t sample_count;
    int64_t kinds[SAMPLES_MAX];
    int64_t payloads[SAMPLES_MAX];
    int64_t times[SAMPLES_MAX];
    int64_t scratch[SERIES_SCRATCH * SAMPLES_MAX];
};

struct texts {
    struct buffer *bytes;
    json_t *offsets;
    bool failed;
};

static int64_t offset_of(struct texts *texts, const char *text) {
    json_t *known = json_object_get(texts->offsets, text);
    json_int_t offset = known ? json_integer_value(known) : (json_int_t)texts->bytes->size;
    if (!known && !(buffer_append(texts->bytes, text, strlen(text) + 1) &&
                    json_object_set_new_nocheck(texts->offsets, text, json_integer(offset)) == 0))
        texts->failed = true;
    return offset;
}

static void list_state(struct table *table, struct texts *texts, struct state_duration state) {
    struct sample value = state.value;
    if (value.kind == SAMPLE_NUMBER)
        value.integer = (int64_t)units_of(value.number, table->decimals);
    else if (value.kind == SAMPLE_TEXT)
        value.integer = offset_of(texts, value.text);
    table->kinds[table->sample_count] = value.kind;
    table->payloads[table->sample_count] = value.integer;
    table->times[table->sample_count++] = state.ms;
}

static void fill(struct table *table, struct texts *texts,
                 const struct tier_aggregates *aggregates) {
    uint64_t previous = 0;
    table->sample_count = 0;
    table->decimals = decimals_for(aggregates->list, aggregates->count);
    for (size_t i = 0; i < aggregates->count; i++) {
        const struct tier_aggregate *aggregate = &aggregates->list[i];
        uint64_t lanes[LANE_COUNT_ALL];
        lanes_from_aggregate(lanes, aggregate, table->grid, table->decimals, &previous);
        for (size_t lane = 0; lane < LANE_COUNT_ALL; lane++)
            table->lanes[lane][i] = (int64_t)lanes[lane];
        if (lanes[LANE_TRAITS] & TRAIT_LISTS_ENDS) {
            list_state(table, texts, (struct state_duration){aggregate->first});
            list_state(table, texts, (struct state_duration){aggregate->last});
        }
        for (size_t state = 0; state < lanes[LANE_STATES]; state++)
            list_state(table, texts, aggregate->states[state]);
    }
}

bool tier_aggregate_column_write(struct tier_aggregate_column *column, struct page_grid grid,
                                 const struct tier_aggregates *aggregates) {
    struct table *table = malloc(sizeof *table);
    if (!table)
        return false;
    struct texts texts = {&column->texts, json_object()};
    struct bit_writer writer = {0};
    table->grid = grid;
    fill(table, &texts, aggregates);
    bits_put(&writer, aggregates->count, 8);
    bits_put(&writer, table->decimals, 4);
    for (size_t lane = 0; lane < LANE_COUNT_ALL; lane++)
        series_write(&writer, table->lanes[lane], aggregates->count, table->scratch);
    wide_write(&writer, table->sample_count);
    series_write(&writer, table->kinds, table->sample_count, table->scratch);
    series_write(&writer, table->payloads, table->sample_count, table->scratch);
    series_write(&writer, table->times, table->sample_count, table->scratch);
    bool ok = bits_finish(&writer) && !texts.failed &&
              buffer_append(&column->bits, writer.bytes.data, writer.bytes.size);
    buffer_free(&writer.bytes);
    json_decref(texts.offsets);
    free(table);
    return ok;
}

static bool take_state(const struct table *table, const struct buffer *texts, size_t *next,
                       struct state_duration *state) {
    size_t at = (*next)++;
    if (at >= table->sample_count || table->kinds[at] < 0 || table->kinds[at] > SAMPLE_HASH ||
        table->times[at] < 0 || table->times[at] > table->grid.every)
        return false;
    uint64_t payload = (uint64_t)table->payloads[at];
    *state = (struct state_duration){
        {(enum sample_kind)table->kinds[at], .integer = table->payloads[at]}, table->times[at]};
    if (state->value.kind == SAMPLE_NUMBER)
        state->value.number = real_of(payload, table->decimals);
    if (state->value.kind != SAMPLE_TEXT)
        return true;
    state->value.text = payload < texts->size ? (const char *)texts->data + payload : NULL;
    return state->value.text && (payload == 0 || texts->data[payload - 1] == '\0');
}

static bool take_samples(const struct table *table, const struct buffer *texts, size_t *next,
                         const uint64_t *lanes, struct tier_aggregate *aggregate) {
    struct state_duration first = {{SAMPLE_NUMBER, .number = aggregate->first_number}};
    struct state_duration last = {{SAMPLE_NUMBER, .number = aggregate->last_number}};
    if (lanes[LANE_STATES] > STATES_MAX ||
        (lanes[LANE_TRAITS] & TRAIT_LISTS_ENDS &&
         !(take_state(table, texts, next, &first) && take_state(table, texts, next, &last))))
        return false;
    aggregate->first = first.value;
    aggregate->last = last.value;
    for (aggregate->state_count = 0; aggregate->state_count < lanes[LANE_STATES];)
        if (!take_state(table, texts, next, &aggregate->states[aggregate->state_count++]))
            return false;
    if (aggregate->changes == 0 && !aggregate->has_end &&
        aggregate->last_ms > aggregate->first_ms && !(aggregate->inexact & INEXACT_DURATIONS)) {
        aggregate->states[0] =
            (struct state_duration){aggregate->first, aggregate->last_ms - aggregate->first_ms};
        aggregate->state_count = 1;
    }
    return true;
}

static bool read_samples(struct table *table, struct bit_reader *reader,
                         const struct buffer *texts) {
    uint64_t count = wide_read(reader);
    if (count > SAMPLES_MAX)
        return false;
    table->sample_count = (size_t)count;
    series_read(reader, table->kinds, table->sample_count, table->scratch);
    series_read(reader, table->payloads, table->sample_count, table->scratch);
    series_read(reader, table->times, table->sample_count, table->scratch);
    return texts->size == 0 || (texts->data[texts->size - 1] == '\0' &&
                                bson_utf8_validate((const char *)texts->data, texts->size, true));
}

static bool read_aggregates(struct table *table, const struct tier_aggregate_column *column,
                            bool in_full, struct tier_aggregates *aggregates) {
    struct bit_reader reader = {column->bits.data, column->bits.size};
    size_t count = (size_t)bits_take(&reader, 8);
    size_t lane_count = in_full ? LANE_COUNT_ALL : LANE_COUNT_USUAL;
    table->decimals = (unsigned)bits_take(&reader, 4);
    if (count > PAGE_BUCKETS || table->decimals > DECIMALS_NONE)
        return false;
    for (size_t lane = 0; lane < lane_count; lane++) {
        if (lane < LANE_COUNT_FORMAT_1 || count == 0 ||
            table->lanes[LANE_TRAITS][0] & TRAIT_FORMAT_2)
            series_read(&reader, table->lanes[lane], count, table->scratch);
        else
            memset(table->lanes[lane], 0, sizeof table->lanes[lane]);
    }
    if ((in_full && !read_samples(table, &reader, &column->texts)) || reader.failed)
        return false;
    uint64_t previous = 0;
    for (size_t i = 0, next = 0; i < count; i++) {
        struct tier_aggregate *aggregate = &aggregates->list[i];
        uint64_t lanes[LANE_COUNT_ALL];
        for (size_t lane = 0; lane < lane_count; lane++)
            lanes[lane] = (uint64_t)table->lanes[lane][i];
        if ((i > 0 && table->lanes[LANE_BUCKET][i] <= table->lanes[LANE_BUCKET][i - 1]) ||
            !lanes_to_numbers(lanes, aggregate, table->grid, table->decimals) ||
            (in_full &&
             !(lanes_to_rest(lanes, aggregate, table->grid, table->decimals, &previous) &&
               take_samples(table, &column->texts, &next, lanes, aggregate))))
            return false;
    }
    aggregates->count = count;
    return true;
}

bool tier_aggregate_column_read(const struct tier_aggregate_column *column, struct page_grid grid,
                                bool in_full, struct tier_aggregates *aggregates,
                                struct error *error) {
    aggregates->count = 0;
    if (column->bits.size == 0)
        return true;
    struct table *table = malloc(sizeof *table);
    if (!table)
        return FAIL_MEMORY(error);
    table->grid = grid;
    bool ok = read_aggregates(table, column, in_full, aggregates);
    free(table);
    return ok || FAIL_AS(error, ERROR_DAMAGED, "its rolls cannot be read");
}

void tier_aggregate_column_free(struct tier_aggregate_column *column) {
    buffer_free(&column->bits);
    buffer_free(&column->texts);
}
