/* Keeps the state table in step with the registry: its rules, and its devices. */
#pragma once

#include "engine/alerts/state_table.h"

/* An instance goes on if its rule is still about the same. The caller frees the earlier rules. */
void revision_follow_rules(struct state_table *table, struct rule_index *rules);

/* For each record of `devices`, in a census with a new number. Returns the device if what is known
 * of it has changed. */
struct tracked *revision_meet_device(struct state_table *table, const bson_t *record,
                                     uint32_t census);
/* Ends the instances of the devices that it has not met, and appends their ids, each with its NUL.
 * All that was heard before `stored_until` was in MongoDB when it began. */
void revision_end_census(struct state_table *table, uint32_t census, int64_t stored_until,
                         struct buffer *gone);

/* After a rename or a merge. */
void revision_move_device(struct state_table *table, const char *id, const char *successor);

/* Takes over the instances of other brokers that are gone. `gone_for` gives the ms since a broker's
 * last sign of life, or a negative number if it is still there. */
void revision_adopt(struct state_table *table, int64_t (*gone_for)(void *context, uint64_t broker),
                    void *context);
