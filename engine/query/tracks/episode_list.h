/* The trips or visits that one pass over a track finds. Private to this folder. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/requests/request.h"

struct episode_list {
    struct view *view;
    const struct request *request;
    int64_t start; /* of the pass; -UNBOUNDED if there is nothing before it */
    json_t *items;
    size_t size; /* roughly, of their text */
    bool has_fixes;
    bool begins_too_late;  /* the pass has begun within one, so another must begin earlier */
    bool begins_with_data; /* the first was under way at the oldest point */
    bool has_moved_in_silence;
    bool has_more;
    int64_t next; /* the beginning of the first that is left out */
};

static inline bool episode_list_is_done(const struct episode_list *list) {
    return list->has_more || list->begins_too_late;
}

/* Whether one of this time is to be added. `is_whole` is false if it may have begun earlier. */
static inline bool episode_list_wants(struct episode_list *list, int64_t begin, int64_t end,
                                      bool is_whole) {
    const struct range *range = &list->request->range;
    /* After a cursor, its middle decides: another pass may find its edges a little elsewhere. */
    int64_t must_pass = range->low_seq > 0 ? begin + (end - begin) / 2 : end;
    if (episode_list_is_done(list) || begin >= range->high ||
        (begin < range->low && must_pass <= range->low))
        return false;
    list->begins_too_late = !is_whole && list->start > -UNBOUNDED;
    list->has_more = (int64_t)json_array_size(list->items) >= list->request->limit ||
                     list->size > list->view->sources->memory;
    list->next = begin;
    list->begins_with_data |= !is_whole && !episode_list_is_done(list);
    return !episode_list_is_done(list);
}

/* Takes the item over. False when out of memory. */
MUST_USE static inline bool episode_list_add(struct episode_list *list, json_t *item, size_t size) {
    list->size += size;
    return json_array_append_new(list->items, item) == 0;
}
