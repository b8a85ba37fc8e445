/* The files that a device's stored points refer to. */
#pragma once

#include "engine/store/registry/devices.h"
#include "schema/media/file_row.h"

struct ring_files {
    const char *device;
    struct ring_location location;
    int32_t pages_at_once; /* few, if visiting takes long, or the cursor would time out */
    bool (*visit)(void *context, int64_t seq, const struct file_reference *file,
                  struct error *error);
    void *context;

    int64_t end;  /* the greatest of the pages that were read */
    bool damaged; /* one of them could not be */
};

MUST_USE bool ring_files_visit(struct mongo_link *link, struct ring_files *ring,
                               struct error *error);
MUST_USE bool ring_files_visit_page(struct mongo_link *link, struct ring_files *ring, int64_t pn,
                                    struct error *error);
