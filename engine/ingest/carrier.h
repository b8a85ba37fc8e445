/* A decoded point in the shape of a message, so that a command can send it through a private
 * journal. Such a journal is deleted with its command, so this is not a stored format.
 *
 * The topic is the device, and the payload the row. The client id has three lines: the pages of a
 * series' ring, the source and the type. The user name is the gateway, a line break and any tags.
 * The arrival is 0 for a point that has a device time. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "schema/decode/sink.h"
#include "schema/types/prototype.h"
#include "schema/types/types.h"
#include "schema/values/message.h"
#include "schema/values/row.h"
#include "schema/values/tags.h"

enum { CARRIED_PAGES_LENGTH = 8 };

struct carried_texts {
    char names[CARRIED_PAGES_LENGTH + SOURCE_SIZE + TYPE_NAME_MAX + 2];
    char settings[DEVICE_ID_MAX + 1 + TAGS_SIZE];
};

static inline struct message carrier_of(const struct point *point, struct carried_texts *texts) {
    size_t size = row_size(point->row);
    char *at = texts->names;
    for (int shift = 4 * CARRIED_PAGES_LENGTH - 4; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[point->type->shape.n >> shift & 0xF];
    stpcpy(stpcpy(stpcpy(stpcpy(at, "\n"), point->source ? point->source->text : ""), "\n"),
           point->type->name);
    stpcpy(stpcpy(stpcpy(texts->settings, point->gateway), "\n"), point->tags ? point->tags : "");
    return (struct message){.arrival_ms = !point->has_device_time,
                            .topic = point->device,
                            .client_id = texts->names,
                            .username = texts->settings,
                            .payload = point->row,
                            .payload_size = size,
                            .sent_size = size};
}

/* What a carried point borrows, beside its message. */
struct carried_parts {
    struct id_origin source;
    struct device_type type;
    char gateway[DEVICE_ID_MAX + 1];
};

static inline struct point carried_by(const struct message *message, const struct types *types,
                                      struct carried_parts *parts) {
    const char *source = message->client_id + CARRIED_PAGES_LENGTH + 1;
    const char *name = strchr(source, '\n') + 1;
    const char *tags = strchr(message->username, '\n') + 1;
    *(char *)mempcpy(parts->source.text, source, (size_t)(name - 1 - source)) = '\0';
    *(char *)mempcpy(parts->gateway, message->username, (size_t)(tags - 1 - message->username)) =
        '\0';
    parts->source.hash = parts->source.text[0] ? source_hash_of_text(parts->source.text) : 0;
    const struct device_type *type = types_named(types, name);
    if (!type || source_is_series(parts->source.text)) {
        types_copy_for_series(types, name, &parts->type);
        parts->type.shape.n = strtol(message->client_id, NULL, 16);
        type = &parts->type;
    }
    return (struct point){.type = type,
                          .device = message->topic,
                          .gateway = parts->gateway,
                          .has_device_time = message->arrival_ms == 0,
                          .row = message->payload,
                          .source = &parts->source,
                          .counters = prototype_counters(type->prototype),
                          .tags = tags};
}
