#include "engine/store/rollups/stretch_fold.h"

#include "schema/rollups/distance_fold.h"

enum { USUAL_ROW_SIZE = 64 };

static bool add_fixes(const struct picks *picks, int64_t through, struct buffer *fixes,
                      struct error *error) {
    for (size_t i = 0; i < picks_count(picks); i++) {
        const struct pick *pick = &picks_list(picks)[i];
        if (pick->tie < through &&
            !fixes_add_row(fixes, picks->rows.data + pick->offset, pick->tie))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool read_fixes(void *reader, int64_t from, int64_t to, struct buffer *fixes,
                       struct error *error) {
    bool ok = true;
    while (ok && from < to) {
        struct stretch stretch = {from, (size_t)(to - from) * USUAL_ROW_SIZE};
        ok = stretch_read(&stretch, reader, error) && add_fixes(&stretch.picks, to, fixes, error);
        from = stretch.reached > from ? stretch.reached : to;
        picks_free(&stretch.picks);
    }
    return ok;
}

bool stretch_fold_run(const struct stretch_fold *fold, struct stretch *stretch,
                      struct error *error) {
    struct folding *folding = fold->folding;
    struct buffer fixes = {0};
    struct buffer steps = {0};
    struct fix_source source = {read_fixes, (void *)fold->reader, stretch->oldest, stretch->from};
    struct pick *picks = picks_list(&stretch->picks);
    size_t count = picks_count(&stretch->picks);
    picks_sort(picks, count);
    bool ok =
        add_fixes(&stretch->picks, fold->through, &fixes, error) &&
        distance_fold_steps(fold->head, source, &folding->head->last_fixes, &fixes, &steps, error);
    /* In one order of time, as a page that has been saved takes nothing more of this fold. */
    for (size_t row = 0, done = 0; ok && (row < count || done < steps_count(&steps));) {
        if (done < steps_count(&steps) &&
            (row == count || steps_list(&steps)[done].time < picks[row].order)) {
            struct distance_step step = steps_list(&steps)[done++];
            ok =
                folding_add_distance(folding, fold->position_of(fold->context, step.seq, step.time),
                                     step.time, step.metres, error);
        } else {
            struct pick pick = picks[row++];
            ok = pick.tie >= fold->through ||
                 folding_add_row(folding, fold->position_of(fold->context, pick.tie, pick.order),
                                 stretch->picks.rows.data + pick.offset, error);
        }
    }
    buffer_free(&fixes);
    buffer_free(&steps);
    return ok;
}
