/* Follows the lives of Sparkplug nodes: records their births, marks their devices off at a death,
 * and asks for a birth when that or a message is missing.
 *
 * Threads: the engine thread's alone. */
#pragma once

#include "base/log.h"
#include "engine/config/state_file.h"
#include "engine/memory/outbox.h"
#include "engine/sparkplug/births.h"
#include "schema/decode/decode.h"

#include <limits.h>

/* Set the first four, and zero the rest. */
struct nodes {
    const struct log *log;

    struct outbox *outbox; /* NULL never asks for a rebirth */
    struct state_file *state;
    struct births births;

    bool saves_all;        /* in place of what the state file has */
    uint64_t unsaved_from; /* the position of the first message whose effect is not on disk; or 0 */
    int64_t save_at;
    int64_t forget_at;
    int64_t may_ask_at;
    struct log_limit log_limit;
};

/* Reads the births of earlier runs, whose messages all lie before `first_of_run`. */
void nodes_open(struct nodes *nodes, uint64_t first_of_run);

/* Hears of each device behind a node that has died. */
struct death_listener {
    void (*hear)(void *context, const char *device);
    void *context;
};

/* For a message that a type of the format sparkplug has decoded. It takes back the sign of a
 * death that is of an earlier session than the node's. */
void nodes_follow(struct nodes *nodes, const struct message *message, uint64_t position,
                  struct decode_result *result, struct death_listener listener);

/* Saves what has changed, when it is time or `at_once`. Returns the position up to which the
 * journal may be released. */
uint64_t nodes_tidy(struct nodes *nodes, uint64_t released, bool at_once);
