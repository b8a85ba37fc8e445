/* The devices that a statement is about, and that its asker may see. */
#pragma once

#include "engine/serve/influxql/plan/binding.h"
#include "engine/serve/influxql/read/task.h"

/* One series that a subquery has given. */
struct derived_series {
    struct buffer rows;    /* each is a struct timed, and then the values of the other columns */
    size_t width;          /* of a row: the columns */
    const size_t *sources; /* by slot of the statement around it: see below */
    int64_t lead;          /* of the passes that it is for */
    int64_t known_from;    /* it lacks what was before; or -UNBOUNDED */
};

/* A source is the index of a column, or `width` and the slot of a tag. */
static inline size_t derived_row_size(const struct derived_series *series) {
    return sizeof(struct timed) + (series->width - 1) * sizeof(struct value);
}

/* A device, or a series of a subquery. Its texts last for the task. */
struct subject {
    const char *id;
    const char *type;
    const char **tags;              /* by slot; "" where it lacks one */
    struct derived_series *derived; /* NULL for a device */
    struct ring_location location;
    bool is_series;
    bool is_placed;
    bool is_frozen;
};

static inline struct subject *subjects_of(const struct buffer *subjects) {
    return (struct subject *)(void *)subjects->data;
}

static inline size_t subjects_count(const struct buffer *subjects) {
    return subjects->size / sizeof(struct subject);
}

/* A device with all its tags, also the implied ones. */
struct listed_device {
    const struct device_record *record;
    size_t tag_count;
    struct {
        const char *key;
        const char *value;
    } tags[TAGS_MAX + 2];
};

/* Which devices to list: those of the measurements whose tags can meet the condition. Any of the
 * three may be NULL, but a condition needs the binding that it was planned with. */
struct subject_choice {
    const struct node *measurements;
    const struct node *condition;
    const struct binding *binding;
};

typedef bool member_visitor(void *context, const struct listed_device *device);
MUST_USE bool subjects_visit(struct task *task, struct subject_choice choice, member_visitor *visit,
                             void *context);

/* The same into a buffer. Empty it with arena_cut. */
MUST_USE bool subjects_list(struct task *task, struct subject_choice choice,
                            struct buffer *subjects);

typedef enum step subject_step(void *context, const struct query_sources *sources,
                               const struct subject *subject);
MUST_USE bool subjects_iterate(struct task *task, const struct buffer *subjects, subject_step *step,
                               void *context);
