/* Tells the name of a tag from that of a field, among the devices that the asker may see. */
#pragma once

#include "engine/query/fleet/device_iterator.h"

/* Whether one of the chosen devices has this tag. The choice's own tags are not looked at. */
MUST_USE bool tag_is_in_use(struct device_iterator *iterator, const struct device_choice *choice,
                            const char *key, bool *is_in_use);

/* Fails if none of them has the tag, and one of the first has a field of that name. `use` says
 * where the request has the name. */
MUST_USE bool tag_check_is_no_field(struct device_iterator *iterator,
                                    const struct device_choice *choice, const char *key,
                                    const char *use);
