/* One message to a destination, which changes are added to. */
#pragma once

#include "engine/alerts/wording.h"

/* Set the first, and zero the rest. */
struct alert_message {
    const char *console_url; /* or NULL */
    size_t count;
    size_t line_count;
    struct buffer lines;
    struct buffer items; /* as JSON, with commas between them */
    json_t *values;      /* for its template: those of the first change, and in the end all */
    struct buffer body;
};

/* These are false when out of memory. All rules have the same destination. `labels` may be NULL. */
MUST_USE bool alert_message_add(struct alert_message *message, const struct rule *rule,
                                const struct alert_change *change,
                                const struct device_labels *labels);
MUST_USE bool alert_message_finish(struct alert_message *message,
                                   const struct destination *destination);

/* Of a finished one. */
const char *alert_message_title(const struct alert_message *message);
void alert_message_free(struct alert_message *message);
