#include "engine/alerts/state_log.h"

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
static void note(struct state_log *state_log, bson_t *document) {
    struct buffer *frame = &state_log->frame;
    if ((frame->size == 0 && !buffer_append(frame, (uint8_t[HEAD_SIZE]){0}, HEAD_SIZE)) ||
        !buffer_append(frame, bson_get_data(document), document->len))
        state_log->is_behind = true;
    bson_destroy(document);
}

static void append_silences(bson_t *document, const struct tracked *device) {
    bson_t fields = BSON_INITIALIZER;
    size_t count = 0;
    for (uint32_t i = 0; i < device->value_count; i++) {
        const struct named_value *named = device->values[i].named;
        if (named && named->quiet.is_noted)
            BCON_APPEND(&fields, INDEX_KEY(count++), "{", "subject",
                        BCON_INT64((int64_t)device->values[i].subject), "name",
                        BCON_UTF8(named->name), "quiet", BCON_INT64(named->quiet.from), "}");
    }
    if (count > 0)
        BCON_APPEND(document, "fields", BCON_ARRAY(&fields));
    if (device->quiet.is_noted)
        BCON_APPEND(document, "quiet", BCON_INT64(device->quiet.from), "newest",
                    BCON_INT64(device->newest), "hash", BCON_INT64(device->newest_hash));
    bson_destroy(&fields);
}

void state_log_note_device(struct state_log *state_log, const struct tracked *device) {
    bson_t *document = BCON_NEW(
        "tracked", BCON_UTF8(device->id), "type", BCON_INT64((int64_t)device->type), "gateway",
        BCON_INT64((int64_t)device->gateway), "registered", BCON_INT32(device->is_registered),
        "retyped", BCON_INT32(device->is_retyped), "tags", BCON_UTF8(tracked_tags(device)));
    append_silences(document, device);
    note(state_log, document);
}

static void note_version(struct state_log *state_log, const struct alert_instance *changed) {
    bson_t *document = BCON_NEW("case", BCON_INT32(1));
    version_append(document, changed);
    note(state_log, document);
}

void state_log_note_instance(struct state_log *state_log, const struct alert_instance *changed) {
    if (changed->state != INSTANCE_RESOLVED)
        state_log_note_device(state_log, changed->device);
    note_version(state_log, changed);
}

void state_log_note_notification(struct state_log *state_log,
                                 const struct notification *notification) {
    bson_t *document = BCON_NEW("notice", BCON_INT64((int64_t)notification->number), "channels",
                                BCON_INT32((int32_t)notification->channels), "made",
                                BCON_DATE_TIME(notification->made), "state",
                                BCON_UTF8(change_state(&notification->change)));
    change_append(document, &notification->change);
    note(state_log, document);
}

void state_log_note_settled(struct state_log *state_log, uint64_t number, unsigned channels) {
    note(state_log, BCON_NEW("settled", BCON_INT64((int64_t)number), "channels",
                             BCON_INT32((int32_t)channels)));
}

void state_log_start_anew(struct state_log *state_log) {
    state_log->is_behind = true;
    state_log->synced_at = 0;
}

static void seal(struct state_log *state_log) {
    struct buffer *frame = &state_log->frame;
    note(state_log, BCON_NEW("judged", BCON_INT64((int64_t)state_log->judged.position), "index",
                             BCON_INT64(state_log->judged.index), "clock",
                             BCON_INT64(listening_clock(state_log->table))));
    if (frame->size < HEAD_SIZE)
        return;
    store_u64(frame->data + 8, frame->size - HEAD_SIZE);
    store_u64(frame->data, XXH3_64bits(frame->data + 8, frame->size - 8));
}

static bool append_frame(struct state_log *state_log, int fd, int64_t *size) {
    seal(state_log);
    bool ok = !state_log->is_behind &&
              file_write_at(fd, state_log->frame.data, state_log->frame.size, *size);
    *size += (int64_t)state_log->frame.size;
    buffer_free(&state_log->frame);
    return ok;
}

static bool write_all(struct state_log *state_log, int fd, int64_t *size) {
    bool ok = true;
    note(state_log, BCON_NEW("format", BCON_INT32(FORMAT), "broker",
                             BCON_INT64((int64_t)state_log->table->broker)));
    for (const struct tracked *device = state_log->table->devices; ok && device;
         device = device->hh.next) {
        if (device->instances || device->watch ||
            (device->is_registered && (device->gateway || device->tags || device->is_retyped)))
            state_log_note_device(state_log, device);
        if (device->watch)
            note_version(state_log, device->watch);
        for (const struct alert_instance *open = device->instances; open; open = open->sibling)
            note_version(state_log, open);
        ok = state_log->frame.size < SLACK || append_frame(state_log, fd, size);
    }
    const struct rule_index *retired = state_log->notifications->retired;
    for (const struct listed_rule *listed = retired ? retired->by_name : NULL; listed;
         listed = listed->hh.next)
        note(state_log, BCON_NEW("retired", BCON_DOCUMENT(listed->rule.record)));
    for (const struct notification *notification = state_log->notifications->list;
         ok && notification; notification = notification->hh.next) {
        state_log_note_notification(state_log, notification);
        ok = state_log->frame.size < SLACK || append_frame(state_log, fd, size);
    }
    return ok && append_frame(state_log, fd, size);
}

static bool write_anew(struct state_log *state_log) {
    char draft[PATH_MAX + 8];
    int64_t size = 0;
    text_format(draft, sizeof draft, "%s.new", state_log->path);
    state_log->is_behind = false;
    state_log->synced_at = clock_steady_ms();
    buffer_free(&state_log->frame);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || !write_all(state_log, fd, &size) || fsync(fd) != 0 ||
        !file_rename(draft, state_log->path)) {
        int cause = errno;
        file_close(fd);
        (void)unlink(draft);
        errno = cause;
        return false;
    }
    if (state_log->is_open)
        file_close(state_log->fd);
    state_log->fd = fd;
    state_log->is_open = true;
    state_log->size = state_log->fresh_size = size;
    return true;
}

static void complain(struct state_log *state_log) {
    struct error error;
    error_set_system(&error, errno, "alerts may repeat after a restart, as %s cannot be written",
                     state_log->path);
    log_limited(state_log->log, &state_log->limit, LOG_LEVEL_ERROR, "%s", error.message);
    state_log->is_behind = true;
}

void state_log_write(struct state_log *state_log) {
    bool has_news = state_log->frame.size > 0 || state_log->table->has_passed_over;
    state_log->table->has_passed_over = false;
    if (state_log->is_behind && clock_steady_ms() < state_log->synced_at + SYNC_INTERVAL_MS) {
        buffer_free(&state_log->frame);
    } else if (state_log->is_behind ||
               (has_news &&
                (!state_log->is_open || state_log->size > 2 * state_log->fresh_size + SLACK))) {
        if (!write_anew(state_log))
            complain(state_log);
    } else if (has_news) {
        state_log->is_unsynced = true;
        if (!append_frame(state_log, state_log->fd, &state_log->size))
            complain(state_log);
    }
}

void state_log_sync(struct state_log *state_log) {
    if (!state_log->is_unsynced || clock_steady_ms() < state_log->synced_at + SYNC_INTERVAL_MS)
        return;
    state_log->is_unsynced = false;
    state_log->synced_at = clock_steady_ms();
    if (fdatasync(state_log->fd) != 0)
        complain(state_log);
}

static void restore_silences(struct state_table *table, struct tracked *device,
                             const bson_t *document) {
    bson_t fields;
    bson_t field;
    device->quiet = (struct quiet){.from = document_integer(document, "quiet", 0),
                                   .is_noted = bson_has_field(document, "quiet")};
    device->newest = document_integer(document, "newest", 0);
    device->newest_hash = (uint32_t)document_integer(document, "hash", 0);
    for (uint32_t i = 0; i < device->value_count; i++)
        if (device->values[i].named)
            device->values[i].named->quiet.is_noted = false;
    for (size_t i = 0; document_child(document, "fields", &fields) &&
                       document_child(&fields, INDEX_KEY(i), &field);
         i++) {
        const char *name = document_text(&field, "name");
        struct last_value *value =
            name ? state_table_open_value(table, device,
                                          (uint64_t)document_integer(&field, "subject", 0), name)
                 : NULL;
        if (value)
            value->named->quiet =
                (struct quiet){.from = document_integer(&field, "quiet", 0), .is_noted = true};
    }
}

/* What was not noted as quiet may have been heard up to the end of the run. */
static void restore_the_others(struct state_table *table) {
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        if (!device->quiet.is_noted)
            device->quiet.from = listening_clock(table);
        for (uint32_t i = 0; i < device->value_count; i++)
            if (device->values[i].named && !device->values[i].named->quiet.is_noted)
                device->values[i].named->quiet.from = listening_clock(table);
    }
}

static void restore_progress(struct state_log *state_log, const bson_t *document,
                             uint64_t position) {
    struct state_table *table = state_log->table;
    state_log->judged = (struct judged){position, (uint32_t)document_integer(document, "index", 0)};
    table->deaf_ms = table->now - document_integer(document, "clock", table->now);
}

static void restore_device(struct state_table *table, const bson_t *document) {
    const char *id = document_text(document, "tracked");
    struct tracked *device = id ? state_table_track(table, id) : NULL;
    if (!device)
        return;
    device->type = (uint64_t)document_integer(document, "type", 0);
    device->gateway = (uint64_t)document_integer(document, "gateway", 0);
    device->is_registered = document_integer(document, "registered", 0) != 0;
    device->is_retyped = document_integer(document, "retyped", 0) != 0;
    restore_silences(table, device, document);
    const char *tags = document_text(document, "tags");
    (void)tracked_set_tags(table, device, tags ? tags : "");
}

static bool restore(struct state_log *state_log, const bson_t *document, struct error *error) {
    bson_iter_t first;
    bson_t rule;
    struct alert_change change;
    const char *kind =
        bson_iter_init(&first, document) && bson_iter_next(&first) ? bson_iter_key(&first) : "";
    uint64_t number = (uint64_t)document_integer(document, kind, 0);
    unsigned channels = (unsigned)document_integer(document, "channels", 0) & CHANNELS_ALL;
    struct notification *notification = notifications_find(state_log->notifications, number);
    if (strcmp(kind, "format") == 0) {
        state_log->table->broker = (uint64_t)document_integer(document, "broker", 0);
        return number <= FORMAT ||
               FAIL(error, "%s is from a newer ringstore; upgrade, or remove it", state_log->path);
    }
    if (strcmp(kind, "tracked") == 0)
        restore_device(state_log->table, document);
    else if (strcmp(kind, "case") == 0)
        version_restore(state_log->table, document);
    else if (strcmp(kind, "settled") == 0 && notification)
        notifications_settle(state_log->notifications, notification, channels);
    else if (strcmp(kind, "judged") == 0)
        restore_progress(state_log, document, number);
    else if (strcmp(kind, "retired") == 0 && document_child(document, kind, &rule))
        return notifications_retire(state_log->notifications, &rule, state_log->log) ||
               FAIL_MEMORY(error);
    else if (strcmp(kind, "notice") == 0 && !notification && change_read(&change, document))
        return notifications_add(state_log->notifications, number, &change, channels,
                                 document_integer(document, "made", 0)) ||
               FAIL_MEMORY(error);
    return true;
}

/* Leaves `frame` empty at the end of what is whole. */
static bool read_frame(struct state_log *state_log, int fd, int64_t *offset, int64_t end) {
    struct buffer *frame = &state_log->frame;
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

static bool read_frames(struct state_log *state_log, int fd, struct error *error) {
    int64_t end = lseek(fd, 0, SEEK_END);
    int64_t offset = 0;
    bool ok = true;
    while (ok &&
           (ok = read_frame(state_log, fd, &offset, end) ||
                 FAIL_SYSTEM(error, errno, "cannot read %s", state_log->path)) &&
           state_log->frame.size > 0) {
        bson_reader_t *reader =
            bson_reader_new_from_data(state_log->frame.data + 8, state_log->frame.size - 8);
        for (const bson_t *document; ok && (document = bson_reader_read(reader, NULL));)
            ok = restore(state_log, document, error);
        bson_reader_destroy(reader);
    }
    buffer_free(&state_log->frame);
    return ok;
}

bool state_log_open(struct state_log *state_log, const char *folder, struct error *error) {
    text_format(state_log->path, sizeof state_log->path, "%s/alerts.log", folder);
    int fd = open(state_log->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || FAIL_SYSTEM(error, errno, "cannot read %s", state_log->path);
    bool ok = read_frames(state_log, fd, error);
    restore_the_others(state_log->table);
    file_close(fd);
    return ok;
}

void state_log_close(struct state_log *state_log) {
    if (state_log->is_open)
        file_close(state_log->fd);
    buffer_free(&state_log->frame);
}
