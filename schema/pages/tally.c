#include "schema/pages/tally.h"

#include "schema/values/datum.h"
#include "schema/values/row.h"

/* What uthash allocates for an empty table. */
enum { TABLE_MEMORY = 600 };

static struct tally *find(struct tallies *tallies, const char *name, size_t length) {
    struct tally *tally = tallies->expected ? tallies->expected : tallies->by_name;
    if (!tally || strcmp(tally->name, name) != 0)
        HASH_FIND(hh, tallies->by_name, name, length, tally);
    return tally;
}

static struct tally *create(struct tallies *tallies, const char *name, size_t length) {
    struct tally *tally = calloc(1, sizeof *tally + length + 1);
    if (!tally)
        return NULL;
    tally->numbers = EMPTY_AGGREGATE;
    memcpy(tally->name, name, length);
    tallies->memory += sizeof *tally + length + (tallies->by_name ? 0 : TABLE_MEMORY);
    HASH_ADD_KEYPTR(hh, tallies->by_name, tally->name, length, tally);
    if (HASH_WAS_ADDED(tally))
        return tally;
    free(tally);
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
    struct tallies *tallies = context;
    struct tally *tally = find(tallies, name, length);
    if (!tally && !(tally = create(tallies, name, length)))
        return false;
    tallies->expected = tally->hh.next;
    if (value_is_number(value)) {
        double number = bson_iter_as_double(value);
        aggregate_add(&tally->numbers, number);
    } else if (tally->others != SAMENESS_ARRAYS) {
        int64_t sameness = sameness_of(value);
        bool holds = tally->others == SAMENESS_NONE || tally->others == sameness ||
                     sameness == SAMENESS_ARRAYS;
        tally->others = holds ? sameness : SAMENESS_VARIED;
    }
    return true;
}

bool tallies_add_row(struct tallies *tallies, const uint8_t *row) {
    return row_visit(row, add_value, tallies);
}

void tallies_free(struct tallies *tallies) {
    HASH_DESTROY(tallies->by_name, free);
    *tallies = (struct tallies){0};
}
