/* A document of the log, as MongoDB could return it, and a feed's cursor. */
#include "engine/store/log/feed_reader.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static bool copy_point(void *builder, const struct log_point *point, struct error *error) {
    (void)error;
    log_builder_add(builder, point);
    return true;
}

static void try_document(const bson_t *document) {
    struct log_builder builder = {0};
    struct log_header header;
    struct log_window window = {.size_max = 2048};
    struct error error;
    if (!log_header_read(&header, document, &error))
        return;
    bool is_sound = log_document_visit(
        document, (struct log_visitor){.visit = copy_point, .context = &builder}, &error);
    bson_t *copy = log_builder_finish(&builder, &header);
    INVARIANT(!is_sound || log_window_add(&window, copy, &error));
    log_window_sort(&window);
    log_window_clear(&window);
    bson_destroy(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bson_t document;
    struct marks positions = {0};
    char *text = strndup((const char *)data, size);
    INVARIANT(text);
    (void)!feed_cursor_parse(text, &positions, &(struct error){0});
    marks_free(&positions);
    free(text);
    if (bson_init_static(&document, data, size))
        try_document(&document);
    return 0;
}
