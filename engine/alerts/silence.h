/* Rules on the silence of a device, or of one of its fields. */
#pragma once

#include "engine/alerts/state_table.h"

/* The device, or one of its fields, was heard at this time. */
void silence_end(struct state_table *table, const struct tracked *device, struct quiet *quiet,
                 int64_t arrival);
/* Whether a point of this time is from before a silence that another broker has reported. */
bool silence_is_after(const struct state_table *table, const struct tracked *device, int64_t time);

/* The device has been heard, and some rule is on its silence. */
void silence_note_life(struct state_table *table, struct tracked *device);
/* Waits for its silence, unless another broker does. */
void silence_watch(struct state_table *table, struct tracked *device);
/* Begins anew for those of its fields that no rule of these has had noted. */
void silence_forget_unwatched(struct state_table *table, struct tracked *device,
                              const struct rule_index *rules);
/* For the watch of a broker that has been gone for this long. */
void silence_adopt(struct state_table *table, struct alert_instance *watch, int64_t gone_ms);

/* Fires what is due for the watch's device by this time. */
void silence_check(struct state_table *table, struct alert_instance *watch, int64_t time);
/* Ends a firing one that what was heard, or the changed rule, no longer bears out. */
void silence_weigh_again(struct state_table *table, struct alert_instance *open, bool is_review);

/* Tells the listener of the silences that are worth keeping through a kill, or of all. Returns
 * whether it was time for that. */
bool silence_note_long_ones(struct state_table *table, bool notes_all);
