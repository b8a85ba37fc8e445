/* The text of a types file, for errors that name a line. */
#pragma once

#include "base/error.h"

#include <jansson.h>

MUST_USE json_t *types_text_parse(const char *text, size_t size, struct error *error);

/* The line of the type at `index`, or of the keys in it that `message` quotes. */
size_t types_text_locate(const char *text, size_t size, size_t index, const char *message);
