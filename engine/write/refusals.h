/* A writer's way to `rejects`, for points that it cannot store. It fetches each one's message from
 * the journal once, however many devices that names, and holds only a few at a time. */
#pragma once

#include "engine/journal/poison_messages.h"
#include "engine/journal/reader.h"
#include "engine/store/rejects/rejects.h"
#include "engine/write/write_lease.h"

enum { REFUSALS_REMEMBERED = 256 };

struct refusals {
    struct rejects *rejects;
    struct write_lease *write_lease;
    struct mongo_link *link;
    struct crash_watch *watch;
    struct journal_reader reader;
    struct buffer entries;
    uint64_t recorded[REFUSALS_REMEMBERED]; /* positions, by hash */
    bool has_failed;
    struct error failure;
};

/* False if the message cannot be read for now; the point must then wait. Otherwise it is done once
 * refusals_store succeeds. */
MUST_USE bool refusals_add(struct refusals *refusals, const struct job *job,
                           const struct pending *point, const char *cause, bool partial);

/* Both store all that was added. After a failure, only the second makes a fresh start. */
MUST_USE bool refusals_flush(struct refusals *refusals, struct error *error);
MUST_USE bool refusals_store(struct refusals *refusals, struct error *error);
