#include "engine/query/requests/range.h"

#include "base/text.h"
#include "base/units.h"
#include "schema/time/period.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define PLACE_SCALE 1e9

enum { CURSOR_NUMBERS = 13 };

void cursor_format(const struct range *range, int64_t version, char text[CURSOR_SIZE]) {
    const int64_t numbers[CURSOR_NUMBERS] = {range->kind,
                                             range->low,
                                             range->high,
                                             range->page,
                                             range->index,
                                             range->every,
                                             version,
                                             range->low_seq,
                                             range->last_seq,
                                             llround(range->last_place.lat * PLACE_SCALE),
                                             llround(range->last_place.lon * PLACE_SCALE),
                                             range->last_time,
                                             range->first_low};
    size_t length = text_format(text, CURSOR_SIZE, "c1");
    for (size_t i = 0; i < CURSOR_NUMBERS; i++)
        length += text_format(text + length, CURSOR_SIZE - length, "_%" PRId64, numbers[i]);
}

bool cursor_parse(const char *text, struct range *range) {
    char copy[RANGE_TEXT_SIZE];
    char *rest = copy;
    int64_t n[CURSOR_NUMBERS];
    size_t count = 0;
    text_format(copy, sizeof copy, "%s", text);
    if (strcmp(strsep(&rest, "_"), "c1") != 0)
        return false;
    for (; rest && count < CURSOR_NUMBERS; count++)
        if (!parse_integer(strsep(&rest, "_"), &n[count]) || n[count] < -UNBOUNDED ||
            n[count] > UNBOUNDED)
            return false;
    if (rest || count < CURSOR_NUMBERS || n[0] < BY_SEQ || n[0] > BY_VISIT ||
        (n[0] == BY_BUCKET && !period_is_valid(n[5])))
        return false;
    *range = (struct range){(enum request_kind)n[0],
                            n[1],
                            n[2],
                            n[3],
                            n[4],
                            n[5],
                            n[6],
                            n[7],
                            n[8],
                            {(double)n[9] / PLACE_SCALE, (double)n[10] / PLACE_SCALE},
                            n[11],
                            n[12]};
    return true;
}

void fleet_cursor_format(int64_t now_ms, const char *range, const char *device,
                         char text[CURSOR_SIZE]) {
    text_format(text, CURSOR_SIZE, "f1~%" PRId64 "~%s~%s", now_ms, range, device);
}

bool fleet_cursor_parse(const char *text, struct fleet_cursor *cursor) {
    const char *now = text_after(text, "f1~");
    const char *range = now ? strchr(now, '~') : NULL;
    const char *device = range ? strchr(range + 1, '~') : NULL;
    char digits[24];
    if (!device)
        return false;
    text_format(digits, sizeof digits, "%.*s", (int)(range - now), now);
    text_format(cursor->range, sizeof cursor->range, "%.*s", (int)(device - range - 1), range + 1);
    cursor->device = device + 1;
    return parse_integer(digits, &cursor->now_ms) && cursor->now_ms > -UNBOUNDED / 2 &&
           cursor->now_ms < UNBOUNDED / 2;
}
