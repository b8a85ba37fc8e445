#include "engine/store/registry/id_ranges.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool id_ranges_parse(struct id_ranges *ranges, const char *text, struct error *error) {
    *ranges = (struct id_ranges){.count = 1, .starts = {""}};
    if (text && !(ranges->storage = strdup(text)))
        return FAIL_MEMORY(error);
    for (char *rest = ranges->storage; rest;) {
        char *item = strsep(&rest, ",");
        const char *start = item;
        size_t size = strlen(item);
        text_trim(&start, &size);
        item[(size_t)(start - item) + size] = '\0';
        if (ranges->count == ID_RANGES_MAX)
            return FAIL(error, "id_ranges: give at most %d split points", ID_RANGES_MAX - 1);
        if (strcmp(start, ranges->starts[ranges->count - 1]) <= 0)
            return FAIL(error, "id_ranges: \"%s\" is out of order; give ascending ids, as in g,n,t",
                        start);
        ranges->starts[ranges->count++] = start;
    }
    return true;
}

size_t id_ranges_find(const struct id_ranges *ranges, const char *device) {
    size_t range = ranges->count - 1;
    while (strcmp(device, ranges->starts[range]) < 0)
        range--;
    return range;
}

void id_ranges_free(struct id_ranges *ranges) {
    free(ranges->storage);
    ranges->storage = NULL;
}
