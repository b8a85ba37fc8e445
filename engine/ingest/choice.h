/* Which types decode a message that has waited in the journal while they were edited.
 *
 * The newest do, as the edit may be a repair. But the message was acknowledged under earlier ones,
 * and if those get more out of it, the edit must not cost it its place.
 *
 * Threads: the engine thread's alone, while it holds the prototypes. */
#pragma once

#include "engine/config/catalog.h"
#include "schema/decode/decode.h"

/* For a message that `was_read` before, it makes the same choice as then. */
const struct types *choice_of_types(const struct catalog *catalog, struct own_prototypes own,
                                    const struct message *message, uint64_t position,
                                    bool was_read);
