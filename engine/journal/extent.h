/* The part of a segment that can be read now. */
#pragma once

#include "engine/journal/position.h"

#include <stdbool.h>

struct journal_extent {
    uint64_t segment;
    size_t end;
    bool sealed;
    bool is_compacted; /* so zeros lie between its records */
};
