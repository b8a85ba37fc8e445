/* The fixed limits on what devices and types may bring. docs/types.md lists them for users. */
#pragma once

enum {
    DEVICE_ID_MAX = 256, /* bytes; also for a gateway id */
    TYPE_NAME_MAX = 128,
    FIELD_NAME_MAX = 512, /* bytes of a whole dotted name */
    NESTING_MAX = 16,
    FIELDS_MAX = 2000, /* in one point; an array is one field */
    SOURCES_MAX = 200, /* fields with a "from" */
    ID_PARTS_MAX = 4,
    POINT_SIZE_MAX = 256 * 1024,
    /* What one message may decode to, and what its tree of values may weigh, as multiples of its
     * size. One below LIMITS_PAYLOAD_MIN counts as that large. */
    DECODED_TIMES_MAX = 32,
    TREE_TIMES_MAX = 16,
    LIMITS_PAYLOAD_MIN = 1024 * 1024,
    PAGE_POINTS_MAX = 100000,
    RING_PAGES_MAX = 1000000000,
    TOPIC_LEVELS_MAX = 32, /* in a pattern */
    TYPES_FILE_MAX = 16 * 1024 * 1024,
};
