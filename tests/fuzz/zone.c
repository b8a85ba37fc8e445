/* A time zone's file. */
#include "base/clock.h"
#include "schema/time/tzif.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer spans = {0};
    size_t count = tzif_read(data, size, &spans) ? spans.size / sizeof(struct zone_span) : 0;
    const struct zone_span *list = (const struct zone_span *)(void *)spans.data;
    for (size_t i = 1; i < count; i++)
        INVARIANT(list[i - 1].from_ms < list[i].from_ms && list[i].offset_ms < DAY_MS);
    buffer_free(&spans);
    return 0;
}
