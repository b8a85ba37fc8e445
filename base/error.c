#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

void error_set_as(struct error *error, enum error_code code, const char *format, ...) {
    error->code = code;
    va_list arguments;
    va_start(arguments, format);
    text_vformat(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    text_repair(error->message);
}

void error_set(struct error *error, const char *format, ...) {
    error->code = ERROR_OTHER;
    va_list arguments;
    va_start(arguments, format);
    text_vformat(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    text_repair(error->message);
}

void error_set_memory(struct error *error) {
    *error = (struct error){"out of memory", ERROR_MEMORY};
}

void error_set_system(struct error *error, int code, const char *format, ...) {
    char what[sizeof error->message];

    va_list arguments;
    va_start(arguments, format);
    text_vformat(what, sizeof what, format, arguments);
    va_end(arguments);
    /* strerror_r differs between glibc and musl, and %m does not. */
    errno = code;
    error_set(error, "%s: %m", what);
}

void error_prefix(struct error *error, const char *format, ...) {
    struct error inner = *error;
    char place[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(place, sizeof place, format, arguments);
    va_end(arguments);
    error_set_as(error, inner.code, "%s: %s", place, inner.message);
}
