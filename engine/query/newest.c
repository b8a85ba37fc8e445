#include "engine/query/newest.h"

#include "engine/query/reading/in_order.h"
#include "engine/query/requests/request.h"
#include "schema/pages/summary.h"
#include "schema/values/selection.h"

/* Pages that do not say whether a text varies must be read. That is given up past this many points.
 */
enum { POINTS_FOR_SINCE_MAX = 500000 };

static bool is_open(const struct newest *newest) {
    return newest->state == SINCE_OPEN || newest->state == SINCE_SKIPPED;
}

static void set_state(struct newest_search *search, struct newest *newest, enum since_state state) {
    search->open_count -= is_open(newest);
    newest->state = state;
    search->open_count += is_open(newest);
}

static struct newest *find(struct newest_search *search, const char *name, size_t length) {
    struct newest *newest = search->expected ? search->expected : search->fields;
    if (!newest || strcmp(newest->name, name) != 0)
        HASH_FIND(hh, search->fields, name, length, newest);
    search->expected = newest ? newest->hh.next : NULL;
    return newest;
}

static bool add(struct newest_search *search, const char *name, size_t length,
                const bson_iter_t *value) {
    if (HASH_COUNT(search->fields) >= LIMIT_MAX) {
        view_leave_out_fields(search->view);
        return true;
    }
    struct newest *newest = calloc(1, sizeof *newest + length + 1);
    if (!newest)
        return false;
    bool fits = search->memory < view_fields_memory(search->view);
    *newest = (struct newest){search->order,
                              .state = search->wants_since && fits ? SINCE_OPEN : SINCE_UNKNOWN,
                              search->order.time,
                              {INT64_MIN, 0},
                              value_is_number(value)};
    memcpy(newest->name, name, length);
    HASH_ADD_KEYPTR(hh, search->fields, newest->name, length, newest);
    if (!HASH_WAS_ADDED(newest)) {
        free(newest);
        return false;
    }
    search->open_count += is_open(newest);
    if (!fits)
        view_leave_out_fields(search->view);
    bool ok = !fits || datum_set(&newest->value, value);
    search->memory += datum_memory(&newest->value);
    return ok;
}

static bool go_back(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct newest_search *search = context;
    struct newest *newest = find(search, name, length);
    if (!newest)
        return (search->keeps_arrays && !names_touch(search->names, name)) ||
               add(search, name, length, value);
    newest->had_number = newest->had_number || value_is_number(value);
    if (!is_open(newest))
        return true;
    if (datum_equals(&newest->value, value)) {
        newest->since = search->order.time;
    } else {
        set_state(search, newest, newest->state == SINCE_OPEN ? SINCE_FOUND : SINCE_VAGUE);
        newest->other = search->order;
    }
    return true;
}

static bool visit(struct newest_search *search, int64_t seq, const uint8_t *row,
                  row_visitor *visitor) {
    search->order = (struct point_order){row_time(row), seq};
    search->selection.visit = visitor;
    return search->keeps_arrays || !search->names ? row_visit(row, visitor, search)
                                                  : selection_visit_row(&search->selection, row);
}

static bool take_row_backwards(void *context, int64_t seq, const uint8_t *row) {
    struct newest_search *search = context;
    if (seq < search->first_seq)
        return true;
    search->new_points -= search->known_names && seq >= search->known_names->end;
    return visit(search, seq, row, go_back);
}

/* Each of the known names follows a byte that says whether the field has had a number. */
static bool has_known_names(struct newest_search *search) {
    const struct buffer *names = &search->known_names->bytes;
    for (size_t at = 0, length; at < names->size; at += length + 2) {
        length = strlen((const char *)names->data + at + 1);
        struct newest *newest = find(search, (const char *)names->data + at + 1, length);
        if (!newest)
            return false;
        newest->had_number = newest->had_number || names->data[at];
    }
    return true;
}

static bool has_named_fields(struct newest_search *search) {
    for (size_t i = 0; i < json_array_size(search->names); i++) {
        json_t *name = json_array_get(search->names, i);
        const struct newest *newest =
            find(search, json_string_value(name), json_string_length(name));
        if (!newest || (search->wants_kinds && !newest->had_number))
            return false;
    }
    return true;
}

/* Whether older points can add nothing. */
static bool has_all(void *context) {
    struct newest_search *search = context;
    size_t count = HASH_COUNT(search->fields);
    if (search->open_count > 0 || search->checked_count == count + 1 ||
        (!search->names && (!search->known_names || search->new_points > 0)))
        return false;
    bool has = search->names ? has_named_fields(search) : has_known_names(search);
    search->checked_count = has ? 0 : count + 1;
    return has;
}

static bool is_all_the_same(const struct newest *newest, struct aggregate numbers, int64_t others) {
    bson_iter_t value;
    if (!datum_get(&newest->value, &value))
        return false;
    if (numbers.count == 0)
        return others > SAMENESS_ARRAYS && others == sameness_of(&value);
    /* Above this, doubles do not tell integers apart. */
    return value_is_number(&value) && fabs(numbers.min) < 0x1p53 && numbers.min == numbers.max &&
           numbers.min == bson_iter_as_double(&value);
}

static bool is_wanted(const struct newest_search *search, const char *name, int64_t others) {
    return others == SAMENESS_ARRAYS ? names_touch(search->names, name)
                                     : names_select(search->names, name);
}

/* An array that is only named by its elements is never found, and so always read. */
static bool adds_nothing(void *context, const char *name, struct aggregate numbers,
                         int64_t others) {
    struct newest_search *search = context;
    if (!is_wanted(search, name, others))
        return true;
    struct newest *newest = find(search, name, strlen(name));
    if (newest && numbers.count > 0)
        newest->had_number = true;
    bool would_not_fit = !newest && search->memory >= view_fields_memory(search->view);
    if (would_not_fit)
        view_leave_out_fields(search->view);
    if (!newest || !is_open(newest))
        return newest || would_not_fit;
    if (is_all_the_same(newest, numbers, others)) {
        newest->state = SINCE_SKIPPED;
        return true;
    }
    search->points_for_since += search->view->location.shape.m;
    if (search->points_for_since > POINTS_FOR_SINCE_MAX)
        set_state(search, newest, SINCE_UNKNOWN);
    return !is_open(newest);
}

static enum page_choice choose_backwards(void *context, const struct page_header *header) {
    struct newest_search *search = context;
    int64_t end = header->start + search->view->location.shape.m;
    if (end <= search->first_seq)
        return PAGE_SKIP;
    if (!summary_visit(header->document, adds_nothing, search))
        return PAGE_READ;
    /* A page may be asked about twice, and must count once. */
    if (search->known_names && header->start < search->skipped_from)
        search->new_points -= MAX_OF(
            end - MAX_OF(MAX_OF(header->start, search->known_names->end), search->view->oldest), 0);
    search->skipped_from = MIN_OF(search->skipped_from, header->start);
    return PAGE_SKIP;
}

static bool go_forward(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)value;
    struct newest_search *search = context;
    struct newest *newest = find(search, name, length);
    if (newest && newest->state == SINCE_VAGUE &&
        point_order_is_before(newest->other, search->order)) {
        newest->state = SINCE_FOUND;
        newest->since = search->order.time;
        search->vague_count--;
    }
    return true;
}

static bool take_row_forwards(void *search, int64_t seq, const uint8_t *row) {
    return seq < ((const struct newest_search *)search)->first_seq ||
           visit(search, seq, row, go_forward);
}

static bool has_found_all(void *search) {
    return ((const struct newest_search *)search)->vague_count == 0;
}

static bool starts_no_run(void *context, const char *name, struct aggregate numbers,
                          int64_t others) {
    (void)numbers, (void)others;
    struct newest_search *search = context;
    const struct newest *newest = find(search, name, strlen(name));
    return !newest || newest->state != SINCE_VAGUE || search->time_max < newest->other.time;
}

static enum page_choice choose_forwards(void *context, const struct page_header *header) {
    struct newest_search *search = context;
    search->time_max = header->time_max;
    return summary_visit(header->document, starts_no_run, search) ? PAGE_SKIP : PAGE_READ;
}

/* Where pages were passed over, the value began with the first after the newest other one. */
static void find_beginnings(struct newest_search *search) {
    int64_t from = search->to;
    for (struct newest *newest = search->fields; newest; newest = newest->hh.next) {
        if (newest->state == SINCE_OPEN || newest->state == SINCE_SKIPPED)
            newest->state = newest->state == SINCE_OPEN ? SINCE_FOUND : SINCE_VAGUE;
        if (newest->state == SINCE_VAGUE) {
            search->vague_count++;
            from = MIN_OF(from, MAX_OF(newest->other.time, search->from));
        }
    }
    if (search->vague_count > 0 && search->view->state == VIEW_OPEN)
        scan_in_order(search->view, &(struct time_scan){.rows = {.visit = take_row_forwards,
                                                                 .has_enough = has_found_all,
                                                                 .context = search},
                                                        .from = from,
                                                        .to = search->to,
                                                        .choose = choose_forwards});
}

/* So that the next search for all fields can end once it has met these. */
static void remember_names(const struct newest_search *search, uint64_t ticket) {
    const struct view *view = search->view;
    struct cached_bytes *names = cached_bytes_create(ticket);
    bool ok = names != NULL;
    for (const struct newest *newest = search->fields; ok && newest; newest = newest->hh.next)
        ok = cached_bytes_add(names, &(uint8_t){newest->had_number}, 1) &&
             cached_bytes_add(names, newest->name, newest->hh.keylen + 1);
    if (ok) {
        names->end = view->stored_end;
        cache_put(view->sources->cache,
                  cached_key(view->device, &view->location, CACHED_FIELD_NAMES, 0), &names->item);
    }
    cache_release(names);
}

void newest_find(struct newest_search *search) {
    struct view *view = search->view;
    struct page_request names = view_request(view, CACHED_FIELD_NAMES);
    uint64_t ticket = search->names ? 0 : cache_ticket(view->sources->cache);
    if (!search->names && view_recall(view, &names)) {
        search->known_names = names.result;
        search->new_points = view->end - MAX_OF(search->known_names->end, view->oldest);
    }
    search->skipped_from = INT64_MAX;
    search->selection = (struct selection){.names = search->names, .context = search};
    scan_in_order(
        view, &(struct time_scan){
                  .rows = {.visit = take_row_backwards, .has_enough = has_all, .context = search},
                  .from = search->from,
                  .to = search->to,
                  .newest_first = true,
                  .ends_early = search->names || search->known_names,
                  .choose = choose_backwards});
    if (ticket && search->from == -UNBOUNDED && search->to == UNBOUNDED &&
        view->state == VIEW_OPEN && view->link && !view->partial && !view->is_overtaken &&
        !(search->known_names && search->known_names->end == view->stored_end))
        remember_names(search, ticket);
    page_request_clear(&names);
    search->known_names = NULL;
    find_beginnings(search);
}

static void free_newest(struct newest *newest) {
    datum_free(&newest->value);
    free(newest);
}

void newest_free(struct newest_search *search) {
    HASH_DESTROY(search->fields, free_newest);
}

bool newest_carry(struct view *view, int64_t before, struct selection *selection,
                  struct point_order *order) {
    struct newest_search search = {view, selection->names, -UNBOUNDED, before,
                                   .keeps_arrays = true};
    bool ok = true;
    if (before > -UNBOUNDED)
        newest_find(&search);
    for (const struct newest *newest = search.fields; ok && newest; newest = newest->hh.next) {
        bson_iter_t value;
        *order = newest->order;
        ok = !datum_get(&newest->value, &value) ||
             selection_visit(selection, newest->name, newest->hh.keylen, &value);
    }
    newest_free(&search);
    return ok;
}
