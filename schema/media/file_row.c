#include "schema/media/file_row.h"

#include "base/hash.h"
#include "schema/values/limits.h"
#include "schema/values/row.h"

bool file_row_append(bson_t *parent, const char *key, const struct file_facts *facts) {
    char id[FILE_ID_LENGTH + 1];
    file_id_format(&(struct file_id){0}, id);
    bson_t file;
    if (!BSON_APPEND_DOCUMENT_BEGIN(parent, key, &file))
        return false;
    BCON_APPEND(&file, "id", BCON_UTF8(id), "media_type", BCON_UTF8(facts->media_type), "size",
                BCON_INT64(facts->size), "sha256", BCON_UTF8(facts->sha256));
    return bson_append_document_end(parent, &file);
}

static const char *next_text(bson_iter_t *iter, const char *key) {
    return bson_iter_next(iter) && strcmp(bson_iter_key(iter), key) == 0 &&
                   BSON_ITER_HOLDS_UTF8(iter)
               ? bson_iter_utf8(iter, NULL)
               : NULL;
}

bool file_reference_read(const bson_iter_t *value, struct file_reference *file) {
    bson_iter_t iter;
    if (!BSON_ITER_HOLDS_DOCUMENT(value) || !bson_iter_recurse(value, &iter) ||
        !(file->id_text = next_text(&iter, "id")) || !file_id_parse(file->id_text, &file->id) ||
        !(file->media_type = next_text(&iter, "media_type")) || !bson_iter_next(&iter))
        return false;
    file->size = bson_iter_as_int64(&iter);
    return (file->sha256 = next_text(&iter, "sha256")) != NULL;
}

static bool walk(bson_iter_t *iter, int depth, file_visitor *visit, void *context);

static bool visit_value(const bson_iter_t *value, int depth, file_visitor *visit, void *context) {
    struct file_reference file;
    bson_iter_t child;
    if (file_reference_read(value, &file))
        return visit(context, &file);
    return depth > NESTING_MAX || !bson_iter_recurse(value, &child) ||
           walk(&child, depth + 1, visit, context);
}

static bool walk(bson_iter_t *iter, int depth, file_visitor *visit, void *context) {
    while (bson_iter_next(iter))
        if (!visit_value(iter, depth, visit, context))
            return false;
    return true;
}

bool value_visit_files(const bson_iter_t *value, file_visitor *visit, void *context) {
    return visit_value(value, 0, visit, context);
}

bool row_visit_files(const uint8_t *row, file_visitor *visit, void *context) {
    static const char SIGN[] = "\x02sha256";
    bson_iter_t iter;
    /* Most rows have none, and this tells at a fraction of the walk's cost. */
    return !memmem(row, row_size(row), SIGN, sizeof SIGN) ||
           !bson_iter_init_from_data(&iter, row, row_size(row)) || walk(&iter, 0, visit, context);
}

static bool stop(void *context, const struct file_reference *file) {
    (void)context, (void)file;
    return false;
}

bool row_has_files(const uint8_t *row) {
    return !row_visit_files(row, stop, NULL);
}

struct naming {
    uint8_t *row;
    struct file_id *next;
    size_t bundle_size;
};

static bool name_file(void *context, const struct file_reference *file) {
    struct naming *naming = context;
    struct file_id id = file_id_draw(naming->next, file->size, naming->bundle_size);
    file_id_format(&id, (char *)naming->row + (file->id_text - (const char *)naming->row));
    return true;
}

void row_name_files(uint8_t *row, struct file_id *next, size_t bundle_size) {
    bool named = row_visit_files(row, name_file, &(struct naming){row, next, bundle_size});
    (void)named;
}

struct hashing {
    const char *rest;
    uint64_t hash;
};

static bool hash_up_to(void *context, const struct file_reference *file) {
    struct hashing *hashing = context;
    hashing->hash =
        XXH3_64bits_withSeed(hashing->rest, (size_t)(file->id_text - hashing->rest), hashing->hash);
    hashing->rest = file->id_text + FILE_ID_LENGTH;
    return true;
}

uint64_t row_hash(const uint8_t *row) {
    struct hashing hashing = {(const char *)row, 0};
    const char *end = hashing.rest + row_size(row);
    return row_visit_files(row, hash_up_to, &hashing)
               ? XXH3_64bits_withSeed(hashing.rest, (size_t)(end - hashing.rest), hashing.hash)
               : 0;
}
