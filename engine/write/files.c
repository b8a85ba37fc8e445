#include "engine/write/files.h"

#include "engine/store/files/reclaim.h"
#include "engine/store/rings/ring_files.h"
#include "schema/values/marker.h"

struct preparation {
    struct file_work *work;
    const struct job *job;
    struct plan *plan;
    const struct pending *point;
    enum lookup outcome;
    struct error *error;
};

static bool deposit(void *context, const struct file_reference *file) {
    struct preparation *preparation = context;
    struct file_work *work = preparation->work;
    struct file_source source;
    preparation->outcome = retrieval_find(&work->retrieval, preparation->point->position, file,
                                          &source, preparation->error);
    work->bundler.journal = lineage_id_at(journal_lineage(work->retrieval.reader.journal),
                                          preparation->point->position);
    if (preparation->outcome == LOOKUP_FOUND &&
        !bundler_add(&work->bundler, preparation->job->device.id, pending_mark(preparation->point),
                     file, &source, preparation->error))
        preparation->outcome =
            work->retrieval.assembly.trouble == LOOKUP_GONE ? LOOKUP_GONE : LOOKUP_TRY_LATER;
    preparation->plan->files++;
    return preparation->outcome == LOOKUP_FOUND;
}

static bool note_overwritten(void *context, int64_t seq, const struct file_reference *file,
                             struct error *error) {
    struct preparation *preparation = context;
    struct plan *plan = preparation->plan;
    return seq >= ring_oldest(plan->write.shape, plan->after.end) ||
           dead_files_add(&plan->dead, preparation->job->device.id, file) || FAIL_MEMORY(error);
}

enum lookup files_prepare(struct file_work *work, const struct job *job, struct plan *plan,
                          struct error *error) {
    struct preparation preparation = {work, job, plan, NULL, LOOKUP_FOUND, error};
    const struct buffer *rows = &plan->after.rows;
    size_t written = plan->write.offset;
    for (size_t at = plan->first; at < plan->next && written < rows->size;
         at += pending_size(preparation.point)) {
        preparation.point = pending_at(&job->points, at);
        const uint8_t *row = preparation.point->row;
        while (written < rows->size && row_is_marker(rows->data + written))
            written += row_size(rows->data + written);
        /* The plan has left the repeats out. */
        if (written == rows->size || row_size(row) != row_size(rows->data + written) ||
            memcmp(row, rows->data + written, row_size(row)) != 0)
            continue;
        written += row_size(row);
        if (!row_visit_files(row, deposit, &preparation))
            return preparation.outcome;
    }
    struct ring_shape shape = plan->write.shape;
    struct ring_files ring = {job->device.id, job->ring.location, 1, note_overwritten,
                              &preparation};
    return ring_lap_of(shape, job->ring.newest_page.end) == 0 ||
                   ring_files_visit_page(work->bundler.link, &ring,
                                         ring_page_of(shape, job->ring.newest_page.end), error)
               ? LOOKUP_FOUND
               : LOOKUP_TRY_LATER;
}
