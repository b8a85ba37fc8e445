/* Which of several brokers or bridges a device is with. */
#pragma once

#include "engine/store/registry/devices.h"

enum device_keeper { KEEPER_UNKNOWN, KEEPER_THIS, KEEPER_OTHER };

/* Which broker or bridge last stored for the device; unknown also if MongoDB does not say. */
enum device_keeper registry_find_keeper(const struct registry *registry, struct mongo_link *link,
                                        const char *device);
