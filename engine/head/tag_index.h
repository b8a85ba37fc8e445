/* For each tag, and for each of its values, the devices that have it, in the order of their ids.
 *
 * A device is the address of its id, which must stay valid while the index has it. */
#pragma once

#include "base/buffer.h"
#include "schema/values/tags.h"

/* All zeros is empty. */
struct tag_index {
    struct posting *postings;
    size_t memory;
};

/* Such lists are buffers of ids. */
static inline const char **id_list_items(const struct buffer *list) {
    return (const char **)(void *)list->data;
}

static inline size_t id_list_count(const struct buffer *list) {
    return list->size / sizeof(const char *);
}

/* The index of the first id that is not before this one. */
size_t id_list_seek(const struct buffer *list, const char *id);
MUST_USE bool id_list_insert(struct buffer *list, const char *id);

/* After a failure the index is of no use, and must be freed. */
MUST_USE bool tag_index_add(struct tag_index *index, const char *id, const char *tags);
void tag_index_remove(struct tag_index *index, const char *id, const char *tags);

/* Removes many devices in one pass. */
void tag_index_keep(struct tag_index *index, bool (*keeps)(const void *context, const char *id),
                    const void *context);
void tag_index_free(struct tag_index *index);

/* Visits lists that do not overlap, and that together have every device that can pass the tag
 * filter. False, with none visited, if the filter passes devices without tags. */
bool tag_index_visit(const struct tag_index *index, json_t *filter,
                     void (*visit)(void *context, const struct buffer *list), void *context);
