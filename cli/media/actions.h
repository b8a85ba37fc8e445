/* What `ringstore media` does. The operands have been counted, and the device's id is valid. */
#pragma once

#include "cli/common/database.h"

/* Each asks the broker if `link` is NULL. */
database_task media_get, media_export;

database_task media_put;
enum exit_code media_publish(const struct invocation *invocation, struct error *error);
