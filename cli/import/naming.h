/* Which device a record is of, and in a long table which field. */
#pragma once

#include "base/warnings.h"
#include "cli/import/records/clashes.h"
#include "cli/import/table/table.h"
#include "schema/decode/id_source.h"

/* Set the first four, which may be NULL, and zero the rest. */
struct naming {
    const char *device;
    const char *device_column;
    const char *field_column;
    const char *value_column;

    const struct device_type *type;
    const char *keys[8]; /* that may hold the device; ends with NULL */
    const char *field_keys[2];
    bool is_influx_table;   /* so its bookkeeping columns are no fields */
    bool keeps_measurement; /* as the table has several */
    char measurement[64];   /* the first of them */
    struct clashes clashes;
    bool lacks_memory; /* for those */
    bool is_wide;      /* as a flag has said */
    bool has_warned_of_entities;
    struct id_holders holders;
    struct id_origin source; /* of the last device that was read, if its row names one */
};

void naming_open(struct naming *naming, const struct device_type *type);

/* Tells the table which columns name the device and the field, before it is surveyed. */
MUST_USE bool naming_find_columns(struct naming *naming, struct table *table, struct error *error);
/* Looks at the table's row in hand. */
void naming_survey(struct naming *naming, const struct table *table);
/* After the survey of a table. */
MUST_USE bool naming_check_table(const struct naming *naming, const struct table *table,
                                 struct warnings *warnings, struct error *error);

struct member naming_find(const struct naming *naming, json_t *values);

/* `*device` is NULL if the type takes the id from the payload. */
MUST_USE bool naming_read_device(struct naming *naming, struct member named,
                                 char room[DEVICE_ID_MAX + 1], const char **device,
                                 struct warnings *warnings, struct error *error);

/* The name that a row of a long table gives its value, or NULL and an error. */
MUST_USE const char *naming_read_field(const struct naming *naming, json_t *values,
                                       char digits[REAL_TEXT_SIZE], struct error *error);

/* Whether a column is one of those that InfluxDB adds to an export. */
bool naming_is_bookkeeping(const struct naming *naming, const char *key);

/* A new object of what the reading has not used, with the value under its name. */
MUST_USE json_t *naming_widen(const struct naming *naming, const struct reading *reading,
                              const char *field);
