#include "cli/common/print_point.h"

#include "schema/values/json_text.h"
#include "schema/values/tags.h"

bool print_point(const char *device, const char *tags, const uint8_t *row, struct error *error) {
    json_t *point =
        json_pack("{ssso*}", "device", device, "tags", tags && *tags ? tags_describe(tags) : NULL);
    struct buffer line = {0};
    bool ok = (json_object_update_new(point, json_from_row(row, -1, NULL)) == 0 &&
               json_text_append(&line, point) && json_text_raw(&line, "\n")) ||
              FAIL_MEMORY(error);
    ok = ok && (fwrite(line.data, line.size, 1, stdout) == 1 ||
                FAIL(error, "the output could not be written in full"));
    buffer_free(&line);
    json_decref(point);
    return ok;
}
