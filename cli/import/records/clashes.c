#include "cli/import/records/clashes.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

static uint64_t hash_of(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

bool clashes_note(struct clashes *clashes, const char *device, const char *measurement,
                  const char *field) {
    int64_t own = (int64_t)(hash_of(measurement, 0) | 1);
    int64_t *first = int_map_at(&clashes->measurements, hash_of(device, hash_of(field, 0)));
    if (first && *first == 0)
        *first = own;
    int64_t *clash =
        first && *first != own ? int_map_at(&clashes->fields, hash_of(field, 0)) : NULL;
    if (clash)
        *clash = 1;
    return first && (*first == own || clash);
}

const char *clashes_name(const struct clashes *clashes, const char *measurement, const char *field,
                         char room[CLASH_NAME_SIZE]) {
    if (!int_map_get(&clashes->fields, hash_of(field, 0)))
        return field;
    text_format(room, CLASH_NAME_SIZE, "%s.%s", measurement, field);
    return room;
}

void clashes_free(struct clashes *clashes) {
    int_map_free(&clashes->measurements);
    int_map_free(&clashes->fields);
}
