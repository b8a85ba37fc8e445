#include "engine/admin/file_check.h"

#include "engine/store/files/fetch.h"
#include "engine/store/rings/ring_files.h"

#include <inttypes.h>

struct checking {
    struct file_check *check;
    struct ring_files ring;
};

static bool read_through(struct checking *checking, const struct file_reference *file,
                         struct error *error) {
    struct file_piece piece = {checking->ring.device, file->id, 0, PIECE_MAX};
    struct inspection inspection = {0};
    bool ok = true;
    for (; ok && piece.offset < file->size; piece.offset += PIECE_MAX) {
        ok = media_fetch(checking->check->link, NULL, &piece, error);
        inspection_feed(&inspection, piece.bytes.data, piece.bytes.size);
    }
    struct file_facts facts;
    if (ok && !(inspection_finish(&inspection, "", &facts, error) &&
                strcmp(facts.sha256, file->sha256) == 0))
        ok = FAIL_AS(error, ERROR_DAMAGED, "its bytes do not match its sha256");
    inspection_free(&inspection);
    buffer_free(&piece.bytes);
    return ok;
}

struct second_look {
    const struct file_reference *file;
    bool is_referred_to;
};

static bool note_same(void *context, int64_t seq, const struct file_reference *file,
                      struct error *error) {
    (void)seq, (void)error;
    struct second_look *look = context;
    look->is_referred_to = look->is_referred_to || strcmp(file->id_text, look->file->id_text) == 0;
    return true;
}

static bool check_file(void *context, int64_t seq, const struct file_reference *file,
                       struct error *error) {
    struct checking *checking = context;
    struct file_check *check = checking->check;
    progress_report(check->progress, "files checked", check->files++);
    if (read_through(checking, file, error))
        return true;
    if (error->code != ERROR_UNKNOWN_FILE && error->code != ERROR_DAMAGED)
        return false;
    /* Beside a broker, the ring may have passed it meanwhile. */
    struct error problem = *error;
    struct second_look look = {file};
    struct ring_files again = checking->ring;
    again.visit = note_same;
    again.context = &look;
    if (!ring_files_visit_page(check->link, &again, ring_page_of(again.location.shape, seq), error))
        return false;
    if (look.is_referred_to)
        log_write(&check->problems, LOG_LEVEL_ERROR, "device %s: file %s of point %" PRId64 ": %s",
                  again.device, file->id_text, seq,
                  problem.code == ERROR_UNKNOWN_FILE ? "it is missing" : problem.message);
    return true;
}

bool file_check_device(struct file_check *check, const char *device,
                       const struct ring_location *location, struct error *error) {
    struct checking checking = {check, {device, *location, 1, check_file, &checking}};
    return ring_files_visit(check->link, &checking.ring, error);
}
