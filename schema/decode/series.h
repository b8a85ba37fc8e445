/* The series of line protocol as devices: each has its measurement as its type, and its own tags.
 * Fields are stored as they come. */
#pragma once

#include "schema/decode/row_join.h"
#include "schema/decode/sink.h"
#include "schema/formats/line_protocol.h"
#include "schema/values/tags.h"

struct series_name {
    char id[DEVICE_ID_MAX + 1];
    char measurement[TYPE_NAME_MAX + 1];
    char tags[TAGS_SIZE];
};

/* From a line whose key is split. */
MUST_USE bool series_name_read(struct series_name *name, const struct line *line,
                               struct error *error);

/* Gives it its id: the key as InfluxDB shows it, after the gateway if there is one. A key that
 * cannot be an id is shortened or changed, and ends with a hash. */
MUST_USE bool series_name_identify(struct series_name *name, const char *gateway,
                                   struct id_holders holders, struct error *error);

/* A row is made in three steps. The second appends the line's fields as BSON elements; of two with
 * one name the later counts. */
MUST_USE bool series_row_begin(struct buffer *row, int64_t ms);
MUST_USE bool series_append_fields(struct buffer *elements, const struct line *line,
                                   struct error *error);
MUST_USE bool series_row_finish(struct buffer *row, size_t field_count,
                                const struct device_type *type, struct error *error);

/* The units of `precision` in InfluxDB's API, in ns. 0 for an unknown name. */
int64_t precision_ns(const char *name);

/* Reads lines one by one. Set the first four and the scanner's first two, and zero the rest. */
struct series_reader {
    const struct types *types;
    const char *gateway;
    int64_t unit_ns;
    int64_t arrival_ms; /* for lines without a time */
    struct id_holders holders;
    struct line_scanner scanner;

    struct line line; /* these are of the line that was read */
    struct series_name name;
    struct device_type type;
    struct buffer row;
    struct row_join join;
    int64_t more_ns; /* than the row's time */

    const char *key; /* that `name` is of */
    size_t key_size;
};

/* Remarks are passed over. Lines of one series and one time that follow each other count as one. */
enum line_outcome series_reader_next(struct series_reader *reader, struct error *error);
void series_reader_free(struct series_reader *reader);

/* Gives the points of the reader's lines to the sink. False only when that gave up, or when memory
 * ran out. */
MUST_USE bool series_decode(struct series_reader *reader, const struct point_sink *sink,
                            struct decode_result *result);
