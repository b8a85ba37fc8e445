#include "engine/serve/influxql/plan/times.h"

#include "base/clock.h"
#include "schema/time/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Leaves room to add a window to any time. */
#define NS_MAX INT64_C(9200000000000000000)
#define EVERY_MAX_MS (36500 * DAY_MS)

struct bounds {
    struct times *times;
    struct error *error;
    int64_t least_ns;
    int64_t most_ns;
    size_t count; /* of comparisons */
};

static bool is_time(const struct node *node) {
    return node->kind == NODE_NAME && strcasecmp(node->text, "time") == 0;
}

static bool parse_moment(const struct times *times, const char *text, int64_t *ns) {
    int64_t ms;
    if (strspn(text, "0123456789") != 4 || text[4] != '-' ||
        !timestamp_parse(text, times->zone, INT64_MIN, &ms))
        return false;
    *ns = MIN_OF(MAX_OF(ms, -NS_MAX / MS_NS), NS_MAX / MS_NS) * MS_NS;
    const char *digit = strchr(text, '.');
    for (int64_t weight = 100 * MS_NS; digit && isdigit((unsigned char)*++digit); weight /= 10)
        *ns += weight < MS_NS ? (*digit - '0') * weight : 0;
    return true;
}

static bool compute(const struct times *times, const struct node *node, int64_t *ns) {
    int64_t right;
    *ns = node->integer;
    if (node->kind == NODE_DURATION || node->kind == NODE_NUMBER)
        return node->kind == NODE_DURATION || node->is_whole;
    if (node->kind == NODE_TEXT)
        return parse_moment(times, node->text, ns);
    if (node->kind == NODE_CALL) {
        *ns = times->now_ms * MS_NS;
        return strcmp(node->text, "now") == 0 && !node->left;
    }
    if (node->kind != NODE_BINARY || !compute(times, node->left, ns) ||
        !compute(times, node->right, &right))
        return false;
    if (node->operation == OP_DIVIDE && right > 0) {
        *ns /= right;
        return true;
    }
    return (node->operation == OP_ADD && !__builtin_add_overflow(*ns, right, ns)) ||
           (node->operation == OP_SUBTRACT && !__builtin_sub_overflow(*ns, right, ns)) ||
           (node->operation == OP_MULTIPLY && !__builtin_mul_overflow(*ns, right, ns));
}

static bool narrow(struct bounds *bounds, const struct node *node) {
    enum operation operation = node->operation;
    bool is_swapped = !is_time(node->left);
    int64_t ns;
    if (operation != OP_EQUAL && (operation < OP_LESS || operation > OP_AT_LEAST))
        return FAIL(bounds->error, "time can only be compared with =, <, <=, > and >=");
    if (!compute(bounds->times, is_swapped ? node->left : node->right, &ns))
        return FAIL(bounds->error, "compare time with something like '2025-05-17T13:00:00Z', "
                                   "now() - 6h or 1747486800000ms");
    ns = MIN_OF(MAX_OF(ns, -NS_MAX), NS_MAX);
    bool is_strict = operation == OP_LESS || operation == OP_MORE;
    bool is_lower = (operation >= OP_MORE) != is_swapped;
    if (operation == OP_EQUAL || is_lower)
        bounds->least_ns = MAX_OF(bounds->least_ns, ns + is_strict);
    if (operation == OP_EQUAL || !is_lower)
        bounds->most_ns = MIN_OF(bounds->most_ns, ns - is_strict);
    bounds->count++;
    return true;
}

/* As in InfluxDB, a bound holds for the whole statement, even if it stands on one side of an OR. */
static bool take_bounds(struct bounds *bounds, struct node **place) {
    struct node *node = *place;
    if (!node || node->kind != NODE_BINARY)
        return true;
    if (node->operation > OP_AND) {
        if (!is_time(node->left) && !is_time(node->right))
            return true;
        *place = NULL;
        return narrow(bounds, node);
    }
    size_t before = bounds->count;
    if (!take_bounds(bounds, &node->left))
        return false;
    size_t between = bounds->count;
    if (!take_bounds(bounds, &node->right))
        return false;
    if (node->operation == OP_OR && before < between && between < bounds->count)
        return FAIL(bounds->error, "OR between conditions on time is not supported");
    if (!node->left || !node->right)
        *place = node->left ? node->left : node->right;
    return true;
}

static bool read_windows(struct times *times, const struct node *call, struct error *error) {
    int64_t every;
    int64_t offset = 0;
    if (strcmp(call->text, "time") != 0)
        return FAIL(error, "GROUP BY %.60s() is not supported", call->text);
    if (times->every)
        return FAIL(error, "GROUP BY has time() twice");
    if (!call->left || call->left->kind == NODE_NUMBER || !compute(times, call->left, &every) ||
        every <= 0 || every / MS_NS > EVERY_MAX_MS ||
        (call->right && !compute(times, call->right, &offset)))
        return FAIL(error, "time() takes a duration of up to 100 years, and maybe an offset, as "
                           "in time(1h, 15m)");
    if (every % MS_NS != 0 || offset % MS_NS != 0)
        return FAIL(error, "parts of a millisecond in time() are not supported");
    times->step = times->every = every / MS_NS;
    times->offset = offset / MS_NS % times->every;
    return (times->grid = zone_shifted(times->zone, times->every, times->offset)) ||
           FAIL_MEMORY(error);
}

bool times_read(struct times *times, struct statement *statement, int64_t now_ms,
                struct error *error) {
    struct bounds bounds = {times, error, INT64_MIN, INT64_MAX};
    times->now_ms = now_ms;
    if ((statement->zone && !zone_open(statement->zone, &times->zone, error)) ||
        !take_bounds(&bounds, &statement->condition))
        return false;
    bool has_start = bounds.least_ns > INT64_MIN;
    times->own.start_ns = has_start ? bounds.least_ns : 0;
    times->own.from = has_start ? ceil_to(bounds.least_ns, MS_NS) / MS_NS : -UNBOUNDED;
    times->own.to =
        bounds.most_ns < INT64_MAX ? floor_to(bounds.most_ns, MS_NS) / MS_NS + 1 : UNBOUNDED;
    for (struct node **place = &statement->dimensions; *place;) {
        if ((*place)->kind != NODE_CALL)
            place = &(*place)->next;
        else if (read_windows(times, *place, error))
            *place = (*place)->next;
        else
            return false;
    }
    times_narrow(times, ALL_TIME);
    return true;
}

bool times_inherit(struct times *times, const struct times *outer, bool has_windows,
                   struct error *error) {
    times->step = outer->step;
    times->offset = outer->offset;
    if (!has_windows || !outer->step)
        return true;
    times->every = outer->step;
    return (times->grid = zone_shifted(times->zone, times->every, times->offset)) ||
           FAIL_MEMORY(error);
}

void times_narrow(struct times *times, struct time_span outer) {
    const struct time_span *later = outer.from > times->own.from ? &outer : &times->own;
    times->from = later->from;
    times->start_ns = later->start_ns;
    times->to = MIN_OF(outer.to, times->own.to);
    if (times->every && times->to == UNBOUNDED)
        times->to = times->now_ms + 1;
}

void times_free(struct times *times) {
    zone_free(times->zone);
    zone_free(times->grid);
}
