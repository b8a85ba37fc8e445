/* The checks of a board's lists, and what a change of another record means for boards. */
#pragma once

#include "engine/mongo/mongo.h"

#include <jansson.h>

/* `key` is "viewers", "devices" or "panels". */
MUST_USE bool board_check_list(const char *key, json_t *list, struct error *error);

/* A later user with this id must not get the boards. */
MUST_USE bool boards_forget_viewer(struct mongo_link *link, const char *user, struct error *error);

MUST_USE bool boards_move_device(struct mongo_link *link, const char *device,
                                 const char *new_device, struct error *error);
