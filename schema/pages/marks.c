#include "schema/pages/marks.h"

#include "base/text.h"

#include <inttypes.h>

static struct mark *find(const struct marks *marks, uint64_t journal) {
    for (size_t i = 0; i < marks->count; i++)
        if (marks->list[i].journal == journal)
            return &marks->list[i];
    return NULL;
}

uint64_t marks_get(const struct marks *marks, uint64_t journal) {
    const struct mark *mark = find(marks, journal);
    return mark ? mark->position : 0;
}

bool marks_set(struct marks *marks, uint64_t journal, uint64_t position) {
    struct mark *mark = find(marks, journal);
    if (!mark) {
        struct mark *list = reallocarray(marks->list, marks->count + 1, sizeof *list);
        if (!list)
            return false;
        marks->list = list;
        mark = &list[marks->count++];
    }
    *mark = (struct mark){journal, position};
    return true;
}

void marks_remove(struct marks *marks, uint64_t journal) {
    struct mark *mark = find(marks, journal);
    if (mark)
        *mark = marks->list[--marks->count];
}

bool marks_copy(struct marks *copy, const struct marks *marks) {
    copy->count = 0;
    for (size_t i = 0; i < marks->count; i++)
        if (!marks_set(copy, marks->list[i].journal, marks->list[i].position))
            return false;
    return true;
}

void marks_free(struct marks *marks) {
    free(marks->list);
    *marks = (struct marks){0};
}

bool marks_read(struct marks *marks, const bson_t *document, struct error *error) {
    bson_iter_t iter;
    marks->count = 0;
    for (bool more = bson_iter_init(&iter, document); more && bson_iter_next(&iter);) {
        uint64_t journal;
        if (!journal_id_parse(bson_iter_key(&iter), &journal) || !BSON_ITER_HOLDS_INT(&iter))
            return FAIL(error, "its marks cannot be read");
        if (!marks_set(marks, journal, (uint64_t)bson_iter_as_int64(&iter)))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool marks_append(const struct marks *marks, bson_t *parent, const char *key) {
    bson_t child;
    if (!BSON_APPEND_DOCUMENT_BEGIN(parent, key, &child))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < marks->count; i++) {
        char id[JOURNAL_ID_SIZE];
        journal_id_format(marks->list[i].journal, id);
        ok = BSON_APPEND_INT64(&child, id, (int64_t)marks->list[i].position);
    }
    return bson_append_document_end(parent, &child) && ok;
}

void journal_id_format(uint64_t journal, char text[JOURNAL_ID_SIZE]) {
    text_format(text, JOURNAL_ID_SIZE, "%016" PRIx64, journal);
}

bool journal_id_parse(const char *text, uint64_t *journal) {
    *journal = strtoull(text, NULL, 16);
    return strspn(text, "0123456789abcdef") == JOURNAL_ID_SIZE - 1;
}
