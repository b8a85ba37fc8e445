/* How a journal is opened. */
#pragma once

#include "base/log.h"

struct journal_config {
    const char *path;
    int64_t size_max;
    int64_t segment_size;
    int64_t sync_ms; /* 0 syncs within each append */
    const struct log *log;
};
