/* A point that is not stored, as a line of JSON on standard output. */
#pragma once

#include "base/error.h"

#include <stdint.h>

MUST_USE bool print_point(const char *device, const char *tags, const uint8_t *row,
                          struct error *error);
