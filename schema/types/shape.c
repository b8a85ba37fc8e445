#include "schema/types/shape.h"

#include <stddef.h>

const char *const ENCODING_NAMES[] = {"rows", "packed", NULL};
