/* On 32 bits, libmongoc 1.20 and later guard their 64-bit counters with a spin lock. They take it
 * with a weak compare-and-swap and ignore a failure, so on ARM any interrupt can end in an abort.
 * There meson.build links the driver statically, and sends those calls to these real atomics. */
#include <stdatomic.h>
#include <stdint.h>

int64_t driver_fetch_add(volatile _Atomic int64_t *number, int64_t more, int order);
int64_t driver_exchange(volatile _Atomic int64_t *number, int64_t value, int order);

int64_t driver_fetch_add(volatile _Atomic int64_t *number, int64_t more, int order) {
    (void)order;
    return atomic_fetch_add(number, more);
}

int64_t driver_exchange(volatile _Atomic int64_t *number, int64_t value, int order) {
    (void)order;
    return atomic_exchange(number, value);
}
