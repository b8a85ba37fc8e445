/* The files that the build puts into the program; see console/embed.py. */
#pragma once

#include <stddef.h>

struct asset {
    const char *path;
    const char *content_type;
    const char *tag; /* of its content, in quotes */
    const unsigned char *bytes;
    size_t size;
};

/* Ends with a NULL path. */
extern const struct asset ASSETS[];
