/* InfluxDB's line protocol: measurement,tag=text field=value,field=value time */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A line's text fields may have line breaks, as long as it ends within so many bytes. */
enum { LINE_SIZE_MAX = 1024 * 1024 };

enum line_value { LINE_NO_VALUE, LINE_FLOAT, LINE_INTEGER, LINE_BOOLEAN, LINE_TEXT };

/* A field or a tag. Its texts are unescaped and end with a NUL, but may not be UTF-8. */
struct line_pair {
    const char *name;
    size_t name_length;
    enum line_value kind;
    double real;
    int64_t integer; /* also a boolean */
    const char *text;
    size_t text_length;
};

/* Valid until its scanner goes on. */
struct line {
    size_t number;
    const char *start; /* these two are as written, without the line break */
    size_t size;
    size_t key_size; /* of the measurement and the tags, at its start */
    struct line_pair *fields;
    size_t field_count;
    bool has_time;
    int64_t time;
    const char *measurement; /* line_split_key sets these four */
    size_t measurement_length;
    const struct line_pair *tags;
    size_t tag_count;
};

/* Set the first two, and zero the rest. They may be set anew between lines. */
struct line_scanner {
    const char *at;
    const char *end;
    size_t lines_passed;
    size_t unclosed_size; /* so many more bytes lie within a quote that is never closed */
    struct buffer texts;
    struct buffer fields;
    struct buffer tags;
};

/* For a bad line, the error says why, and has the code ERROR_MEMORY if that is the cause. */
enum line_outcome { LINE_READ, LINE_REMARK, LINE_BAD, LINES_ENDED };

/* Empty lines are passed over. Of a remark and a bad line, only the first three members are set. */
enum line_outcome line_scan(struct line_scanner *scanner, struct line *line, struct error *error);

/* Once for each line that was read. */
MUST_USE bool line_split_key(struct line_scanner *scanner, struct line *line, struct error *error);
void line_scanner_free(struct line_scanner *scanner);

/* These append text as a line has it. The first adds a NUL, and takes the form of tags.h. */
MUST_USE bool line_key_write(struct buffer *out, const char *measurement, const char *tags);
MUST_USE bool line_append_escaped(struct buffer *out, const char *text, size_t length,
                                  const char *escaped);
