/* From a payload to its readings: batches, envelopes and inner payloads. Private to this folder.
 *
 * The functions named decode_ return false only when the sink gave up. */
#pragma once

#include "base/int_map.h"
#include "schema/decode/point.h"
#include "schema/decode/sink.h"
#include "schema/formats/payload.h"
#include "schema/media/file_row.h"

struct decoding {
    struct origin origin;
    struct point_rules rules;
    const struct prototype *usual_prototype;
    struct point point; /* its index counts the readings */
    struct id_origin source;
    bool is_batch;
    struct int_map occurrences; /* of its latest rows; free it afterwards */
    bool knows_device;
    const struct file_facts *file; /* stands for the payload */
    const char *field;
    const char *topic_tags;
    bool nests;
    struct history_times history;
    const struct birth *birth;
    bool lacks_envelope; /* it is a table's row, which need not have what the condition names */
    bool met_condition;
    bool failed_condition;
    uint64_t size_max; /* of its rows, and of what its batches repeat from around them */
    uint64_t rows_size;
    uint64_t repeated_size;
    bool is_cut_short;
    bool sink_gave_up;
    const struct payload *payload; /* while its tree is decoded */
    const struct point_sink *sink;
    struct decode_result *result;
};

/* Notes a problem of the whole message, and returns true. */
bool decoding_fail(struct decoding *decoding, const struct error *cause);
/* False after a problem. `reading` is NULL if the topic names the device. */
bool decoding_identify(struct decoding *decoding, struct reading *reading);
/* For a device whose id is in the result already. */
void decoding_follow_device(struct decoding *decoding);

/* False when the sink gave up. */
MUST_USE bool decoding_emit(struct decoding *decoding, const bson_t *row);

MUST_USE bool decode_bytes(struct decoding *decoding, const void *bytes, size_t size);
MUST_USE bool decode_envelope(struct decoding *decoding, struct reading *reading);
MUST_USE bool decode_reading(struct decoding *decoding, struct reading *reading);
