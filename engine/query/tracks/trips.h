/* Parts a track into trips, at its stops and silences. */
#pragma once

#include "engine/query/tracks/episode_list.h"

/* False when out of memory. */
MUST_USE bool trips_find(struct episode_list *list);
