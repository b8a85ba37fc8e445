#include "schema/rollups/distance_fold.h"

#include "base/clock.h"

enum { POINTS_A_READ = 2048, POINTS_BACK_MAX = 500000, GAP_MIN_MS = 10 * MINUTE_MS };

static bool is_late(const struct rollup_head *head, int64_t seq) {
    for (const struct late_run *run = head->runs; run < head->runs + head->run_count; run++)
        if (seq >= run->first && seq <= run->last)
            return true;
    return false;
}

/* Gives the ring's fixes by time, from some before the time `from` up to the time `to`, as far back
 * as none is missing among them. */
static bool read_neighbours(const struct rollup_head *head, struct fix_source source, int64_t from,
                            int64_t to, struct buffer *fixes, struct error *error) {
    struct buffer read = {0};
    size_t earlier = 0;
    bool ok = true;
    int64_t oldest = MAX_OF(source.oldest, source.through - POINTS_BACK_MAX);
    int64_t whole_from = UNBOUNDED;
    for (int64_t past = source.through; ok && past > oldest && earlier < CONTEXT_FIXES;
         past -= POINTS_A_READ) {
        read.size = 0;
        ok = source.read(source.context, MAX_OF(past - POINTS_A_READ, oldest), past, &read, error);
        for (size_t i = fixes_count(&read); ok && earlier < CONTEXT_FIXES && i-- > 0;) {
            struct fix *fix = &fixes_list(&read)[i];
            /* All points before one that came in order are earlier than it. */
            whole_from = is_late(head, fix->seq) ? whole_from : fix->time;
            earlier += fix->time < from && !is_late(head, fix->seq);
            fix->is_counted = true;
            ok = fix->time >= to || buffer_append(fixes, fix, sizeof *fix) || FAIL_MEMORY(error);
        }
    }
    buffer_free(&read);
    if (earlier < CONTEXT_FIXES && oldest <= head->began)
        whole_from = head->lost_until + 1;
    fixes_sort(fixes);
    size_t gone = 0;
    while (gone < fixes_count(fixes) && fixes_list(fixes)[gone].time < whole_from)
        gone++;
    if (gone > 0)
        buffer_drop_front(fixes, gone * sizeof(struct fix));
    if (fixes->size > 0)
        fixes_list(fixes)->is_apart = whole_from > -UNBOUNDED + 1;
    return ok;
}

/* Adds the counted fixes: the kept ones, and the ring's where new ones lie before the last run of
 * those. */
static bool add_counted(const struct rollup_head *head, struct fix_source source,
                        const struct buffer *kept, struct buffer *fixes, struct error *error) {
    const struct fix *list = fixes_list(kept);
    size_t run = 0;
    for (size_t i = 0; i < fixes_count(kept); i++)
        run = list[i].is_apart ? i + 1 : run;
    struct buffer ring = {0};
    int64_t earliest = fixes_list(fixes)->time;
    int64_t run_from = run > 0 ? list[run - 1].time : -UNBOUNDED;
    bool ok =
        earliest >= run_from || read_neighbours(head, source, earliest, run_from, &ring, error);
    struct fix *first = ring.size > 0 ? fixes_list(&ring) : NULL;

    for (size_t i = 0; ok && i < fixes_count(kept); i++) {
        struct fix fix = list[i];
        bool is_read = first && fix.time >= first->time;
        if (is_read && fix.time == first->time)
            first->is_apart = first->is_apart && fix.is_apart;
        fix.is_apart = fix.is_apart && !is_read;
        ok = (is_read && fix.time < run_from) || buffer_append(fixes, &fix, sizeof fix) ||
             FAIL_MEMORY(error);
    }
    ok = ok && (buffer_append(fixes, ring.data, ring.size) || FAIL_MEMORY(error));
    buffer_free(&ring);
    return ok;
}

/* The way past a fix that has no known neighbours is counted already, from other fixes. */
static void mark_unplaced(struct buffer *fixes) {
    bool is_apart = false;
    fixes_sort(fixes);
    for (size_t i = fixes_count(fixes); i-- > 0;) {
        struct fix *fix = &fixes_list(fixes)[i];
        is_apart = fix->is_counted ? fix->is_apart : is_apart;
        fix->is_apart = is_apart;
    }
}

static void count_placed(struct buffer *fixes) {
    struct fix *list = fixes_list(fixes);
    size_t count = 0;
    for (size_t i = 0; i < fixes_count(fixes); i++) {
        if (!list[i].is_counted && list[i].is_apart)
            continue;
        list[count] = list[i];
        list[count++].is_counted = true;
    }
    fixes->size = count * sizeof *list;
}

struct gap {
    size_t after;  /* the index of the fix that ends it */
    double weight; /* the longer and the more recent it is, the likelier is an upload for it */
};

static void find_gaps(const struct fix *list, size_t count, struct gap gaps[GAPS_KEPT]) {
    for (size_t i = 1; i + CONTEXT_FIXES <= count; i++) {
        int64_t length = list[i].time - list[i - 1].time;
        if (list[i].is_apart || length < GAP_MIN_MS)
            continue;
        struct gap *least = gaps;
        for (struct gap *gap = gaps; gap < gaps + GAPS_KEPT; gap++)
            least = gap->weight < least->weight ? gap : least;
        double weight = (double)length / (double)(list[count - 1].time - list[i - 1].time);
        if (weight > least->weight)
            *least = (struct gap){i, weight};
    }
}

static bool keep_context(const struct buffer *fixes, struct buffer *kept) {
    const struct fix *list = fixes_list(fixes);
    size_t count = fixes_count(fixes);
    struct gap gaps[GAPS_KEPT] = {0};
    bool has_skipped = false;
    find_gaps(list, count, gaps);
    kept->size = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_kept = i + CONTEXT_FIXES >= count || (i < EDGE_FIXES && !list->is_apart);
        for (const struct gap *gap = gaps; gap < gaps + GAPS_KEPT; gap++)
            is_kept |=
                gap->after > 0 && i + EDGE_FIXES >= gap->after && i < gap->after + EDGE_FIXES;
        struct fix fix = list[i];
        fix.is_apart = fix.is_apart || has_skipped;
        has_skipped = !is_kept;
        if (is_kept && !buffer_append(kept, &fix, sizeof fix))
            return false;
    }
    return true;
}

bool distance_fold_steps(const struct rollup_head *head, struct fix_source source,
                         struct buffer *last_fixes, struct buffer *fixes, struct buffer *steps,
                         struct error *error) {
    if (fixes->size == 0)
        return true;
    fixes_sort(fixes);
    if (!add_counted(head, source, last_fixes, fixes, error))
        return false;
    mark_unplaced(fixes);
    if (!distance_find_steps(fixes, 0, steps))
        return FAIL_MEMORY(error);
    count_placed(fixes);
    return keep_context(fixes, last_fixes) || FAIL_MEMORY(error);
}
