/* Ctrl-C and SIGTERM, for a program of our own. Inside a broker, signals are the broker's.
 *
 * Threads: the main thread's, as all others block signals. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* From now on, SIGINT and SIGTERM only make interrupt_came true. */
MUST_USE bool interrupt_catch(struct error *error);
bool interrupt_came(void);
/* Sleeps, but not past an interrupt. */
void interrupt_sleep(int64_t ms);
