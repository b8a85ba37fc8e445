/* From a journalled message to points in blocks, or to a reject.
 *
 * Threads: the engine thread's alone, while it holds the prototypes. */
#pragma once

#include "engine/config/memory_plan.h"
#include "engine/head/mirror.h"
#include "engine/ingest/arrival.h"
#include "engine/ingest/device_notes.h"
#include "engine/journal/poison_messages.h"
#include "engine/memory/blocks/blocks.h"
#include "engine/memory/observers.h"
#include "engine/memory/presence.h"
#include "engine/memory/uploads.h"
#include "engine/sparkplug/nodes.h"
#include "engine/store/registry/owners.h"
#include "engine/store/registry/prototypes.h"

struct intake {
    const struct log *log;
    struct counters *counters;
    const struct memory_plan *memory;
    struct journal *journal;
    struct poison_messages *poison;
    struct catalog *catalog;
    struct prototypes *prototypes;
    struct owners *owners;
    const struct observers *observers;
    struct blocks *blocks;
    struct uploads *uploads;
    struct rejects *rejects;
    struct nodes *nodes;
    struct presence *presence;
    struct mirror *mirror;
    struct arrival_clock *clock;
    struct device_notes device_notes;
    bool takes_points; /* the journal holds decoded points, not messages; see carrier.h */

    struct crash_watch watch;

    int64_t round_began_ms;
    uint64_t first_prototypes; /* their version when reading began */

    /* A message with more points than memory takes is continued later. */
    uint64_t unfinished_position; /* or 0 */
    size_t points_taken;

    const struct message *message; /* in hand, as journalled */
    uint64_t position;
    int64_t arrival_ms; /* mended */
    bool was_read;      /* by this run or an earlier one */
    bool lacks_block;   /* an id was asked about that has none */
    size_t points_met;
    bool is_needed;      /* for intake_needs */
    size_t unmeasured;   /* bytes given to the blocks since their memory was looked at */
    struct buffer named; /* a row whose files have their ids */
};

/* False when memory is short; the same message must then be the next. */
MUST_USE bool intake_take(struct intake *intake, const struct message *message, uint64_t position);

/* Whether a message that was taken before has anything that is not stored yet. With `for_status`,
 * what it says of a device's status counts too. False when memory is short. */
MUST_USE bool intake_needs(struct intake *intake, const struct message *message, uint64_t position,
                           bool for_status, bool *is_needed);
/* Offers a message that was taken before to the blocks that are being refilled. */
MUST_USE bool intake_take_again(struct intake *intake, const struct message *message,
                                uint64_t position);
