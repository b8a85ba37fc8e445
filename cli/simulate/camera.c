#include "cli/simulate/camera.h"

#include "base/clock.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>

enum { WIDTH = 480, HEIGHT = 320, RIDGES = 3, SUN_RADIUS = 20 };

struct colour {
    double parts[3];
};

struct scene {
    double light; /* 0 at night, 1 at noon */
    double sun_x, sun_y;
    double bird_x, bird_y, flap;
};

static struct colour blend(struct colour a, struct colour b, double share) {
    for (size_t i = 0; i < 3; i++)
        a.parts[i] += (b.parts[i] - a.parts[i]) * fmin(fmax(share, 0), 1);
    return a;
}

static struct colour sky_at(const struct scene *scene, double x, double y) {
    double low = y / HEIGHT * 1.6;
    struct colour night = blend((struct colour){{14, 22, 58}}, (struct colour){{92, 70, 104}}, low);
    struct colour day =
        blend((struct colour){{70, 140, 220}}, (struct colour){{220, 235, 245}}, low);
    struct colour sky = blend(blend(night, day, scene->light), (struct colour){{255, 244, 205}},
                              SUN_RADIUS - hypot(x - scene->sun_x, y - scene->sun_y));
    double span = fabs(x - scene->bird_x);
    double wing = scene->bird_y - 7 * sin(span / 7) - scene->flap * span;
    return blend(sky, (struct colour){{20, 20, 28}}, span < 17 ? 2.2 - fabs(y - wing) : 0);
}

static void paint_column(const struct scene *scene, uint64_t view, size_t x, uint8_t *pixels) {
    double tops[RIDGES];
    for (size_t ridge = 0; ridge < RIDGES; ridge++) {
        double along = (double)(x + (view >> (16 * ridge) & 0xFFFF));
        tops[ridge] =
            HEIGHT * (0.55 + 0.13 * (double)ridge) + 20 * sin(along / 67) + 7 * sin(along / 23);
    }
    for (size_t y = 0; y < HEIGHT; y++) {
        struct colour colour = sky_at(scene, (double)x, (double)y);
        for (size_t ridge = 0; ridge < RIDGES; ridge++) {
            struct colour grass = blend((struct colour){{126, 166, 130}},
                                        (struct colour){{44, 104, 52}}, (double)ridge / 2);
            colour = blend(colour, blend((struct colour){{8, 16, 26}}, grass, 0.3 + scene->light),
                           (double)y - tops[ridge]);
        }
        for (size_t i = 0; i < 3; i++)
            pixels[(y * WIDTH + x) * 3 + i] = (uint8_t)colour.parts[i];
    }
}

bool camera_draw(uint64_t view, int64_t time_ms, struct buffer *png) {
    double day = (double)(time_ms % DAY_MS) / DAY_MS;
    double seconds = (double)(time_ms % HOUR_MS) / SECOND_MS;
    double course = fmod(2 * day + 0.5, 1); /* of the sun, or at night of the moon */
    struct scene scene = {0.5 - 0.9 * cos(2 * M_PI * day),
                          WIDTH * course,
                          HEIGHT * (0.6 - 0.48 * sin(M_PI * course)),
                          fmod(seconds * 11, WIDTH),
                          HEIGHT * (0.27 + 0.1 * sin(seconds / 5)),
                          0.35 * sin(seconds * 4)};
    uint8_t *pixels = malloc(WIDTH * HEIGHT * 3);
    for (size_t x = 0; pixels && x < WIDTH; x++)
        paint_column(&scene, view, x, pixels);
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = WIDTH, .height = HEIGHT, .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = WIDTH * HEIGHT * 4;
    png->size = 0;
    bool ok = pixels && buffer_reserve(png, size) &&
              png_image_write_to_memory(&image, png->data, &size, 0, pixels, 0, NULL);
    png->size = ok ? size : 0;
    free(pixels);
    return ok;
}
