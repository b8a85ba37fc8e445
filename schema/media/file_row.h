/* A file as a point refers to it: the object {id, media_type, size, sha256}. Whatever else holds a
 * file's id under the key "id" has that key escaped, so that no payload can pass for one. */
#pragma once

#include "schema/media/file_id.h"
#include "schema/media/inspect.h"

/* The id is all zeros until row_name_files. */
MUST_USE bool file_row_append(bson_t *parent, const char *key, const struct file_facts *facts);

/* It borrows from the row. */
struct file_reference {
    struct file_id id;
    const char *id_text;
    const char *media_type;
    int64_t size;
    const char *sha256;
};

MUST_USE bool file_reference_read(const bson_iter_t *value, struct file_reference *file);

/* Visits the row's files in order. False if `visit` is. */
typedef bool file_visitor(void *context, const struct file_reference *file);
MUST_USE bool row_visit_files(const uint8_t *row, file_visitor *visit, void *context);
MUST_USE bool value_visit_files(const bson_iter_t *value, file_visitor *visit, void *context);
bool row_has_files(const uint8_t *row);

/* Gives the files their ids in place; see file_id_draw. */
void row_name_files(uint8_t *row, struct file_id *next, size_t bundle_size);

/* The same for rows that differ only in the ids of their files. */
uint64_t row_hash(const uint8_t *row);
