/* Prints documents of the database as a table, CSV or JSON. */
#pragma once

#include "cli/common/database.h"
#include "engine/serve/export/printer.h"

#define RECORDS_FORMAT_FLAG                                                                        \
    { "format", "NAME", "table, json, jsonl or csv.", "table" }

struct records {
    struct printer printer;
    json_t *waiting; /* a table's widths are taken from many rows at once */
};

MUST_USE bool records_open(struct records *records, const struct invocation *invocation,
                           const char *list_name, struct error *error);

/* Takes over `fields`, a flat object. */
MUST_USE bool records_add(struct records *records, json_t *fields, struct error *error);
enum exit_code records_close(struct records *records, enum exit_code code, struct error *error);

/* A new reference to the value at a dotted path; empty text if there is none. */
json_t *record_value(const bson_t *document, const char *path);
