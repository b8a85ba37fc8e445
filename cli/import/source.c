#include "cli/import/source.h"

#include "base/text.h"
#include "cli/common/command.h"
#include "cli/import/json_lines.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>

const char *const FILE_FORMAT_NAMES[] = {"csv", "jsonl", "xml", "xlsx", NULL};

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

/* Readers go through a file more than once, and want UTF-8. */
static bool open_file(struct source *source, const char *path, const struct staging *staging,
                      struct error *error) {
    struct stat status;
    if (!(source->file = fopen(operand_path(path), "re")) ||
        fstat(fileno(source->file), &status) != 0)
        return FAIL_SYSTEM(error, errno, "cannot be opened");
    source->size = status.st_size;
    if (S_ISREG(status.st_mode) && !source->charset)
        return true;
    FILE *original = source->file;
    bool ok = (source->file = staging_scratch_file(staging, error)) &&
              (source->charset ? convert(original, source->charset, source->file, error)
                               : copy(original, source->file, error));
    if (ok && (ferror(original) || fflush(source->file) != 0 ||
               (source->size = ftello(source->file)) < 0))
        ok = FAIL_SYSTEM(error, errno, "cannot be read");
    (void)fclose(original);
    return ok;
}

static bool recognise(struct source *source, struct error *error) {
    char start[256] = "";
    if (fseeko(source->file, 0, SEEK_SET) != 0)
        return FAIL_SYSTEM(error, errno, "cannot be read");
    size_t size = fread(start, 1, sizeof start - 1, source->file);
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
    if (text[strspn(text, "[ \t\r\n")] == '{')
        source->format = FILE_JSON_LINES;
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
                 const struct timing *timing, struct error *error) {
    if (!open_file(source, path, staging, error) ||
        (source->format < 0 && !recognise(source, error)))
        return false;
    if (source->format != FILE_XML)
        return source->format == FILE_JSON_LINES || open_table(source, staging, error);
    source->xml.file = source->file;
    source->xml.encoding = source->charset ? "UTF-8" : NULL;
    return source->xml.name[0] || xml_records_find(&source->xml, timing, error);
}

bool source_read(struct source *source, struct record_sink sink, struct error *error) {
    if (source->format == FILE_JSON_LINES)
        return read_json_lines(source->file, sink, error);
    if (source->format == FILE_XML)
        return xml_records_read(&source->xml, sink, error);
    source->table.sink = sink;
    return read_rows(source, (struct row_sink){table_take_row, &source->table}, error);
}

int source_per_cent_read(const struct source *source) {
    return (int)(100 * (source->format == FILE_XLSX
                            ? source->workbook.progress
                            : (double)ftello(source->file) / (double)MAX_OF(source->size, 1)));
}

void source_close(struct source *source) {
    table_close(&source->table);
    workbook_close(&source->workbook);
    FILE *files[] = {source->file, source->workbook.strings, source->workbook.string_offsets};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i])
            (void)fclose(files[i]);
}
