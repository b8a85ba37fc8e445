/* Keeps a bridge connected: one connection after another, with growing pauses between failures. */
#pragma once

#include "bridge/connection.h"

enum mqtt_version { VERSION_AUTO, VERSION_5, VERSION_311 };

/* Returns after an interrupt. */
void stay_connected(struct subscriber *subscriber, enum mqtt_version version);
