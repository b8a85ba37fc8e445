#include "engine/query/changed.h"

#include "engine/query/newest.h"
#include "engine/query/reading/in_order.h"

struct search {
    struct view *view;
    const struct request *request;
    const struct answer_sink *sink;
    struct answer *answer;
    struct selection selection;
    json_t *hashes; /* of each field's last value, by its name */
    bool has_changed;
};

static json_int_t hash_of(const bson_iter_t *value) {
    double number = bson_iter_as_double(value) + 0.0;
    int64_t integer = bson_iter_as_int64(value);
    uint32_t size;
    const uint8_t *bytes;
    if (BSON_ITER_HOLDS_INT(value) && fabs(number) >= 0x1p53)
        return (json_int_t)XXH3_64bits_withSeed(&integer, sizeof integer, BSON_TYPE_INT64);
    if (value_is_number(value))
        return (json_int_t)XXH3_64bits(&number, sizeof number);
    if (!BSON_ITER_HOLDS_ARRAY(value))
        return sameness_of(value);
    bson_iter_array(value, &size, &bytes);
    return (json_int_t)XXH3_64bits_withSeed(bytes, size, BSON_TYPE_ARRAY);
}

static bool compare(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    struct search *search = context;
    json_t *last = json_object_get(search->hashes, name);
    json_int_t hash = hash_of(value);
    if (!last && json_object_size(search->hashes) >= LIMIT_MAX) {
        view_leave_out_fields(search->view);
        return true;
    }
    search->has_changed = search->has_changed || !last || json_integer_value(last) != hash;
    return (last ? json_integer_set(last, hash)
                 : json_object_set_new_nocheck(search->hashes, name, json_integer(hash))) == 0;
}

static bool take_row(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    struct answer *answer = search->answer;
    struct range rest = search->request->range;
    search->has_changed = false;
    if (!selection_visit_row(&search->selection, row))
        return false;
    if (!search->has_changed || (row_time(row) == rest.low && seq < rest.low_seq))
        return true;
    if (answer->count < search->request->limit && answer->size < search->view->sources->memory)
        return answer_give_point(answer, search->sink, search->request, seq, row);
    rest.low = row_time(row);
    rest.low_seq = seq;
    cursor_format(&rest, search->view->location.version, answer->next);
    return true;
}

static bool is_full(void *search) {
    return ((const struct search *)search)->answer->next[0] != '\0';
}

bool changed_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                  struct answer *answer) {
    struct search search = {
        view, request, sink, answer, {request->fields, false, compare, &search}, json_object()};
    bool ok = search.hashes &&
              newest_carry(view, request->range.low, &search.selection, &(struct point_order){0});
    if (ok)
        scan_in_order(view, &(struct time_scan){{take_row, is_full, &search},
                                                request->range.low,
                                                request->range.high,
                                                .points_wanted = request->limit});
    json_decref(search.hashes);
    return ok;
}
