/* Line protocol as a payload format. */
#pragma once

#include "schema/formats/line_protocol.h"
#include "schema/formats/payload.h"

/* A new wrapped reading for a line whose key is split, or NULL and an error. */
json_t *influx_reading_of(struct payload *payload, const struct line *line, struct error *error);
