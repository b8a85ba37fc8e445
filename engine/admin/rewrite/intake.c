#include "engine/admin/rewrite/intake.h"

#include "engine/query/reading/in_order.h"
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

/* With more, the two have sent the same readings side by side, and a step between them is real. */
enum { SWITCHES_MAX = 64 };

static bool note_time(void *time, int64_t seq, const uint8_t *row) {
    (void)seq;
    *(int64_t *)time = row_time(row);
    return true;
}

static bool has_time(void *time) {
    return *(const int64_t *)time < UNBOUNDED;
}

/* UNBOUNDED if there is none from that time on. */
static int64_t find_next_point(struct view *view, int64_t from) {
    int64_t time = UNBOUNDED;
    scan_in_order(view, &(struct time_scan){
                            .rows = {.visit = note_time, .has_enough = has_time, .context = &time},
                            .from = from,
                            .to = UNBOUNDED,
                            .points_wanted = 1});
    return time;
}

static bool find_switches(struct work *work) {
    const struct freeze *own = &work->own.freeze;
    struct query_sources sources;
    struct view view;
    bool ok = edition_open(&view, &sources, own->link, own->device, true, work->error);
    struct view *views[] = {&view, &work->source_view};
    int64_t firsts[] = {find_next_point(views[0], -UNBOUNDED),
                        find_next_point(views[1], -UNBOUNDED)};
    size_t later = firsts[1] >= firsts[0];
    int64_t time = firsts[later];
    for (size_t count = 0; ok && time < UNBOUNDED && count < SWITCHES_MAX; count++) {
        /* If its first points have left its ring, the rollups get the mark. */
        bool is_switch = count > 0 || views[later]->oldest == 0;
        ok = work_show_life(work, "reading points", 0) &&
             (!is_switch || buffer_append(&work->switches, &time, sizeof time) ||
              FAIL_MEMORY(work->error));
        later = !later;
        time = find_next_point(views[later], time + 1);
    }
    if (time < UNBOUNDED)
        work->switches.size = MIN_OF(work->switches.size, sizeof time);
    ok = ok && edition_check(&view, work->error);
    view_close(&view);
    return ok;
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
              (work->task->renames || find_switches(work)) &&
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
