/* A topic, a newline and a payload, through every decoder. Each row must be sound BSON. */
#include "base/file.h"
#include "schema/decode/decode.h"
#include "schema/media/file_row.h"
#include "schema/values/row.h"
#include "tests/fuzz/fuzz.h"

static bool visit(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)context, (void)value;
    return strlen(name) == length;
}

/* Each file's bytes must be where its point says. */
static bool check_file(void *bytes, const struct file_reference *file) {
    struct inspection inspection = {0};
    struct file_facts facts;
    inspection_feed(&inspection, *(const uint8_t **)bytes, (size_t)file->size);
    *(const uint8_t **)bytes += file->size;
    return inspection_finish(&inspection, "", &facts, &(struct error){""}) &&
           strcmp(facts.sha256, file->sha256) == 0;
}

static bool check_point(void *message, const struct point *point) {
    bson_t row;
    INVARIANT(point->index < ((const struct message *)message)->payload_size);
    INVARIANT(row_is_valid(point->row, row_size(point->row)) && row_visit(point->row, visit, NULL));
    INVARIANT(row_visit_files(point->row, check_file, &(const uint8_t *){point->files}));
    INVARIANT(bson_init_static(&row, point->row, row_size(point->row)));
    INVARIANT(bson_validate(&row,
                            BSON_VALIDATE_UTF8 | BSON_VALIDATE_UTF8_ALLOW_NULL |
                                BSON_VALIDATE_DOLLAR_KEYS | BSON_VALIDATE_DOT_KEYS |
                                BSON_VALIDATE_EMPTY_KEYS,
                            NULL));
    return true;
}

static struct types *load_types(void) {
    struct buffer text = {0};
    struct error error;
    INVARIANT(file_read("tests/fuzz/seeds/types/all.json", MIB, &text, &error));
    struct types *types = types_parse(
        &(struct types_source){(char *)text.data, text.size, .defaults.shape = {200, 10}}, &error);
    buffer_free(&text);
    INVARIANT(types);
    return types;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct types *types;
    if (!types)
        types = load_types();
    const uint8_t *newline = memchr(data, '\n', size);
    if (!newline)
        return 0;
    char *topic = strndup((const char *)data, (size_t)(newline - data));
    INVARIANT(topic);
    /* The broker passes on no other topics. */
    if (!bson_utf8_validate(topic, strlen(topic), false))
        topic[0] = '\0';
    size_t payload_size = size - (size_t)(newline + 1 - data);
    struct message message = {1750000000000, topic,        "client",    "user",
                              newline + 1,   payload_size, payload_size};
    struct decode_result result;
    INVARIANT(
        decode_message(types, &message, &(struct point_sink){check_point, &message}, &result));
    free(topic);
    return 0;
}
