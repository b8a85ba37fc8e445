/* Checks, in the configuration that the broker was started with, that we see every message. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "engine/config/broker_config.h"

/* False if the plugin must not start. A configuration that cannot be read is only a warning. */
MUST_USE bool broker_check(const struct log *log, struct error *error);

/* Visits the settings of the broker that we run in; false if some could not be read. */
MUST_USE bool broker_read_own_config(broker_setting_visitor *visit, void *context,
                                     struct error *error);
