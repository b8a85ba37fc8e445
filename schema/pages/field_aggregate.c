#include "schema/pages/field_aggregate.h"

#include "schema/values/datum.h"
#include "schema/values/row.h"

/* What uthash allocates for an empty table. */
enum { TABLE_MEMORY = 600 };

static struct field_aggregate *find(struct field_aggregates *aggregates, const char *name,
                                    size_t length) {
    struct field_aggregate *aggregate =
        aggregates->expected ? aggregates->expected : aggregates->by_name;
    if (!aggregate || strcmp(aggregate->name, name) != 0)
        HASH_FIND(hh, aggregates->by_name, name, length, aggregate);
    return aggregate;
}

static struct field_aggregate *create(struct field_aggregates *aggregates, const char *name,
                                      size_t length) {
    struct field_aggregate *aggregate = calloc(1, sizeof *aggregate + length + 1);
    if (!aggregate)
        return NULL;
    aggregate->numbers = EMPTY_AGGREGATE;
    memcpy(aggregate->name, name, length);
    aggregates->memory += sizeof *aggregate + length + (aggregates->by_name ? 0 : TABLE_MEMORY);
    HASH_ADD_KEYPTR(hh, aggregates->by_name, aggregate->name, length, aggregate);
    if (HASH_WAS_ADDED(aggregate))
        return aggregate;
    free(aggregate);
    return NULL;
}

int64_t sameness_of(const bson_iter_t *value) {
    uint32_t size = 1;
    const char *bytes;
    if (BSON_ITER_HOLDS_UTF8(value))
        bytes = bson_iter_utf8(value, &size);
    else if (BSON_ITER_HOLDS_BOOL(value))
        bytes = bson_iter_bool(value) ? "1" : "0";
    else
        return BSON_ITER_HOLDS_ARRAY(value) ? SAMENESS_ARRAYS : SAMENESS_VARIED;
    return (int64_t)(XXH3_64bits_withSeed(bytes, size, bson_iter_type(value)) >> 2) +
           SAMENESS_ARRAYS + 1;
}

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct field_aggregates *aggregates = context;
    struct field_aggregate *aggregate = find(aggregates, name, length);
    if (!aggregate && !(aggregate = create(aggregates, name, length)))
        return false;
    aggregates->expected = aggregate->hh.next;
    double number;
    if (value_as_number(value, &number) && (!aggregates->skips_texts || value_is_number(value)))
        aggregate_add(&aggregate->numbers, number);
    if (!value_is_number(value) && aggregate->others != SAMENESS_ARRAYS) {
        int64_t sameness = sameness_of(value);
        bool holds = aggregate->others == SAMENESS_NONE || aggregate->others == sameness ||
                     sameness == SAMENESS_ARRAYS;
        aggregate->others = holds ? sameness : SAMENESS_VARIED;
    }
    return true;
}

bool field_aggregates_add_row(struct field_aggregates *aggregates, const uint8_t *row) {
    return row_visit(row, add_value, aggregates);
}

void field_aggregates_free(struct field_aggregates *aggregates) {
    HASH_DESTROY(aggregates->by_name, free);
    *aggregates = (struct field_aggregates){0};
}
