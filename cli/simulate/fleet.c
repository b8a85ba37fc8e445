#include "cli/simulate/fleet.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define METRES_IN_DEGREE 111195.0

/* Uniform from -1 to 1. */
static double jitter(struct fleet_device *device) {
    device->random++;
    return (double)(XXH3_64bits(&device->random, sizeof device->random) >> 11) / 0x1p52 - 1;
}

static double clamp(double value, double least, double most) {
    return fmin(fmax(value, least), most);
}

const char *const FLEET_KINDS[] = {"weather", "tracker", "mixed", "camera", NULL};

void fleet_device_init(struct fleet_device *device, enum fleet_kind kind, uint64_t seed,
                       int64_t number) {
    if (kind == FLEET_MIXED)
        kind = number % 5 == 4 ? FLEET_TRACKER : FLEET_WEATHER;
    *device = (struct fleet_device){.kind = kind,
                                    .random = XXH3_64bits_withSeed(&number, sizeof number, seed)};
    if (kind == FLEET_WEATHER) {
        device->climate = 12 + 8 * jitter(device);
        device->pressure = 1013 + 10 * jitter(device);
        device->wind = 4 + 3 * jitter(device);
    } else {
        device->lat = 48 + 2 * jitter(device);
        device->lon = 9 + 3 * jitter(device);
        device->heading = M_PI * jitter(device);
        device->speed = 12 + 8 * jitter(device);
        device->battery = 80 + 20 * jitter(device);
    }
}

static size_t read_weather(struct fleet_device *device, char *out, size_t size) {
    double hours = (double)(device->time_ms % DAY_MS) / HOUR_MS;
    double warmth = cos((hours - 14) * M_PI / 12);
    device->front = device->front * 0.999 + 0.08 * jitter(device);
    device->pressure += (1013 - device->pressure) * 0.0005 + 0.06 * jitter(device);
    device->wind = clamp(device->wind + (4 - device->wind) * 0.02 + 0.4 * jitter(device), 0, 40);
    return text_format(
        out, size,
        "{\"ts\":%" PRId64 ",\"temp\":%.1f,\"humidity\":%d,\"pressure\":%.1f,\"wind\":%.1f}",
        device->time_ms, device->climate + 5 * warmth + device->front,
        (int)clamp(68 - 18 * warmth - 4 * device->front, 5, 100), device->pressure, device->wind);
}

static size_t read_tracker(struct fleet_device *device, double seconds, char *out, size_t size) {
    device->heading += 0.2 * jitter(device);
    device->speed = clamp(device->speed + 1.2 * jitter(device), 0, 33);
    double degrees = device->speed * seconds / METRES_IN_DEGREE;
    device->lat = clamp(device->lat + degrees * cos(device->heading), -80, 80);
    device->lon = remainder(
        device->lon + degrees * sin(device->heading) / cos(device->lat * M_PI / 180), 360);
    device->battery = device->battery < 10 ? 100 : device->battery - seconds / 1000;
    return text_format(
        out, size, "{\"ts\":%" PRId64 ",\"lat\":%.5f,\"lon\":%.5f,\"speed\":%.1f,\"battery\":%d}",
        device->time_ms, device->lat, device->lon, device->speed, (int)device->battery);
}

size_t fleet_device_read(struct fleet_device *device, int64_t time_ms, char *out, size_t size) {
    time_ms = MAX_OF(time_ms, device->time_ms + 1);
    double seconds = device->time_ms ? (double)(time_ms - device->time_ms) / SECOND_MS : 0;
    device->time_ms = time_ms;
    return device->kind == FLEET_WEATHER ? read_weather(device, out, size)
                                         : read_tracker(device, seconds, out, size);
}
