#include "engine/alerts/ledger.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/alerts/versions.h"
#include "schema/values/document.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { FORMAT = 1, HEAD_SIZE = 16, SLACK = 1024 * 1024, SYNC_INTERVAL_MS = 1000 };

/* Takes the document over. */
static void note(struct ledger *ledger, bson_t *document) {
    struct buffer *frame = &ledger->frame;
    if ((frame->size == 0 && !buffer_append(frame, (uint8_t[HEAD_SIZE]){0}, HEAD_SIZE)) ||
        !buffer_append(frame, bson_get_data(document), document->len))
        ledger->is_behind = true;
    bson_destroy(document);
}

void ledger_note_device(struct ledger *ledger, const struct tracked *device) {
    note(ledger,
         BCON_NEW("tracked", BCON_UTF8(device->id), "type", BCON_INT64((int64_t)device->type),
                  "gateway", BCON_INT64((int64_t)device->gateway), "registered",
                  BCON_INT32(device->is_registered)));
}

static void note_version(struct ledger *ledger, const struct alert_case *changed) {
    bson_t *document = BCON_NEW("case", BCON_INT32(1));
    version_append(document, changed);
    note(ledger, document);
}

void ledger_note_case(struct ledger *ledger, const struct alert_case *changed) {
    if (changed->state != CASE_RESOLVED)
        ledger_note_device(ledger, changed->device);
    note_version(ledger, changed);
}

void ledger_note_notice(struct ledger *ledger, const struct notice *notice) {
    bson_t *document =
        BCON_NEW("notice", BCON_INT64((int64_t)notice->number), "channels",
                 BCON_INT32((int32_t)notice->channels), "made", BCON_DATE_TIME(notice->made),
                 "state", BCON_UTF8(change_state(&notice->change)));
    change_append(document, &notice->change);
    note(ledger, document);
}

void ledger_note_settled(struct ledger *ledger, uint64_t number, unsigned channels) {
    note(ledger, BCON_NEW("settled", BCON_INT64((int64_t)number), "channels",
                          BCON_INT32((int32_t)channels)));
}

void ledger_start_anew(struct ledger *ledger) {
    ledger->is_behind = true;
    ledger->synced_at = 0;
}

static void seal(struct ledger *ledger) {
    struct buffer *frame = &ledger->frame;
    note(ledger, BCON_NEW("judged", BCON_INT64((int64_t)ledger->judged.position), "index",
                          BCON_INT64(ledger->judged.index)));
    if (frame->size < HEAD_SIZE)
        return;
    store_u64(frame->data + 8, frame->size - HEAD_SIZE);
    store_u64(frame->data, XXH3_64bits(frame->data + 8, frame->size - 8));
}

static bool append_frame(struct ledger *ledger, int fd, int64_t *size) {
    seal(ledger);
    bool ok =
        !ledger->is_behind && file_write_at(fd, ledger->frame.data, ledger->frame.size, *size);
    *size += (int64_t)ledger->frame.size;
    buffer_free(&ledger->frame);
    return ok;
}

static bool write_all(struct ledger *ledger, int fd, int64_t *size) {
    bool ok = true;
    note(ledger, BCON_NEW("format", BCON_INT32(FORMAT), "broker",
                          BCON_INT64((int64_t)ledger->board->broker)));
    for (const struct tracked *device = ledger->board->devices; ok && device;
         device = device->hh.next) {
        if (device->cases || device->watch || (device->is_registered && device->gateway))
            ledger_note_device(ledger, device);
        if (device->watch)
            note_version(ledger, device->watch);
        for (const struct alert_case *open = device->cases; open; open = open->sibling)
            note_version(ledger, open);
        ok = ledger->frame.size < SLACK || append_frame(ledger, fd, size);
    }
    for (const struct notice *notice = ledger->notices->list; ok && notice;
         notice = notice->hh.next) {
        ledger_note_notice(ledger, notice);
        ok = ledger->frame.size < SLACK || append_frame(ledger, fd, size);
    }
    return ok && append_frame(ledger, fd, size);
}

static bool write_anew(struct ledger *ledger) {
    char draft[PATH_MAX + 8];
    int64_t size = 0;
    text_format(draft, sizeof draft, "%s.new", ledger->path);
    ledger->is_behind = false;
    ledger->synced_at = clock_steady_ms();
    buffer_free(&ledger->frame);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || !write_all(ledger, fd, &size) || fsync(fd) != 0 ||
        !file_rename(draft, ledger->path)) {
        int cause = errno;
        file_close(fd);
        (void)unlink(draft);
        errno = cause;
        return false;
    }
    if (ledger->is_open)
        file_close(ledger->fd);
    ledger->fd = fd;
    ledger->is_open = true;
    ledger->size = ledger->fresh_size = size;
    return true;
}

static void complain(struct ledger *ledger) {
    struct error error;
    error_set_system(&error, errno, "alerts may repeat after a restart, as %s cannot be written",
                     ledger->path);
    log_limited(ledger->log, &ledger->limit, LOG_LEVEL_ERROR, "%s", error.message);
    ledger->is_behind = true;
}

void ledger_write(struct ledger *ledger) {
    bool has_news = ledger->frame.size > 0 || ledger->board->has_passed_over;
    ledger->board->has_passed_over = false;
    if (ledger->is_behind && clock_steady_ms() < ledger->synced_at + SYNC_INTERVAL_MS) {
        buffer_free(&ledger->frame);
    } else if (ledger->is_behind ||
               (has_news && (!ledger->is_open || ledger->size > 2 * ledger->fresh_size + SLACK))) {
        if (!write_anew(ledger))
            complain(ledger);
    } else if (has_news) {
        ledger->is_unsynced = true;
        if (!append_frame(ledger, ledger->fd, &ledger->size))
            complain(ledger);
    }
}

void ledger_sync(struct ledger *ledger) {
    if (!ledger->is_unsynced || clock_steady_ms() < ledger->synced_at + SYNC_INTERVAL_MS)
        return;
    ledger->is_unsynced = false;
    ledger->synced_at = clock_steady_ms();
    if (fdatasync(ledger->fd) != 0)
        complain(ledger);
}

static void restore_device(struct board *board, const bson_t *document) {
    const char *id = document_text(document, "tracked");
    struct tracked *device = id ? board_track(board, id) : NULL;
    if (!device)
        return;
    device->type = (uint64_t)document_integer(document, "type", 0);
    device->gateway = (uint64_t)document_integer(document, "gateway", 0);
    device->is_registered = document_integer(document, "registered", 0) != 0;
}

static bool restore(struct ledger *ledger, const bson_t *document, struct error *error) {
    bson_iter_t first;
    struct alert_change change;
    const char *kind =
        bson_iter_init(&first, document) && bson_iter_next(&first) ? bson_iter_key(&first) : "";
    uint64_t number = (uint64_t)document_integer(document, kind, 0);
    unsigned channels = (unsigned)document_integer(document, "channels", 0) & CHANNELS_ALL;
    struct notice *notice = notices_find(ledger->notices, number);
    if (strcmp(kind, "format") == 0) {
        ledger->board->broker = (uint64_t)document_integer(document, "broker", 0);
        return number <= FORMAT ||
               FAIL(error, "%s is from a newer ringstore; upgrade, or remove it", ledger->path);
    }
    if (strcmp(kind, "tracked") == 0)
        restore_device(ledger->board, document);
    else if (strcmp(kind, "case") == 0)
        version_restore(ledger->board, document);
    else if (strcmp(kind, "settled") == 0 && notice)
        notices_settle(ledger->notices, notice, channels);
    else if (strcmp(kind, "judged") == 0)
        ledger->judged = (struct judged){number, (uint32_t)document_integer(document, "index", 0)};
    else if (strcmp(kind, "notice") == 0 && !notice && change_read(&change, document))
        return notices_add(ledger->notices, number, &change, channels,
                           document_integer(document, "made", 0)) ||
               FAIL_MEMORY(error);
    return true;
}

/* Leaves `frame` empty at the end of what is whole. */
static bool read_frame(struct ledger *ledger, int fd, int64_t *offset, int64_t end) {
    struct buffer *frame = &ledger->frame;
    uint8_t head[HEAD_SIZE];
    frame->size = 0;
    if (file_read_at(fd, head, sizeof head, *offset) != HEAD_SIZE ||
        load_u64(head + 8) > (uint64_t)(end - *offset - HEAD_SIZE))
        return true;
    size_t size = (size_t)load_u64(head + 8) + 8;
    if (!buffer_reserve(frame, size) ||
        file_read_at(fd, frame->data, size, *offset + 8) != (ssize_t)size)
        return false;
    frame->size = XXH3_64bits(frame->data, size) == load_u64(head) ? size : 0;
    *offset += (int64_t)size + 8;
    return true;
}

static bool read_frames(struct ledger *ledger, int fd, struct error *error) {
    int64_t end = lseek(fd, 0, SEEK_END);
    int64_t offset = 0;
    bool ok = true;
    while (ok &&
           (ok = read_frame(ledger, fd, &offset, end) ||
                 FAIL_SYSTEM(error, errno, "cannot read %s", ledger->path)) &&
           ledger->frame.size > 0) {
        bson_reader_t *reader =
            bson_reader_new_from_data(ledger->frame.data + 8, ledger->frame.size - 8);
        for (const bson_t *document; ok && (document = bson_reader_read(reader, NULL));)
            ok = restore(ledger, document, error);
        bson_reader_destroy(reader);
    }
    buffer_free(&ledger->frame);
    return ok;
}

bool ledger_open(struct ledger *ledger, const char *folder, struct error *error) {
    text_format(ledger->path, sizeof ledger->path, "%s/alerts.log", folder);
    int fd = open(ledger->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || FAIL_SYSTEM(error, errno, "cannot read %s", ledger->path);
    bool ok = read_frames(ledger, fd, error);
    file_close(fd);
    return ok;
}

void ledger_close(struct ledger *ledger) {
    if (ledger->is_open)
        file_close(ledger->fd);
    buffer_free(&ledger->frame);
}
