#include "engine/head/tag_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum { POSTING_OVERHEAD = 64 };

struct posting {
    struct buffer ids;
    UT_hash_handle hh;
    char term[]; /* a key, or a key, a tab and a value */
};

size_t id_list_seek(const struct buffer *list, const char *id) {
    size_t low = 0;
    for (size_t high = id_list_count(list); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(id_list_items(list)[middle], id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool id_list_insert(struct buffer *list, const char *id) {
    size_t index = id_list_seek(list, id);
    if (!buffer_reserve(list, sizeof id))
        return false;
    const char **place = id_list_items(list) + index;
    memmove((void *)(place + 1), (void *)place, list->size - index * sizeof id);
    list->size += sizeof id;
    *place = id;
    return true;
}

static struct posting *find(const struct tag_index *index, const char *term, size_t length) {
    struct posting *posting;
    HASH_FIND(hh, index->postings, term, length, posting);
    return posting;
}

static size_t memory_of(const struct posting *posting) {
    return sizeof *posting + POSTING_OVERHEAD + posting->hh.keylen + posting->ids.capacity;
}

static void free_posting(struct posting *posting) {
    buffer_free(&posting->ids);
    free(posting);
}

static bool add_term(struct tag_index *index, const char *id, const char *term, size_t length) {
    struct posting *posting = find(index, term, length);
    if (posting) {
        index->memory -= memory_of(posting);
    } else {
        if (!(posting = calloc(1, sizeof *posting + length)))
            return false;
        HASH_ADD_KEYPTR(hh, index->postings, memcpy(posting->term, term, length), length, posting);
        if (!HASH_WAS_ADDED(posting)) {
            free(posting);
            return false;
        }
    }
    bool ok = id_list_insert(&posting->ids, id);
    /* Many values, such as serial numbers, have one device. */
    if (id_list_count(&posting->ids) == 1)
        buffer_shrink(&posting->ids);
    index->memory += memory_of(posting);
    return ok;
}

static size_t term_length(struct device_tag tag) {
    return tag.key_length + 1 + tag.value_length;
}

bool tag_index_add(struct tag_index *index, const char *id, const char *tags) {
    for (struct device_tag tag; tags_next(&tags, &tag);)
        if (!add_term(index, id, tag.key, tag.key_length) ||
            !add_term(index, id, tag.key, term_length(tag)))
            return false;
    return true;
}

static void drop_if_empty(struct tag_index *index, struct posting *posting) {
    if (posting->ids.size > 0)
        return;
    index->memory -= memory_of(posting);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's lists */
    HASH_DELETE(hh, index->postings, posting);
    free_posting(posting);
}

static void remove_term(struct tag_index *index, const char *id, const char *term, size_t length) {
    struct posting *posting = find(index, term, length);
    assert(posting);
    size_t at = id_list_seek(&posting->ids, id);
    const char **place = id_list_items(&posting->ids) + at;
    posting->ids.size -= sizeof id;
    memmove((void *)place, (void *)(place + 1), posting->ids.size - at * sizeof id);
    drop_if_empty(index, posting);
}

void tag_index_remove(struct tag_index *index, const char *id, const char *tags) {
    for (struct device_tag tag; tags_next(&tags, &tag);) {
        remove_term(index, id, tag.key, tag.key_length);
        remove_term(index, id, tag.key, term_length(tag));
    }
}

void tag_index_keep(struct tag_index *index, bool (*keeps)(const void *context, const char *id),
                    const void *context) {
    for (struct posting *posting = index->postings, *next; posting; posting = next) {
        const char **ids = id_list_items(&posting->ids);
        size_t kept = 0;
        next = posting->hh.next;
        for (size_t i = 0; i < id_list_count(&posting->ids); i++)
            if (keeps(context, ids[i]))
                ids[kept++] = ids[i];
        posting->ids.size = kept * sizeof *ids;
        drop_if_empty(index, posting);
    }
}

void tag_index_free(struct tag_index *index) {
    HASH_DESTROY(index->postings, free_posting);
    index->memory = 0;
}

static void visit_choices(const struct tag_index *index, const char *key, json_t *choices,
                          void (*visit)(void *, const struct buffer *), void *context) {
    char term[TAG_KEY_MAX + TAG_VALUE_MAX + 2];
    const struct posting *posting = json_is_true(choices) ? find(index, key, strlen(key)) : NULL;
    if (posting)
        visit(context, &posting->ids);
    const char *value;
    json_t *unused;
    json_object_foreach (choices, value, unused) {
        if (strlen(key) > TAG_KEY_MAX || strlen(value) > TAG_VALUE_MAX)
            continue;
        const char *end = stpcpy(stpcpy(stpcpy(term, key), "\t"), value);
        if ((posting = find(index, term, (size_t)(end - term))))
            visit(context, &posting->ids);
    }
}

static void count_ids(void *count, const struct buffer *list) {
    *(size_t *)count += id_list_count(list);
}

bool tag_index_visit(const struct tag_index *index, json_t *filter,
                     void (*visit)(void *context, const struct buffer *list), void *context) {
    const char *best = NULL;
    size_t fewest = SIZE_MAX;
    const char *key;
    json_t *choices;
    json_object_foreach (filter, key, choices) {
        size_t count = 0;
        if (json_object_get(choices, ""))
            continue;
        visit_choices(index, key, choices, count_ids, &count);
        best = count < fewest ? key : best;
        fewest = MIN_OF(fewest, count);
    }
    if (best)
        visit_choices(index, best, json_object_get(filter, best), visit, context);
    return best != NULL;
}
