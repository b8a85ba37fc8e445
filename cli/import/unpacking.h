/* Reads a gzipped file as if it were plain. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* If `packed` is gzipped, sets `*plain` to a new stream that can be rewound; otherwise to NULL.
 * `packed` must stay open for as long, and its descriptor's offset tells how much has been read. */
MUST_USE bool unpacking_open(FILE *packed, FILE **plain, struct error *error);
