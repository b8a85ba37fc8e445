/* How a long task tells whoever waits for it how far it is. */
#pragma once

#include <stdint.h>

/* All zeros tells nobody. */
struct progress_sink {
    void (*step)(void *context, const char *step, int64_t done);
    void *context;
};

static inline void progress_report(struct progress_sink sink, const char *step, int64_t done) {
    if (sink.step)
        sink.step(sink.context, step, done);
}
