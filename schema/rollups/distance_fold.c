#include "schema/rollups/distance_fold.h"

enum { POINTS_A_READ = 2048, POINTS_BACK_MAX = 500000 };

static bool is_late(const struct rollup_head *head, int64_t seq) {
    for (const struct late_run *run = head->runs; run < head->runs + head->run_count; run++)
        if (seq >= run->first && seq <= run->last)
            return true;
    return false;
}

/* Adds the ring's fixes from some before the time `from` up to the time `to`. */
static bool add_neighbours(const struct rollup_head *head, struct fix_source source, int64_t from,
                           int64_t to, struct buffer *fixes, struct error *error) {
    struct buffer read = {0};
    size_t earlier = 0;
    bool ok = true;
    int64_t oldest = MAX_OF(source.oldest, source.through - POINTS_BACK_MAX);
    /* All points before one that came in order are earlier than it. */
    for (int64_t past = source.through; ok && past > oldest && earlier < CONTEXT_FIXES;
         past -= POINTS_A_READ) {
        read.size = 0;
        ok = source.read(source.context, MAX_OF(past - POINTS_A_READ, oldest), past, &read, error);
        for (size_t i = fixes_count(&read); ok && earlier < CONTEXT_FIXES && i-- > 0;) {
            struct fix *fix = &fixes_list(&read)[i];
            earlier += fix->time < from && !is_late(head, fix->seq);
            fix->is_counted = true;
            ok = fix->time >= to || buffer_append(fixes, fix, sizeof *fix) || FAIL_MEMORY(error);
        }
    }
    buffer_free(&read);
    fixes_sort(fixes);
    struct fix *first = fixes_list(fixes);
    while (!first->is_counted)
        first++;
    /* The way to it has been counted, from a fix that is gone. */
    first->begins_track = first->begins_track || oldest > head->began;
    return ok;
}

bool distance_fold_steps(const struct rollup_head *head, struct fix_source source,
                         struct buffer *last_fixes, struct buffer *fixes, struct buffer *steps,
                         struct error *error) {
    if (fixes->size == 0)
        return true;
    fixes_sort(fixes);
    int64_t earliest = fixes_list(fixes)->time;
    const struct fix *last = fixes_list(last_fixes);
    if (!buffer_append(fixes, last, last_fixes->size))
        return FAIL_MEMORY(error);
    if (fixes_count(last_fixes) == CONTEXT_FIXES && earliest < last->time &&
        !add_neighbours(head, source, earliest, last->time, fixes, error))
        return false;
    if (!distance_find_steps(fixes, 0, steps))
        return FAIL_MEMORY(error);
    fixes_keep_last(fixes);
    for (size_t i = 0; i < fixes_count(fixes); i++)
        fixes_list(fixes)[i].is_counted = true;
    last_fixes->size = 0;
    return buffer_append(last_fixes, fixes->data, fixes->size) || FAIL_MEMORY(error);
}
