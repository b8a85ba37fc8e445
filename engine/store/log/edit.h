/* Changes a device's points in the log, so that neither a takeover nor a feed brings back what a
 * command has deleted. */
#pragma once

#include "engine/store/log/document.h"

struct log_editor {
    const char *device;
    /* It may change the point, and sets its row to NULL to drop it. */
    bool (*edit)(void *context, struct log_point *point, struct error *error);
    bool (*goes_on)(void *context); /* asked for each document; it sets the error */
    void *context;
};

/* It does no harm to run it again. */
MUST_USE bool log_edit(struct mongo_link *link, const struct log_editor *editor,
                       struct error *error);
