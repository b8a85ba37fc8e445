#include "schema/values/charset.h"

#include <iconv.h>

bool charset_to_utf8(const char *charset, const char *text, size_t size, struct buffer *utf8,
                     struct error *error) {
    if (!buffer_reserve(utf8, 4 * size + 1))
        return FAIL_MEMORY(error);
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return FAIL(error, "unknown charset \"%s\"; `iconv -l` lists the names", charset);
    char *in = (char *)text;
    char *out = (char *)utf8->data;
    size_t room = utf8->capacity;
    bool ok = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    utf8->size = utf8->capacity - room;
    (void)iconv_close(converter);
    return ok || FAIL(error, "the payload is not valid in the charset %s", charset);
}
