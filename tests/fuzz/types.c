/* A types file. */
#include "schema/types/types.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error = {""};
    struct types *types = types_parse(
        &(struct types_source){(const char *)data, size, .defaults.shape = {200, 10}}, &error);
    INVARIANT(types ? types_at(types, 0) != NULL : error.message[0] != '\0');
    if (types)
        (void)types_route(types, "farm/a/b/data", NULL);
    types_release(types);
    return 0;
}
