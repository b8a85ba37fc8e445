#include "engine/journal/reader.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/journal/position.h"
#include "engine/journal/record.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { WINDOW_SIZE = 128 * 1024, DISK_BLOCK = 4096 };
void journal_reader_init(struct journal_reader *reader, struct journal *journal, uint64_t position,
                         const struct log *log) {
    *reader =
        (struct journal_reader){.journal = journal, .log = log, .position = position, .fd = -1};
}

void journal_reader_close(struct journal_reader *reader) {
    file_close(reader->fd);
    reader->fd = -1;
    reader->extent = (struct journal_extent){0};
    buffer_free(&reader->window);
}

void journal_reader_seek(struct journal_reader *reader, uint64_t position) {
    if (position_segment(position) != reader->extent.segment)
        journal_reader_close(reader);
    reader->position = position;
}

/* Moves on to a segment with bytes left to read; false if there is none yet. */
static bool find_unread(struct journal_reader *reader) {
    uint64_t least = position_segment(reader->position);
    while (position_offset(reader->position) >= reader->extent.end) {
        struct journal_extent extent;
        if (!journal_find_extent(reader->journal, least, &extent))
            return false;
        if (extent.segment != reader->extent.segment)
            journal_reader_close(reader);
        reader->extent = extent;
        reader->position = MAX_OF(reader->position, position_at(extent.segment, 0));
        if (position_offset(reader->position) < extent.end)
            break;
        if (!extent.sealed)
            return false;
        /* An open descriptor would keep a removed file's space. */
        journal_reader_close(reader);
        least = extent.segment + 1;
    }
    return true;
}

/* Bytes that are gone or unreadable come back as 0xFF, and so count as damage. */
static bool fill_window(struct journal_reader *reader, size_t offset, size_t size) {
    reader->window.size = 0;
    reader->window_offset = offset;
    if (reader->fd < 0) {
        reader->fd =
            folder_open_segment(journal_folder(reader->journal), reader->extent.segment, O_RDONLY);
        if (reader->fd >= 0 && !reader->extent.sealed)
            file_avoid_read_ahead(reader->fd);
    }
    if ((reader->fd < 0 && errno != ENOENT) || !buffer_reserve(&reader->window, size)) {
        struct error error;
        error_set_system(&error, errno, "cannot read the journal for now");
        log_limited(reader->log, &reader->trouble_limit, LOG_LEVEL_ERROR, "%s", error.message);
        return false;
    }
    uint8_t *data = reader->window.data;
    if (file_read_at(reader->fd, data, size, (off_t)offset) != (ssize_t)size) {
        for (size_t at = 0, step; at < size; at += step) {
            step = MIN_OF(size - at, DISK_BLOCK - (offset + at) % DISK_BLOCK);
            ssize_t got = file_read_at(reader->fd, data + at, step, (off_t)(offset + at));
            size_t kept = got > 0 ? (size_t)got : 0;
            memset(data + at + kept, 0xFF, step - kept);
        }
    }
    reader->window.size = size;
    return true;
}

static const uint8_t *bytes_at(struct journal_reader *reader, size_t offset, size_t size) {
    bool held = offset >= reader->window_offset &&
                offset + size <= reader->window_offset + reader->window.size;
    if (!held && !fill_window(reader, offset,
                              MIN_OF(MAX_OF(size, WINDOW_SIZE), reader->extent.end - offset)))
        return NULL;
    return reader->window.data + (offset - reader->window_offset);
}

static enum lookup probe(struct journal_reader *reader, size_t offset, struct message *message,
                         size_t *size) {
    if (reader->extent.end - offset <= RECORD_HEADER_SIZE)
        return LOOKUP_GONE;
    uint64_t position = position_at(reader->extent.segment, offset);
    uint64_t seed = lineage_id_at(journal_lineage(reader->journal), position) ^ position;
    const uint8_t *bytes = bytes_at(reader, offset, RECORD_ALIGNMENT);
    if (!bytes)
        return LOOKUP_TRY_LATER;
    *size = record_read_size(bytes, seed);
    if (*size == 0 || *size > reader->extent.end - offset)
        return LOOKUP_GONE;
    if (!(bytes = bytes_at(reader, offset, *size)))
        return LOOKUP_TRY_LATER;
    return record_read(bytes, *size, seed, message) ? LOOKUP_FOUND : LOOKUP_GONE;
}

/* A record that a dying process had begun was never acknowledged, so it is no loss. */
static bool is_unfinished_record(struct journal_reader *reader, size_t from, size_t to) {
    if (to < reader->extent.end)
        return false;
    const uint8_t *bytes =
        to - from > RECORD_ALIGNMENT ? bytes_at(reader, from, RECORD_ALIGNMENT) : NULL;
    return bytes && load_u64(bytes) == 0;
}

static void report_damage(struct journal_reader *reader, size_t from, size_t to) {
    const struct folder *folder = journal_folder(reader->journal);
    char name[SEGMENT_NAME_SIZE];
    char copy[SEGMENT_NAME_SIZE + 8];
    folder_segment_name(folder, reader->extent.segment, name);
    text_format(copy, sizeof copy, "%s.damaged", name);
    bool kept = linkat(folder->fd, name, folder->fd, copy, 0) == 0 || errno == EEXIST;
    reader->damaged_bytes += (int64_t)(to - from);
    log_write(reader->log, LOG_LEVEL_ERROR,
              "the journal file %s/%s is damaged: the messages in its %zu bytes from offset %zu "
              "are lost, those around them are stored; %s%s",
              folder->path, name, to - from, from,
              kept ? "the file is kept as " : "no copy could be kept", kept ? copy : "");
}

/* The offset of the next record of a compacted segment, or its end. */
static size_t skip_holes(struct journal_reader *reader, size_t offset) {
    while (reader->extent.end - offset >= RECORD_ALIGNMENT) {
        const uint8_t *word = bytes_at(reader, offset, RECORD_ALIGNMENT);
        if (!word || load_u64(word) != 0)
            break;
        offset += RECORD_ALIGNMENT;
        off_t data = offset % DISK_BLOCK == 0 ? lseek(reader->fd, (off_t)offset, SEEK_DATA) : 0;
        if (data > (off_t)offset)
            offset = MIN_OF((size_t)data, reader->extent.end);
    }
    return offset;
}

bool journal_reader_next(struct journal_reader *reader, struct message *message,
                         uint64_t *position) {
    reader->is_stuck = false;
    while (find_unread(reader)) {
        size_t start = position_offset(reader->position);
        if (reader->extent.is_compacted)
            start = skip_holes(reader, start);
        size_t offset = start;
        size_t size = 0;
        enum lookup found = LOOKUP_GONE;
        while (offset < reader->extent.end &&
               (found = probe(reader, offset, message, &size)) == LOOKUP_GONE)
            offset = MIN_OF(offset + RECORD_ALIGNMENT, reader->extent.end);
        if ((reader->is_stuck = found == LOOKUP_TRY_LATER))
            return false;
        if (offset > start && !reader->is_quiet && !is_unfinished_record(reader, start, offset))
            report_damage(reader, start, offset);
        *position = position_at(reader->extent.segment, offset);
        reader->position = *position + (found == LOOKUP_FOUND ? size : 0);
        if (found == LOOKUP_FOUND)
            return true;
    }
    return false;
}

enum lookup journal_reader_at(struct journal_reader *reader, uint64_t position,
                              struct message *message) {
    journal_reader_seek(reader, position);
    size_t size;
    bool exists =
        journal_find_extent(reader->journal, position_segment(position), &reader->extent) &&
        reader->extent.segment == position_segment(position) &&
        position_offset(position) < reader->extent.end;
    if (!exists)
        journal_reader_close(reader);
    return exists ? probe(reader, position_offset(position), message, &size) : LOOKUP_GONE;
}
