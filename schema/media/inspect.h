/* Learns what a point says of a file, from its bytes as they go by. */
#pragma once

#include "base/error.h"
#include "schema/media/media_type.h"
#include "schema/media/picture.h"

enum { SHA256_TEXT_SIZE = 65, INSPECTED_HEAD = 256 };

struct file_facts {
    int64_t size;
    char media_type[MEDIA_TYPE_SIZE];
    char sha256[SHA256_TEXT_SIZE];
};

/* All zeros is the start of a file. */
struct inspection {
    void *digest;
    bool failed;
    int64_t size;
    uint8_t head[INSPECTED_HEAD];
    struct picture_walk jpeg;
    struct picture_walk png;
};

void inspection_feed(struct inspection *inspection, const uint8_t *bytes, size_t size);

/* False for a picture that is cut short; the facts are filled even then. It frees the inspection.
 * `declared` is the sender's media type, or "". */
MUST_USE bool inspection_finish(struct inspection *inspection, const char *declared,
                                struct file_facts *facts, struct error *error);
void inspection_free(struct inspection *inspection);
