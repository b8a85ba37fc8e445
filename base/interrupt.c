#include "base/interrupt.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <signal.h>

enum { LOOK_INTERVAL_MS = 50 };

static volatile sig_atomic_t caught;

static void note_signal(int number) {
    caught = number;
}

bool interrupt_catch(struct error *error) {
    /* A second Ctrl-C ends the program at once. */
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    return (sigaction(SIGINT, &action, NULL) == 0 && sigaction(SIGTERM, &action, NULL) == 0) ||
           FAIL_SYSTEM(error, errno, "cannot catch signals");
}

bool interrupt_came(void) {
    return caught != 0;
}

void interrupt_sleep(int64_t ms) {
    for (int64_t end = clock_steady_ms() + ms; clock_steady_ms() < end && !interrupt_came();)
        thread_sleep(LOOK_INTERVAL_MS);
}
