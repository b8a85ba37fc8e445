#include "base/clock.h"

#include <time.h>

static int64_t read_ms(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        return 0;
    return (int64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void) {
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_coarse_ms(void) {
    return read_ms(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_steady_ms(void) {
    return read_ms(CLOCK_MONOTONIC);
}

int64_t clock_boot_ms(void) {
    return read_ms(CLOCK_BOOTTIME);
}
