#include "engine/admin/rewrite/intake.h"

#include "engine/store/files/fetch.h"

/* The bytes of a row's files, one after the other. */
struct originals {
    struct work *work;
    const uint8_t *row;
    int64_t offset;
    size_t size;
    struct buffer *out;
};

static bool read_pieces(void *context, const struct file_reference *file) {
    struct originals *originals = context;
    struct freeze *source = &originals->work->source.freeze;
    struct file_piece piece = {source->device, file->id};
    bool ok = true;
    while (ok && originals->size > 0 && originals->offset < file->size) {
        piece.offset = originals->offset;
        piece.length = MIN_OF(originals->size, PIECE_MAX);
        ok = work_show_life(originals->work, "copying files", originals->work->visited) &&
             media_fetch(source->link, NULL, &piece, source->error) &&
             (piece.bytes.size > 0 ||
              FAIL_AS(source->error, ERROR_DAMAGED, "it is shorter than its point says")) &&
             (buffer_append(originals->out, piece.bytes.data, piece.bytes.size) ||
              FAIL_MEMORY(source->error));
        originals->offset += (int64_t)piece.bytes.size;
        originals->size -= piece.bytes.size;
    }
    originals->offset -= file->size;
    buffer_free(&piece.bytes);
    return ok || FAIL_AT(source->error, "the file %.*s of %s", FILE_ID_LENGTH, file->id_text,
                         source->device);
}

static bool read_originals(void *context, int64_t offset, size_t size, struct buffer *out,
                           struct error *error) {
    (void)error;
    const struct originals *originals = context;
    return row_visit_files(originals->row, read_pieces,
                           &(struct originals){originals->work, NULL, offset, size, out});
}

static bool take_point(void *context, const uint8_t *row, bool is_added) {
    (void)is_added;
    struct intake *intake = context;
    struct work *work = intake->work;
    struct point point = {.device = work->task->device, .row = row};
    intake->additions.count++;
    return work_tick(work, "reading points") &&
           (!row_has_files(row) ||
            staged_files_add(
                &intake->files, &point,
                &(struct file_source){NULL, read_originals, &(struct originals){work, row}},
                work->error)) &&
           scratch_write(&intake->scratch, point.row, row_size(point.row), work->error);
}

bool intake_run(struct intake *intake, struct work *work) {
    const struct freeze *source = &work->source.freeze;
    intake->work = work;
    intake->files.bundler.link = source->link;
    bool ok = scratch_open(&intake->scratch, work->error) &&
              edition_run(&(struct edition){&work->source_view, NULL, NULL, true, -UNBOUNDED,
                                            UNBOUNDED, take_point, intake, work->error}) &&
              bundler_flush(&intake->files.bundler, work->error) &&
              scratch_map(&intake->scratch, work->error);

    intake->additions.rows = intake->scratch.bytes;
    work->additions = &intake->additions;
    return ok;
}

void intake_close(struct intake *intake) {
    /* Failing that, they are given up after a day. */
    if (intake->files.bundler.journal != 0)
        (void)!staged_files_release(&intake->files, &(struct error){""});
    staged_files_free(&intake->files);
    scratch_close(&intake->scratch);
}
