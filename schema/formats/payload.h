/* What every payload format provides: bytes in, a tree of values out. */
#pragma once

#include "schema/types/type.h"
#include "schema/values/number_text.h"
#include "schema/values/problems.h"

/* Which readings of a payload say that they are not the present state. All zeros has none. */
struct history_times {
    int64_t until;
    int64_t present[2]; /* the times of the first and the last that do not */
};

struct payload {
    const char *bytes;
    size_t size; /* never 0 */
    const struct device_type *type;
    const struct format *format; /* the type's, or that of its inner payload */
    const struct prototype *prototype;
    const char *field; /* the name of a bare value */
    int64_t arrival_ms;
    enum spelling spelling;    /* a parser that gives only text changes it */
    struct problems *problems; /* for parts that are left out, while the rest is read */
    bool takes_words;          /* its topic shows that a bare word is a value */

    const struct birth *birth; /* that of a Sparkplug sender; NULL if none is known */
    bool has_sequence;         /* Sparkplug's seq */
    uint8_t sequence;
    struct history_times *history; /* may be NULL */
    bool lacks_birth;              /* some metric could not be read without another */

    /* A tree of values can take a hundred times the memory of its text, so it is weighed as it
     * grows. A long batch is parsed twice instead: once for errors, and once with `take` set. */
    size_t weight_max; /* 0 for no limit */
    size_t weight;
    bool is_batch; /* a list at the top is one of readings */
    bool was_long; /* the parser's list lacks them */
    bool (*take)(void *context, json_t *reading);
    void *context;
};

/* About what jansson allocates, beside the bytes of texts and keys. */
enum {
    WEIGHT_NUMBER = 48,
    WEIGHT_TEXT = 80,
    WEIGHT_KEY = 80,
    WEIGHT_ARRAY = 128,
    WEIGHT_OBJECT = 224,
    WEIGHT_WRAPPING = 2 * (WEIGHT_OBJECT + WEIGHT_KEY + WEIGHT_NUMBER), /* see WRAPPED_TIME */
    WEIGHT_LONG_BATCH = 4 * 1024 * 1024,
};

#define TOO_MANY_VALUES                                                                            \
    "the payload has too many values to read at once; send it in smaller messages, or raise "      \
    "memory_max"

MUST_USE bool format_weigh(struct payload *payload, size_t weight, struct error *error);

/* Adds a finished reading to the parser's list. It takes the reading over, which may be NULL. */
MUST_USE bool format_add_reading(struct payload *payload, json_t *list, json_t *reading,
                                 struct error *error);

/* Returns a new reference: one reading, or an array of them. A reading is an object of fields, or
 * a bare value. Null stands for a missing value. There are never more readings than bytes. */
typedef json_t *format_parser(struct payload *payload, struct error *error);

/* Uses the parser of the payload's format, which is one of the others. */
MUST_USE format_parser format_parse;
MUST_USE format_parser format_parse_json, format_parse_value, format_parse_csv, format_parse_xml,
    format_parse_senml, format_parse_cbor, format_parse_influx, format_parse_nmea,
    format_parse_binary, format_parse_lpp, format_parse_sparkplug;

/* Ends a parser: gives `tree` if all went well, and otherwise frees it. */
json_t *format_result(json_t *tree, bool ok);

/* A new string, or NULL with an error for text that is not UTF-8. */
json_t *format_text(const char *text, size_t size, struct error *error);

/* Bytes as a new string of hexadecimal digits; NULL when out of memory. */
json_t *format_hexadecimal(const uint8_t *bytes, size_t size);
