/* A file of line protocol, as `influx_inspect export` writes it or plain. */
#pragma once

#include <stdio.h>

#include "base/warnings.h"
#include "schema/formats/line_protocol.h"
#include "schema/values/limits.h"

enum { LINE_CONTEXT_SIZE = 128 };

/* Set the file, and zero the rest. */
struct line_file {
    FILE *file;
    struct line_scanner scanner;
    bool breaks_at_return;            /* as the files of old Macs do */
    bool is_export;                   /* so its times are in ns */
    char database[LINE_CONTEXT_SIZE]; /* of the lines in hand; "" if the file does not say */
    char policy[LINE_CONTEXT_SIZE];
    uint32_t context;           /* rises when those change */
    bool is_lesser_policy;      /* the database has autogen too */
    struct buffer with_autogen; /* names of databases, each with its NUL */
    int64_t internal;           /* lines of InfluxDB's own statistics, which are left out */
};

/* `fault` is NULL for a good line. False ends the reading, which is not an error. */
typedef bool line_taker(void *context, struct line_file *file, struct line *line,
                        const char *fault);

/* From the file's start. */
MUST_USE bool line_file_read(struct line_file *file, line_taker *take, void *context,
                             struct error *error);

/* Of a line that has a time. Outside an export, its unit is told by its size. False if it is too
 * far from 1970. */
MUST_USE bool line_file_time(const struct line_file *file, const struct line *line, int64_t *ns);
