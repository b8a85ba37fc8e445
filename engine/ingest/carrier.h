/* A decoded point in the shape of a message, so that a command can send it through a private
 * journal. Such a journal is deleted with its command, so this is not a stored format.
 *
 * The topic is the device, the client id the type, the user name the gateway, the payload the row,
 * and the arrival is 0 for a point that has a device time. */
#pragma once

#include "schema/decode/decode.h"
#include "schema/values/row.h"

static inline struct message carrier_of(const struct point *point) {
    size_t size = row_size(point->row);
    return (struct message){!point->has_device_time,
                            point->device,
                            point->type->name,
                            point->gateway,
                            point->row,
                            size,
                            size};
}

static inline struct point carried_by(const struct message *message, const struct types *types) {
    const struct device_type *type = types_named(types, message->client_id);
    return (struct point){type,
                          message->topic,
                          message->username,
                          0,
                          message->arrival_ms == 0,
                          message->payload,
                          .counters = prototype_counters(type->prototype)};
}
