/* Kinds of files, by their first bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEDIA_TYPE_SIZE = 128, SIGNATURE_SIZE = 12 };

#define MEDIA_TYPE_BYTES "application/octet-stream"

/* NULL if the bytes start like nothing that we know. */
const char *media_type_by_signature(const uint8_t *head, size_t size);

/* The signature decides. Without one, a `declared` type is believed if it is well formed and is not
 * one that has a signature. It may be "". */
const char *media_type_choose(const uint8_t *head, size_t size, const char *declared);

/* From a fixed list, so it is safe in a file's name. */
const char *media_type_extension(const char *media_type);

/* "" for a name that ends in none of those. */
const char *media_type_by_name(const char *path);

/* Whether a browser may show it: a picture, a video or sound that cannot carry a script. */
bool media_type_is_passive(const char *media_type);
