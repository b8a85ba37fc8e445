#include "schema/media/file_id.h"

#include "base/text.h"

#include <stdlib.h>

enum { NUMBER_AT = 25, OFFSET_AT = 28 };

void file_id_format(const struct file_id *id, char text[FILE_ID_LENGTH + 1]) {
    char bundle[NUMBER_AT];
    bson_oid_to_string(&id->bundle, bundle);
    text_format(text, FILE_ID_LENGTH + 1, "%s-%02x-%06x", bundle, id->number, id->offset);
}

bool file_id_parse(const char *text, struct file_id *id) {
    if (strnlen(text, FILE_ID_LENGTH + 1) != FILE_ID_LENGTH ||
        !bson_oid_is_valid(text, NUMBER_AT - 1))
        return false;
    bson_oid_init_from_string(&id->bundle, text);
    id->number = (uint32_t)strtoul(text + NUMBER_AT, NULL, 16);
    id->offset = (uint32_t)strtoul(text + OFFSET_AT, NULL, 16);
    char spelled[FILE_ID_LENGTH + 1];
    file_id_format(id, spelled);
    return id->number < BUNDLE_FILES_MAX && strcmp(text, spelled) == 0;
}

struct file_id file_id_draw(struct file_id *next, int64_t size, size_t bundle_size) {
    bool is_large = size > SMALL_FILE_MAX;
    if (is_large || next->number % BUNDLE_FILES_MAX == 0 ||
        next->offset + (size_t)size > bundle_size) {
        *next = (struct file_id){0};
        bson_oid_init(&next->bundle, NULL);
    }
    struct file_id id = *next;
    if (!is_large) {
        next->number++;
        next->offset += (uint32_t)size;
    }
    return id;
}
