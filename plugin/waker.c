#include "plugin/waker.h"

#include <signal.h>

static void do_nothing(int number) {
    (void)number;
}

static bool has_handler(void (*handler)(int)) {
    struct sigaction action;
    return sigaction(SIGWINCH, NULL, &action) == 0 && action.sa_handler == handler;
}

static bool set_handler(void (*handler)(int), int mask_change) {
    sigset_t signals;
    return sigemptyset(&signals) == 0 && sigaddset(&signals, SIGWINCH) == 0 &&
           sigaction(SIGWINCH, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                     NULL) == 0 &&
           pthread_sigmask(mask_change, &signals, NULL) == 0;
}

void waker_install(struct waker *waker) {
    waker->broker = pthread_self();
    waker->is_installed = has_handler(SIG_DFL) && set_handler(do_nothing, SIG_BLOCK);
}

void waker_remove(struct waker *waker) {
    if (waker->is_installed && has_handler(do_nothing))
        (void)set_handler(SIG_DFL, SIG_UNBLOCK);
}

void waker_wake(void *waker) {
    const struct waker *self = waker;
    /* If it fails, the reply leaves with the next tick. */
    if (self->is_installed)
        (void)pthread_kill(self->broker, SIGWINCH);
}
