#include "base/warnings.h"

#include "base/text.h"

#include <string.h>

void warnings_add(struct warnings *warnings, const char *format, ...) {
    if (warnings->count == WARNINGS_MAX)
        return;
    char *line = warnings->lines[warnings->count];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(line, WARNING_SIZE, format, arguments);
    va_end(arguments);
    text_repair(line);
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->lines[i], line) == 0)
            return;
    warnings->count++;
}
