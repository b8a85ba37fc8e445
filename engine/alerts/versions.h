/* An instance as a document, for the broker's own file and for other brokers:
 *
 *   {alert, device, episode, time, value, due, stamp, broker, rule,
 *    state: "pending" | "firing" | "resolved"}
 *
 * `rule` is the rule's essence. A watch has the alert "". */
#pragma once

#include "engine/alerts/state_table.h"

void version_append(bson_t *document, const struct alert_instance *written);

/* From the broker's own file, where the last version counts. */
void version_restore(struct state_table *table, const bson_t *document);

/* From MongoDB. If it prevails over ours, what this broker has heard since is weighed against it.
 */
void version_meet(struct state_table *table, const bson_t *document);

/* The instance of a document that this broker has written, unless it has changed since; or NULL. */
struct alert_instance *version_find(const struct state_table *table, const bson_t *document);
#define RESOLVED_KEPT_MS (7 * DAY_MS)
/* As the owner of a note that a device has moved. */
enum { ANY_BROKER = 0 };
