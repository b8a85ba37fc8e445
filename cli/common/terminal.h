/* The person at the keyboard: messages, progress and questions. All of it uses standard error. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "engine/store/registry/audit.h"

extern const struct log TERMINAL_LOG;

/* One line that is rewritten on a terminal, and a new one every few seconds elsewhere.
 * All zeros is ready to use. */
struct progress {
    int64_t due;
    bool shown;
};

void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);

struct progress_sink progress_sink_of(struct progress *progress);

/* Call it before printing anything else. */
void progress_clear(struct progress *progress);

/* Asks whether to go on, and fails as unconfirmed unless the answer starts with y. Without a
 * terminal nobody is asked, and it fails. */
MUST_USE bool terminal_confirm(struct error *error);
/* Whether somebody is there to be asked. */
bool terminal_is_attended(void);
/* Whoever runs this command, for `audit`. */
struct actor terminal_actor(void);
