/* A published message's first step: whether it is ours, and into the journal with it.
 *
 * Threads: the host's alone. It never waits for the network. */
#pragma once

#include "engine/config/catalog.h"
#include "engine/ingest/announcements.h"
#include "engine/ingest/verdict.h"
#include "engine/journal/journal.h"
#include "engine/journal/receipts.h"
#include "engine/journal/retained_duplicates.h"
#include "engine/memory/unmatched_topics.h"
#include "engine/memory/uploads.h"
#include "engine/store/registry/prototypes.h"

/* Set the first six, and zero the rest. */
struct reception {
    const struct log *log;
    struct counters *counters;
    struct journal *journal;
    struct catalog *catalog;
    struct prototypes *prototypes;
    struct unmatched_topics *unmatched_topics;

    struct receipts *receipts;              /* for a subscriber */
    struct retained_duplicates *duplicates; /* once an edge broker has announced itself */
    struct announcements announcements;     /* not for a subscriber */
    size_t max_payload;
    size_t kept_max; /* of a larger payload, which is journalled for `rejects` */
    size_t slice_size;
    int64_t file_size_max;  /* as sent */
    uint64_t sync_failures; /* at the last reception_sync */
    bool deny_invalid;
    bool drop_when_full;
};

/* Call reception_close in any case. */
MUST_USE bool reception_open(struct reception *reception, const struct options *options,
                             const struct uploads *uploads, bool is_subscriber,
                             struct error *error);
void reception_close(struct reception *reception);

/* engine.h describes these, under its own names. */
enum verdict reception_submit(struct reception *reception, struct message *message, int qos);
void reception_note_disconnect(struct reception *reception, const char *client_id,
                               const char *username);
MUST_USE bool reception_sync(struct reception *reception);
bool reception_has_room(struct reception *reception);
void reception_expect_redelivery(struct reception *reception, bool expected);
void reception_note_all_acknowledged(struct reception *reception);
