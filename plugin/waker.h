/* Wakes Mosquitto 2.0, which sleeps for up to 100 ms between ticks and has no call for that.
 *
 * A signal ends its wait for sockets. SIGWINCH is ignored by default, and the broker has no use for
 * it. Mosquitto sets its own signal mask for that wait. Outside it the signal is blocked, so that
 * it interrupts no call of the broker or of another plugin. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct waker {
    pthread_t broker;
    bool is_installed;
};

/* On the broker's thread. It does nothing if someone else handles the signal. */
void waker_install(struct waker *waker);
void waker_remove(struct waker *waker);

/* From any thread. A broker that is just about to wait may miss it. */
void waker_wake(void *waker);
