/* The limits that all blocks share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Partial writes a second, where `flush_budget` is 0. */
enum { USUAL_BUDGET = 200, THRIFTY_BUDGET = 5, THRIFTY_BEAT_MS = 4000 };

struct blocks_config {
    size_t memory_limit;
    int64_t flush_interval_ms;
    int64_t flush_budget;
    size_t page_size_max;  /* of the points of one job, and of the stored rows that a block keeps */
    size_t run_size;       /* of the pages that one job may write together, */
    int64_t run_pages_min; /* if there are this many */
    bool defers;
    bool logs;
    size_t bundle_size; /* of files */
};
