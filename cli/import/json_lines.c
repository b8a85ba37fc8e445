#include "cli/import/json_lines.h"

#include "base/text.h"
#include "schema/formats/payload.h"

#include <bson/bson.h>
#include <errno.h>

#define LINE_SIZE_MAX (16 * MIB)

static bool take_line(struct payload *payload, size_t line, struct record_sink sink) {
    struct error fault;
    json_t *root = format_parse_json(payload, &fault);
    if (!root)
        return sink.take(
            sink.context,
            &(struct record){.line = line,
                             .fault = bson_utf8_validate(payload->bytes, payload->size, false)
                                          ? fault.message
                                          : NOT_UTF8});
    bool goes_on = true;
    for (size_t i = 0; goes_on && i < (json_is_array(root) ? json_array_size(root) : 1); i++) {
        json_t *item = json_is_array(root) ? json_array_get(root, i) : root;
        struct record record = {.line = line};
        if (json_is_object(item))
            record.values = item;
        else
            record.fault = "it is not a JSON object";
        goes_on = sink.take(sink.context, &record);
    }
    json_decref(root);
    return goes_on;
}

/* Unlike getline it has a limit, and unlike fgets it copes with NUL bytes. */
static size_t read_line(FILE *file, char *text) {
    size_t size = 0;
    for (int byte = 0; byte != '\n' && size < LINE_SIZE_MAX && (byte = getc_unlocked(file)) != EOF;)
        text[size++] = (char)byte;
    return size;
}

bool read_json_lines(FILE *file, struct record_sink sink, struct error *error) {
    if (fseeko(file, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(error, errno, "cannot be read");
    char *text = malloc(LINE_SIZE_MAX);
    bool ok = text || FAIL_MEMORY(error);
    bool goes_on = true;
    for (size_t line = 1, size; ok && goes_on && (size = read_line(file, text)) > 0; line++) {
        struct payload payload = {.bytes = text, .size = size, .field = ""};
        text_trim(&payload.bytes, &payload.size);
        if (size == LINE_SIZE_MAX)
            ok = FAIL(error, "line %zu is over the limit of 16 MiB", line);
        else if (line == 1 && payload.size == 1 && (*payload.bytes == '[' || *payload.bytes == '{'))
            ok = FAIL(
                error,
                "it is one JSON document, not JSON Lines; `jq -c '.[]'` turns an array into lines");
        else if (payload.size > 0)
            goes_on = take_line(&payload, line, sink);
    }
    free(text);
    return ok && (!ferror(file) || FAIL_SYSTEM(error, errno, "cannot be read"));
}
