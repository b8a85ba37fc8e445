/* The devices that a statement is about, and that its asker may see. */
#pragma once

#include "engine/serve/influxql/task.h"

/* Its texts last for the task. */
struct subject {
    const char *type;
    const char *tags[TAG_UNKNOWN];
    const char *group[TAG_UNKNOWN]; /* those of them that its series is told by; else "" */
    struct ring_location location;
    bool is_registered;
    bool is_placed;
    bool is_frozen;
};

static inline struct subject *subjects_of(const struct buffer *subjects) {
    return (struct subject *)(void *)subjects->data;
}

static inline size_t subjects_count(const struct buffer *subjects) {
    return subjects->size / sizeof(struct subject);
}

/* Visits those of the measurements whose tags can meet the planned condition. Both may be NULL. */
typedef bool member_visitor(void *context, const struct device_record *member);
MUST_USE bool subjects_visit(struct task *task, const struct node *measurements,
                             const struct node *condition, member_visitor *visit, void *context);

/* The same into a buffer, by id and without groups. Empty it with arena_cut. */
MUST_USE bool subjects_list(struct task *task, const struct node *measurements,
                            const struct node *condition, struct buffer *subjects);

typedef enum step subject_step(void *context, const struct query_sources *sources,
                               const struct subject *subject);
MUST_USE bool subjects_iterate(struct task *task, const struct buffer *subjects, subject_step *step,
                               void *context);
