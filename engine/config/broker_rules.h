/* Works out from a mosquitto.conf whether the broker's rules could hide a device from a client that
 * may use the topics under ringstore/v1/. The plugin API cannot ask the broker. */
#pragma once

#include "engine/config/broker_config.h"

#define RULES_OPTION "acl_covers_ringstore"
#define RULES_FIX                                                                                  \
    "let the broker's rules cover the topics under ringstore/v1/, as the manual's page on "        \
    "queries shows, and then set plugin_opt_" RULES_OPTION " true"

/* Start from all zeros, and visit every setting. The messages are empty unless there is a cause. */
struct broker_rules {
    struct error hiding; /* names a rule or plugin that could hide a device */
    struct error unread; /* names an ACL file that could not be read */
};

void broker_rules_visit(void *rules, const struct broker_setting *setting);
/* Either of the two, or NULL. */
const char *broker_rules_doubt(const struct broker_rules *rules);
