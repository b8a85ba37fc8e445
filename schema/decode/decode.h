/* From one message to its points.
 *
 * Threads: keeps no state, so any thread may decode. */
#pragma once

#include "schema/decode/sink.h"

/* Tries the types that match the topic, until one neither excludes it nor fails its condition.
 * False only when the sink gave up. */
MUST_USE bool decode_message(const struct types *types, const struct message *message,
                             const struct point_sink *sink, struct decode_result *result);

/* The same for a file whose bytes are elsewhere. Of `message`, the payload is not looked at. */
MUST_USE bool decode_file(const struct types *types, const struct message *message,
                          const struct file_facts *facts, const struct point_sink *sink,
                          struct decode_result *result);

/* The same for a reading that came from a file, and has its time. `device` may be NULL if the type
 * takes the id from the payload. */
MUST_USE bool decode_record(const struct device_type *type, const struct prototype *prototype,
                            const char *device, struct reading *record,
                            const struct point_sink *sink, struct decode_result *result);
