/* A file to import, of any format, that can be read as records again and again. */
#pragma once

#include "cli/import/table.h"
#include "cli/import/workbook.h"
#include "cli/import/xml_records.h"
#include "engine/admin/staging/staging.h"

enum file_format { FILE_CSV, FILE_JSON_LINES, FILE_XML, FILE_XLSX };
extern const char *const FILE_FORMAT_NAMES[];

/* Start from all zeros, and set the first group and the first groups of its members. */
struct source {
    int format;          /* negative to go by the content */
    char separator;      /* 0 to go by the content */
    const char *charset; /* these may be NULL */
    const char *sheet;

    struct table table; /* no columns unless the format has them */
    struct xml_records xml;
    struct workbook workbook;
    FILE *file;
    off_t size;
};

/* "-" is standard input. Call source_close in any case. */
MUST_USE bool source_open(struct source *source, const char *path, const struct staging *staging,
                          const struct timing *timing, struct error *error);
MUST_USE bool source_read(struct source *source, struct record_sink sink, struct error *error);
int source_per_cent_read(const struct source *source);
void source_close(struct source *source);
