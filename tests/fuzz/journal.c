/* A segment file. Each line of the input that starts with 'R' becomes a true record, so that the
 * fuzzer gets past the checksums; every other line goes into the file as it is. */
#include "base/bytes.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/journal/position.h"
#include "engine/journal/reader.h"
#include "engine/journal/record.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

enum { JOURNAL_ID = 1, SEGMENT = 2 };

static void ignore_log(void *context, enum log_level level, const char *line) {
    (void)context, (void)level, (void)line;
}

static size_t build_segment(const uint8_t *data, size_t size, struct buffer *file) {
    size_t records = 0;
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *newline = memchr(data + at, '\n', size - at);
        length = newline ? (size_t)(newline - data) - at : size - at;
        if (data[at] != 'R' || file->size % RECORD_ALIGNMENT != 0) {
            INVARIANT(buffer_append(file, data + at, length));
            continue;
        }
        struct message message = {0, "t", "c", "", data + at, length, length};
        size_t record_size = record_size_for(&message);
        INVARIANT(buffer_reserve(file, record_size));
        record_write(file->data + file->size, record_size,
                     JOURNAL_ID ^ position_at(SEGMENT, file->size), &message);
        file->size += record_size;
        records++;
    }
    return records;
}

/* Any body with a right checksum must still be read within its bounds. */
static void read_as_record(const uint8_t *data, size_t size) {
    struct buffer record = {0};
    struct message message;
    if (size <= RECORD_HEADER_SIZE)
        return;
    INVARIANT(buffer_append(&record, data, size));
    store_u64(record.data + 8, XXH3_64bits_withSeed(data + 16, size - 16, 0));
    if (record_read(record.data, size, 0, &message))
        INVARIANT(message.payload + message.payload_size <= record.data + size &&
                  strlen(message.username) < size);
    buffer_free(&record);
}

static void remove_folder(const char *folder) {
    char pattern[PATH_MAX];
    glob_t files;
    text_format(pattern, sizeof pattern, "%s/*", folder);
    INVARIANT(glob(pattern, 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        INVARIANT(unlink(files.gl_pathv[i]) == 0);
    globfree(&files);
    INVARIANT(rmdir(folder) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct log LOG = {ignore_log, NULL};
    char folder[] = "/dev/shm/ringstore-fuzz-XXXXXX";
    char path[PATH_MAX];
    struct buffer file = {0};
    struct error error;
    read_as_record(data, size);
    size_t records = build_segment(data, size, &file);
    INVARIANT(mkdtemp(folder));
    text_format(path, sizeof path, "%s/%016x-%010d.journal", folder, JOURNAL_ID, SEGMENT);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    INVARIANT(fd >= 0 && file_write_at(fd, file.data, file.size, 0));
    file_close(fd);
    struct journal *journal =
        journal_open(&(struct journal_config){folder, MIB, 4 * KIB, 100, &LOG}, &error);
    INVARIANT(journal);

    struct journal_reader reader;
    struct message message;
    uint64_t position;
    journal_reader_init(&reader, journal, 0, &LOG);
    while (journal_reader_next(&reader, &message, &position))
        records--;
    INVARIANT(records == 0);
    journal_reader_close(&reader);
    journal_close(journal);
    buffer_free(&file);
    remove_folder(folder);
    return 0;
}
