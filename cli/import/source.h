/* A file to import, of any format, that can be read as records again and again. */
#pragma once

#include "cli/import/records/influx_rows.h"
#include "cli/import/records/json_document.h"
#include "cli/import/records/message_log.h"
#include "cli/import/records/xml_records.h"
#include "cli/import/table/table.h"
#include "cli/import/table/workbook.h"
#include "engine/admin/staging/staging.h"

enum file_format {
    FILE_CSV,
    FILE_JSON_LINES,
    FILE_XML,
    FILE_XLSX,
    FILE_JSON,
    FILE_INFLUX,
    FILE_NMEA,
    FILE_MQTT
};
extern const char *const FILE_FORMAT_NAMES[];

/* Start from all zeros, and set the first group and the first groups of its members. */
struct source {
    int format;          /* negative to go by the content */
    char separator;      /* 0 to go by the content */
    const char *charset; /* these may be NULL */
    const char *sheet;
    const char *tag_columns;
    bool may_be_table; /* even if it begins like the CSV of InfluxDB's shell */
    bool is_table;     /* a flag says so */
    struct warnings *warnings;

    struct table table; /* no columns unless the format has them */
    struct xml_records xml;
    struct json_document json;
    struct message_log log;
    struct influx_rows influx;
    struct workbook workbook;
    bool has_guessed_tags;
    FILE *packed; /* what `file` is unpacked from as it is read; or NULL */
    FILE *file;
    off_t size;
};

/* Finds its format. "-" is standard input. Call source_close in any case. */
MUST_USE bool source_open(struct source *source, const char *path, const struct staging *staging,
                          struct error *error);
/* Finds its header, or what holds its records. */
MUST_USE bool source_explore(struct source *source, const struct staging *staging,
                             const struct time_keys *keys, struct error *error);
MUST_USE bool source_read(struct source *source, struct record_sink sink, struct error *error);
/* Whether its first lines speak of a time zone anywhere. */
bool source_mentions_zone(const struct source *source);
int source_per_cent_read(const struct source *source);
void source_close(struct source *source);
