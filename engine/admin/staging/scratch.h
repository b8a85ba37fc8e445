/* A temporary file that is written first, and then read in place. It is gone once it is closed. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* All zeros is closed. */
struct scratch {
    FILE *file;
    char *buffer;         /* of the file */
    const uint8_t *bytes; /* once it is mapped */
    size_t size;
};

/* Where TMPDIR says. */
const char *scratch_folder(void);

MUST_USE bool scratch_open(struct scratch *scratch, struct error *error);
MUST_USE bool scratch_write(struct scratch *scratch, const void *bytes, size_t size,
                            struct error *error);
MUST_USE bool scratch_map(struct scratch *scratch, struct error *error);
void scratch_close(struct scratch *scratch);
