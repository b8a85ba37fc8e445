/* What measurements have: tags, their values, or fields and their kinds. */
#pragma once

#include "engine/serve/influxql/read/subjects.h"

/* Its texts last for the task. */
struct index_line {
    const char *type;
    const char *key;
    const char *value;
};

struct index_entry {
    struct index_line line;
    UT_hash_handle hh;
};

/* Set the task, and zero the rest. */
struct index {
    struct task *task;
    struct index_entry *entries;
};

/* Unless it is there. */
MUST_USE bool index_add(struct index *index, struct index_line line);
/* Adds each field of the rings with the kind of its newest value, and as a number if it has had
 * one. The elements of a short array are fields. */
MUST_USE bool index_add_fields(struct index *index, const struct buffer *subjects);
/* Of such a field. */
enum value_kind index_kind(const struct index_entry *entry);

/* The highest such kind of one field, or none. The search ends at one that is `enough`. */
MUST_USE bool index_find_kind(struct task *task, const struct buffer *subjects, const char *name,
                              enum value_kind enough, enum value_kind *kind);

void index_sort(struct index *index);
void index_free(struct index *index);
