/* Text in a named character set, to UTF-8. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

MUST_USE bool charset_to_utf8(const char *charset, const char *text, size_t size,
                              struct buffer *utf8, struct error *error);
