#include "cli/import/source.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/import/influx_csv.h"
#include "cli/import/records/json_record.h"
#include "cli/import/unpacking.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const FILE_FORMAT_NAMES[] = {"csv",    "jsonl", "xml",  "xlsx", "json",
                                         "influx", "nmea",  "mqtt", NULL};

enum { CHUNK_SIZE = 16 * 1024 };

static bool copy(FILE *from, FILE *to, struct error *error) {
    char chunk[CHUNK_SIZE];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, from)) > 0;)
        if (fwrite(chunk, size, 1, to) != 1)
            return FAIL_SYSTEM(error, errno, "cannot be copied");
    return true;
}

static bool convert(FILE *from, const char *charset, FILE *to, struct error *error) {
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return FAIL(error, "unknown charset \"%s\"; `iconv -l` lists the names", charset);
    char chunk[CHUNK_SIZE];
    char utf8[4 * CHUNK_SIZE];
    size_t left = 0;
    bool is_valid = true;
    for (size_t size; is_valid && (size = fread(chunk + left, 1, sizeof chunk - left, from)) > 0;) {
        char *in = chunk;
        char *out = utf8;
        size_t room = sizeof utf8;
        left += size;
        /* EINVAL is a character that goes on in the next chunk. */
        is_valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
        memmove(chunk, in, left);
        if (fwrite(utf8, 1, sizeof utf8 - room, to) != sizeof utf8 - room)
            break;
    }
    bool ok = !ferror(to) || FAIL_SYSTEM(error, errno, "cannot be copied");
    (void)iconv_close(converter);
    return ok &&
           ((is_valid && left == 0) || FAIL(error, "it is not valid in the charset %s", charset));
}

static void close_files(struct source *source) {
    if (source->file)
        (void)fclose(source->file);
    if (source->packed)
        (void)fclose(source->packed);
    source->file = source->packed = NULL;
}

/* The new file takes the place of the source's, even if `ok` is false. */
static bool adopt(struct source *source, FILE *file, bool ok, struct error *error) {
    if (ok && (ferror(source->file) || fflush(file) != 0 || (source->size = ftello(file)) < 0))
        ok = FAIL_SYSTEM(error, errno, "cannot be read");
    close_files(source);
    source->xml.file = source->log.file = source->influx.file = source->file = file;
    return ok;
}

static bool copy_source(struct source *source, const char *charset, const struct staging *staging,
                        struct error *error) {
    FILE *file = staging_scratch_file(staging, error);
    return adopt(source, file,
                 file && (charset ? convert(source->file, charset, file, error)
                                  : copy(source->file, file, error)),
                 error);
}

/* Readers go through a file more than once, and want UTF-8. */
static bool open_file(struct source *source, const char *path, const struct staging *staging,
                      struct error *error) {
    struct stat status;
    FILE *plain;
    if (!(source->file = fopen(operand_path(path), "re")) ||
        fstat(fileno(source->file), &status) != 0)
        return FAIL_SYSTEM(error, errno, "cannot be opened");
    source->size = status.st_size;
    if ((!S_ISREG(status.st_mode) && !copy_source(source, NULL, staging, error)) ||
        !unpacking_open(source->file, &plain, error))
        return false;
    if (plain) {
        source->packed = source->file;
        source->file = plain;
    }
    source->xml.file = source->log.file = source->influx.file = source->file;
    rewind(source->file);
    return !source->charset || copy_source(source, source->charset, staging, error);
}

static bool convert_influx_csv(struct source *source, char separator, const struct staging *staging,
                               struct error *error) {
    FILE *file = staging_scratch_file(staging, error);
    source->format = FILE_INFLUX;
    source->log.kind = LOG_OF_INFLUX;
    return adopt(source, file,
                 file && influx_csv_convert(source->file, separator, file, source->tag_columns,
                                            &source->has_guessed_tags, source->warnings, error),
                 error);
}

static bool recognise(struct source *source, struct error *error) {
    char start[256] = "";
    if (fseeko(source->file, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(error, errno, "cannot be read");
    size_t size = fread(start, 1, sizeof start - 1, source->file);
    if (ferror(source->file))
        return FAIL_SYSTEM(error, errno, "cannot be read");
    if (text_after(start, "PK\3\4")) {
        source->format = FILE_XLSX;
        return true;
    }
    if (text_after(start, "\xD0\xCF\x11\xE0"))
        return FAIL(error, "it is an old Excel file or has a password; save it as xlsx or CSV");
    if (memchr(start, '\0', size))
        return FAIL(error, "it is not UTF-8 text; unpack it if it is compressed, or name its "
                           "character set, as in --charset UTF-16");
    const char *text = start;
    text_trim(&text, &size);
    source->format = *text == '<' ? FILE_XML : FILE_CSV;
    if (source->format == FILE_CSV && !source->separator && !source->table.given_names)
        message_log_recognise(&source->log);
    if (source->log.kind != LOG_OF_NOTHING)
        source->format = FILE_INFLUX + (int)(source->log.kind - LOG_OF_INFLUX);
    else if (text[strspn(text, "[ \t\r\n")] == '{')
        source->format = FILE_JSON;
    return true;
}

static bool read_rows(struct source *source, struct row_sink sink, struct error *error) {
    return source->format == FILE_XLSX
               ? workbook_read(&source->workbook, sink, error)
               : read_separated(source->file, source->separator, sink, error);
}

static bool open_table(struct source *source, const struct staging *staging, struct error *error) {
    struct workbook *workbook = &source->workbook;
    if (source->format == FILE_XLSX &&
        !((workbook->strings = staging_scratch_file(staging, error)) &&
          (workbook->string_offsets = staging_scratch_file(staging, error)) &&
          workbook_open(workbook, source->file, source->sheet, error)))
        return false;
    if (source->format == FILE_CSV && !source->separator)
        source->separator = header_choose_separator(source->file, source->table.header.wanted_line);
    /* Spreadsheets turn to semicolons where the comma is taken. */
    source->table.presumed_mark = source->separator == ';' ? MARK_COMMA : MARK_NONE;
    return read_rows(source, (struct row_sink){header_consider, &source->table.header}, error) &&
           table_open(&source->table, error);
}

bool source_open(struct source *source, const char *path, const struct staging *staging,
                 struct error *error) {
    if (!open_file(source, path, staging, error))
        return false;

    source->xml.encoding = source->charset ? "UTF-8" : NULL;
    if (source->format >= FILE_INFLUX)
        source->log.kind = LOG_OF_INFLUX + (enum log_kind)(source->format - FILE_INFLUX);
    bool is_given = source->format >= 0;
    if (!is_given && !recognise(source, error))
        return false;
    char separator = 0;
    if (is_given ? source->format == FILE_INFLUX : !source->is_table && source->format != FILE_XLSX)
        separator = influx_csv_recognise(source->file, source->may_be_table && !is_given);
    if (separator)
        return convert_influx_csv(source, separator, staging, error);
    if (source->tag_columns)
        return FAIL_AS(error, ERROR_BAD_REQUEST,
                       "--tags is for the CSV that `influx -format csv` prints");
    /* Only line protocol, which is often large, is read without a plain copy. */
    if (!source->packed || source->format == FILE_INFLUX)
        return true;
    rewind(source->file);
    return copy_source(source, NULL, staging, error);
}

static bool open_json(struct source *source, const struct time_keys *keys, struct error *error) {
    struct json_document *json = &source->json;
    bool can_be_mapped = (uintmax_t)source->size <= SIZE_MAX / 2;
    if (can_be_mapped && !json_document_open(json, source->file, (size_t)source->size, error))
        return false;
    if (!can_be_mapped || (!json->path[0] && json_document_is_lines(json)))
        source->format = FILE_JSON_LINES;
    return source->format == FILE_JSON_LINES || json->path[0] ||
           json_document_find(json, keys, error);
}

bool source_explore(struct source *source, const struct staging *staging,
                    const struct time_keys *keys, struct error *error) {
    if (source->format == FILE_CSV || source->format == FILE_XLSX)
        return open_table(source, staging, error);
    if (source->format == FILE_JSON)
        return open_json(source, keys, error);
    return source->format != FILE_XML || source->xml.name[0] ||
           xml_records_find(&source->xml, keys, error);
}

bool source_read(struct source *source, struct record_sink sink, struct error *error) {
    if (source->format == FILE_INFLUX)
        return influx_rows_read(&source->influx, sink, error);
    if (source->log.kind != LOG_OF_NOTHING)
        return message_log_read(&source->log, sink, error);
    if (source->format == FILE_JSON)
        return json_document_read(&source->json, sink, error);
    if (source->format == FILE_JSON_LINES)
        return read_json_lines(source->file, sink, error);
    if (source->format == FILE_XML)
        return xml_records_read(&source->xml, sink, error);
    source->table.sink = sink;
    return read_rows(source, (struct row_sink){table_take_row, &source->table}, error);
}

bool source_mentions_zone(const struct source *source) {
    static const char *const WORDS[] = {"UTC+", "UTC-", "GMT+", "GMT-", "timezone", "time zone"};
    char start[4096] = "";
    bool mentions = false;
    if (source->file && file_read_at(fileno(source->file), start, sizeof start - 1, 0) > 0)
        for (size_t i = 0; i < COUNT_OF(WORDS); i++)
            mentions = mentions || strcasestr(start, WORDS[i]);
    return mentions;
}

int source_per_cent_read(const struct source *source) {
    if (source->packed)
        return (int)(100 * (double)lseek(fileno(source->packed), 0, SEEK_CUR) /
                     (double)MAX_OF(source->size, 1));
    double read =
        source->format == FILE_JSON ? (double)source->json.read : (double)ftello(source->file);
    return (int)(100 * (source->format == FILE_XLSX ? source->workbook.progress
                                                    : read / (double)MAX_OF(source->size, 1)));
}

void source_close(struct source *source) {
    table_close(&source->table);
    workbook_close(&source->workbook);
    json_document_close(&source->json);
    clashes_free(&source->influx.clashes);
    close_files(source);
    FILE *files[] = {source->workbook.strings, source->workbook.string_offsets};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i])
            (void)fclose(files[i]);
}
