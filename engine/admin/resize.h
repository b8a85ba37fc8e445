/* Gives a device's ring another shape, beside running brokers.
 *
 * The device is frozen, so that its new points wait in the journals. The points that fit are copied
 * to `resizing`, numbered from 0, and then replace the old pages. Until the copy is complete the
 * old pages are untouched, and afterwards the copy is; so an interrupted resize can be run again.
 */
#pragma once

#include "base/progress.h"
#include "engine/store/registry/devices.h"

enum resize_outcome { RESIZE_DONE, RESIZE_REFUSED, RESIZE_UNREACHABLE };

struct resize {
    struct mongo_link *link;
    const char *device;
    struct ring_shape shape; /* a negative m or n stays as it is */
    struct progress_sink progress;
    int64_t kept; /* points, afterwards */
};

enum resize_outcome resize_device(struct resize *resize, struct error *error);
