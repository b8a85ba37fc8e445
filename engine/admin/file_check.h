/* Reads every file that a device's points refer to, and holds it against what they say of it. */
#pragma once

#include "base/log.h"
#include "base/progress.h"
#include "engine/store/registry/devices.h"

struct file_check {
    struct mongo_link *link;
    struct log problems;
    struct progress_sink progress;
    int64_t files;
};

MUST_USE bool file_check_device(struct file_check *check, const char *device,
                                const struct ring_location *location, struct error *error);
