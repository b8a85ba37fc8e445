#include "engine/query/statistics/bucket_set.h"
#include "math.h"
#include "schema/time/period.h"

#include <stdlib.h>
#include <string.h>

/* A table costs more than looking through a few aggregates. */
enum { LISTED_FIELDS_MAX = 16, TABLE_MEMORY = 600 };

static void free_bucket(struct bucket *bucket) {
    HASH_CLEAR(hh, bucket->by_name);
    for (struct bucket_aggregate *field = bucket->fields, *next; field; field = next) {
        next = field->next;
        bucket_aggregate_destroy(field);
    }
    free(bucket);
}

static void keep_first(struct bucket_set *set, size_t count) {
    for (size_t i = count; i < bucket_set_count(set); i++)
        free_bucket(bucket_set_at(set, i));
    set->buckets.size = count * sizeof(struct bucket *);
}

static void trim(struct bucket_set *set) {
    size_t kept = 0;
    set->memory = 0;
    set->current = NULL;
    set->until = INT64_MIN;
    while (kept < MIN_OF(bucket_set_count(set), (size_t)set->limit) &&
           set->memory < set->memory_max && bucket_set_at(set, kept)->start < set->cutoff)
        set->memory += bucket_set_at(set, kept++)->memory.used;
    if (kept < bucket_set_count(set))
        set->cutoff = MIN_OF(set->cutoff, bucket_set_at(set, kept)->start);
    keep_first(set, kept);
}

/* Of the first bucket that ends after this time. It is mostly the next one, or the first. */
static size_t index_of(const struct bucket_set *set, int64_t time) {
    size_t high = bucket_set_count(set);
    size_t low =
        set->index < high && bucket_set_at(set, set->index)->end <= time ? set->index + 1 : 0;
    while (low < high && bucket_set_at(set, low)->end <= time) {
        size_t middle = low + (high - low) / 2;
        if (bucket_set_at(set, middle)->end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_bucket(struct bucket_set *set, int64_t time) {
    struct bucket *bucket =
        buffer_reserve(&set->buckets, 8 * sizeof(struct bucket *)) ? malloc(sizeof *bucket) : NULL;
    if (!bucket)
        return false;
    *bucket = (struct bucket){.start = period_start(set->period, set->zone, time),
                              .end = period_end(set->period, set->zone, time),
                              .earliest = time,
                              .distance = NAN,
                              .memory = {.used = sizeof *bucket, .most = set->bucket_memory_max}};
    struct bucket **place = (struct bucket **)(void *)set->buckets.data + set->index;
    memmove(place + 1, place, (bucket_set_count(set) - set->index) * sizeof(struct bucket *));
    *place = bucket;
    set->buckets.size += sizeof(struct bucket *);
    set->memory += bucket->memory.used;
    return true;
}

bool bucket_set_switch(struct bucket_set *set, int64_t time) {
    if (set->current)
        set->memory += set->current->memory.used - set->counted;
    set->current = NULL;
    set->recent = NULL;
    if (bucket_set_count(set) > 2 * (size_t)set->limit ||
        (set->memory > 2 * set->memory_max && bucket_set_count(set) > 1))
        trim(set);
    set->opened_at = time;
    set->until = INT64_MAX;
    if (time >= set->cutoff ||
        (set->hours && !hours_hold(set->hours, set->zone, time, &set->until)))
        return true;
    set->index = index_of(set, time);
    if ((set->index == bucket_set_count(set) || bucket_set_at(set, set->index)->start > time) &&
        !add_bucket(set, time))
        return false;
    set->current = bucket_set_at(set, set->index);
    set->current->earliest = MIN_OF(set->current->earliest, time);
    set->counted = set->current->memory.used;
    set->until = MIN_OF(set->until, set->current->end);
    return true;
}

bool bucket_set_add_distance(struct bucket_set *set, int64_t time, double metres) {
    if (!bucket_set_open(set, time))
        return false;
    if (set->current)
        set->current->distance =
            isnan(set->current->distance) ? metres : set->current->distance + metres;
    return true;
}

static bool is_named(const struct bucket_aggregate *field, const char *name, size_t length) {
    return field->length == length && memcmp(field->name, name, length) == 0;
}

struct bucket_aggregate *bucket_find_field(const struct bucket *bucket, const char *name,
                                           size_t length) {
    struct bucket_aggregate *field = bucket->fields;
    if (bucket->by_name)
        HASH_FIND(hh, bucket->by_name, name, length, field);
    while (field && !is_named(field, name, length))
        field = field->next;
    return field;
}

static bool add_field(struct bucket *bucket, struct bucket_aggregate *added) {
    *(bucket->last ? &bucket->last->next : &bucket->fields) = added;
    bucket->last = added;
    if (++bucket->field_count <= LISTED_FIELDS_MAX)
        return true;
    bucket->memory.used += bucket->by_name ? 0 : TABLE_MEMORY;
    for (struct bucket_aggregate *field = bucket->by_name ? added : bucket->fields; field;
         field = field->next) {
        HASH_ADD_KEYPTR(hh, bucket->by_name, field->name, field->length, field);
        if (!HASH_WAS_ADDED(field))
            return false;
    }
    return true;
}

bool bucket_set_field(struct bucket_set *set, const char *name, size_t length,
                      struct bucket_aggregate **field) {
    struct bucket *bucket = set->current;
    /* Rows mostly repeat the order of their fields. */
    *field = set->recent ? set->recent->next : NULL;
    if (!*field || !is_named(*field, name, length))
        *field = bucket ? bucket_find_field(bucket, name, length) : NULL;
    if (!*field && bucket) {
        if (bucket->memory.was_short || bucket->memory.used > bucket->memory.most)
            return bucket->memory.was_short = true;
        if (!(*field = bucket_aggregate_create(name, length, set->measures, &bucket->memory)) ||
            !add_field(bucket, *field))
            return false;
    }
    set->recent = *field;
    return true;
}

bool bucket_set_merge(struct bucket_set *set, const struct bucket *bucket) {
    if (!(isnan(bucket->distance)
              ? bucket_set_open(set, bucket->earliest)
              : bucket_set_add_distance(set, bucket->earliest, bucket->distance)))
        return false;
    for (const struct bucket_aggregate *more = bucket->fields; more && set->current;
         more = more->next) {
        struct bucket_aggregate *field;
        if (!bucket_set_field(set, more->name, more->length, &field) ||
            (field && !bucket_aggregate_merge(field, more, &set->current->memory)))
            return false;
    }
    return true;
}

void bucket_set_finish(struct bucket_set *set) {
    trim(set);
    for (size_t i = 0; i < bucket_set_count(set); i++)
        for (struct bucket_aggregate *field = bucket_set_at(set, i)->fields; field;
             field = field->next)
            bucket_aggregate_finish(field);
}

void bucket_set_free(struct bucket_set *set) {
    keep_first(set, 0);
    buffer_free(&set->buckets);
}
