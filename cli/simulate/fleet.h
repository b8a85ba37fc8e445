/* Invented devices whose readings move as real ones do. The same seed gives the same values. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum fleet_kind { FLEET_WEATHER, FLEET_TRACKER, FLEET_MIXED, FLEET_CAMERA };

struct fleet_device {
    enum fleet_kind kind;
    uint64_t random;
    int64_t time_ms; /* of its last reading */
    union {
        struct {
            double climate, front, pressure, wind;
        };
        struct {
            double lat, lon, heading, speed, battery;
        };
    };
};

/* In the same order; it ends with NULL. */
extern const char *const FLEET_KINDS[];

/* In a mixed fleet, every fifth device is a tracker. */
void fleet_device_init(struct fleet_device *device, enum fleet_kind kind, uint64_t seed,
                       int64_t number);

/* Writes the next reading as JSON, and returns its length. Its time is after the one before. */
size_t fleet_device_read(struct fleet_device *device, int64_t time_ms, char *out, size_t size);
