/* The flags that all commands which talk to a broker share. */
#pragma once

#include "bridge/client.h"
#include "cli/common/command.h"

extern const struct flag BROKER_FLAGS[];

/* They borrow from the invocation. */
struct broker_settings broker_settings_of(const struct invocation *invocation);
/* Prepares and dials. Call broker_close in any case. */
MUST_USE enum exit_code broker_connect(struct broker *broker, const struct invocation *invocation,
                                       struct error *error);
