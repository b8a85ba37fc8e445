/* Finds when a device was in an area. It reads only the pages whose box meets that. */
#pragma once

#include "engine/query/tracks/episode_list.h"

/* False when out of memory. */
MUST_USE bool visits_find(struct episode_list *list);
