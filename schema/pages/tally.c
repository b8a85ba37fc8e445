#include "schema/pages/tally.h"

#include "schema/values/row.h"

#include <math.h>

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
    tally->numbers = (struct statistics){0, INFINITY, -INFINITY, 0};
    memcpy(tally->name, name, length);
    tallies->memory += sizeof *tally + length + (tallies->by_name ? 0 : TABLE_MEMORY);
    HASH_ADD_KEYPTR(hh, tallies->by_name, tally->name, length, tally);
    if (HASH_WAS_ADDED(tally))
        return tally;
    free(tally);
    return NULL;
}

/* `tally` is NULL for a field that is left out. False when out of memory. */
static bool tally_for(struct tallies *tallies, const char *name, size_t length,
                      struct tally **tally) {
    if (!(*tally = find(tallies, name, length)) && tallies->admits &&
        !tallies->admits(tallies->context, tallies, name))
        return true;
    if (!*tally && !(*tally = create(tallies, name, length)))
        return false;
    tallies->expected = (*tally)->hh.next;
    return true;
}

static void merge(struct statistics *into, struct statistics more) {
    into->count += more.count;
    into->min = MIN_OF(into->min, more.min);
    into->max = MAX_OF(into->max, more.max);
    into->sum += more.sum;
}

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct tally *tally;
    if (!tally_for(context, name, length, &tally))
        return false;
    if (!tally)
        return true;
    bson_type_t type = bson_iter_type(value);
    if (type == BSON_TYPE_DOUBLE || type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64) {
        double number = bson_iter_as_double(value);
        merge(&tally->numbers, (struct statistics){1, number, number, number});
    } else {
        tally->has_others = true;
    }
    return true;
}

bool tallies_add_row(struct tallies *tallies, const uint8_t *row) {
    return row_visit(row, add_value, tallies);
}

bool tallies_merge(struct tallies *tallies, const char *name, struct statistics numbers) {
    struct tally *tally;
    if (!tally_for(tallies, name, strlen(name), &tally))
        return false;
    if (tally)
        merge(&tally->numbers, numbers);
    return true;
}

void tallies_free(struct tallies *tallies) {
    HASH_DESTROY(tallies->by_name, free);
    *tallies = (struct tallies){0};
}
