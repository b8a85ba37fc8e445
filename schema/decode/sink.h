/* What decoding gives: points to a sink, and a result for the message. */
#pragma once

#include "schema/decode/availability.h"
#include "schema/decode/fields.h"
#include "schema/decode/id_source.h"
#include "schema/decode/identity.h"
#include "schema/decode/local_time.h"
#include "schema/media/inspect.h"
#include "schema/sparkplug/address.h"
#include "schema/sparkplug/birth.h"

/* Valid only during the call that receives it. */
struct point {
    const struct device_type *type;
    const char *device;
    const char *gateway; /* "" when the topic names none */
    uint32_t index;      /* the reading's place in its message; below the payload's size */
    bool has_device_time;
    const uint8_t *row;
    bool expects_files;   /* its prototype has a media field */
    const uint8_t *files; /* the bytes of those in the row, back to back; NULL if they are apart */
    /* 0 for a message's only reading. In a batch, how many equal ones there are up to this. */
    uint16_t occurrence;
    bool is_historical;             /* its sender says that it is not the present state */
    bool follows_reading;           /* it is a marker for what the point before it lacks */
    const struct id_origin *source; /* or NULL */
    const struct counter_rules *counters;
    const char *tags; /* that the message gives its device; may be NULL for none */
};

/* Without a device time, the same bytes can be a new reading. */
static inline bool point_may_repeat(const struct point *point) {
    return point->has_device_time && !point->type->keep_repeats;
}

/* Where devices' own prototypes are found. All zeros has none. */
struct own_prototypes {
    const struct prototype *(*find)(const void *all, const char *device);
    const void *all;
};

struct point_sink {
    /* Returns false to give up on the message. NULL only counts the points. */
    bool (*accept)(void *context, const struct point *point);
    void *context;
    struct own_prototypes own;
    /* May be NULL. False spares the decoding of a message that is only this device's. */
    bool (*wants)(void *context, const char *device);
    /* May be NULL, and so may its result. The Sparkplug birth that holds for the message. */
    const struct birth *(*find_birth)(void *context, const struct sparkplug_address *sender);
    /* May be NULL. It hears of each device that the message names, even if no point follows. */
    void (*note_device)(void *context, const char *device);
    struct id_holders holders;
    struct offset_finder offsets;
    bool takes_markers; /* as points, for fields that are said to have no value */
};

/* What a message says of whether a device is on. */
struct life_sign {
    enum availability said;
    const struct device_type *type;
    struct id_origin source;
    char device[DEVICE_ID_MAX + 1];
    char gateway[DEVICE_ID_MAX + 1];
};

/* With no points and no problems, the message held no reading and is ignored. */
struct decode_result {
    size_t points;
    struct problems problems;
    const struct device_type *type; /* the last that was tried, or NULL */
    const char *ignored_because;
    bool fails_condition; /* set for a record */
    bool lacks_birth;     /* a problem is that no Sparkplug birth explains a metric */
    int sequence;         /* of a Sparkplug message, or -1 */
    struct life_sign sign;
    char device[DEVICE_ID_MAX + 1]; /* "" until known; of several, the last */
};
