/* Makes changes to the registry, all or none. A removed device is only marked; see removal.h. */
#pragma once

#include "base/progress.h"
#include "base/warnings.h"
#include "engine/admin/changes.h"
#include "engine/query/reading/view.h"

struct applying {
    struct mongo_link *link;
    bool needs_transaction; /* a single change can do without one */
    int64_t patience_ms;    /* with records that another transaction holds */
    /* Asked before each change, and while waiting. It may be NULL. */
    bool (*goes_on)(void *context, size_t done, bool waits);
    void *context;
    struct progress_sink progress;
    struct actor actor;
    bool is_confirmed;
};

/* Counts what the changes would delete. They need a confirmation if they remove devices. */
MUST_USE bool changes_plan(struct mongo_link *link, struct changes *changes, struct loss *loss,
                           struct error *error);

/* It records them in `audit`. Afterwards, each change has the version that its record had before
 * it. */
MUST_USE enum registry_outcome changes_apply(const struct applying *applying,
                                             struct changes *changes, struct error *error);

/* After they are made: warns of alerts that may never fire. */
void changes_advise(const struct changes *changes, const struct query_sources *sources,
                    struct warnings *warnings);
