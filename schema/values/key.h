/* Field names as MongoDB keys, reversibly.
 *
 * '.', '%' and a leading '$' become %2E, %25 and %24. At the top of a point, the first letter of
 * a reserved name is escaped too. The empty name is a lone "%". */
#pragma once

#include "schema/values/limits.h"

#include <stdbool.h>
#include <stddef.h>

enum { KEY_SIZE = 3 * FIELD_NAME_MAX + 1 };

/* `name` is at most FIELD_NAME_MAX bytes. Returns the key's length. */
size_t key_escape(const char *name, bool at_top, char key[KEY_SIZE]);

/* Writes the name with a NUL and its length; false if that takes more than `size` bytes. */
bool key_unescape(const char *key, char *name, size_t size, size_t *length);

/* True for the keys of a stored point that are not fields. */
bool key_is_reserved(const char *key);
