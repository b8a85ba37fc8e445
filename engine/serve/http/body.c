#include "engine/serve/http/body.h"

#include <string.h>
#include <zlib.h>

#include "base/units.h"
#include "engine/serve/http/routes.h"
#include "engine/serve/http/state.h"

enum { BODY_MAX = 16 * 1024, INFLUX_BODY_MAX = 256 * 1024, ADMIN_BODY_MAX = 2 * 1024 * 1024 };
enum {
    ALL_BODIES_MAX = 64 * 1024 * 1024,
    UNPACKED_AT_ONCE = 32 * 1024,
    GZIP_WINDOW = 16 + MAX_WBITS
};

static size_t limit_of(const struct exchange *exchange) {
    if (exchange->route->needs & WRITES_POINTS)
        return exchange->speaks_influx ? exchange->http->lines_max : exchange->http->payload_max;
    if (exchange->speaks_influx)
        return INFLUX_BODY_MAX;
    return exchange->route->audience == FOR_ADMINS ? ADMIN_BODY_MAX : BODY_MAX;
}

void body_check_length(struct exchange *exchange) {
    const char *length = exchange_header(exchange, "Content-Length");
    int64_t size;
    if (length && parse_integer(length, &size) && size > (int64_t)limit_of(exchange))
        exchange->body_fault = BODY_TOO_LARGE;
}

void body_free(struct exchange *exchange) {
    atomic_fetch_sub(&exchange->http->body_size, exchange->body_charge);
    exchange->body_charge = 0;
    buffer_free(&exchange->body);
}

/* Small bodies are always taken, so that large ones cannot shut others out. */
static bool charge(struct exchange *exchange, size_t size) {
    if (exchange->body.size + size <= INFLUX_BODY_MAX)
        return true;
    exchange->body_charge += size;
    return atomic_fetch_add(&exchange->http->body_size, size) + size <= ALL_BODIES_MAX;
}

void body_take(struct exchange *exchange, const char *bytes, size_t size) {
    if (exchange->body_fault != BODY_WHOLE)
        return;
    if (exchange->body.size + size > limit_of(exchange))
        exchange->body_fault = BODY_TOO_LARGE;
    else if (!charge(exchange, size) || !buffer_append(&exchange->body, bytes, size))
        exchange->body_fault = BODY_WITHOUT_ROOM;
    if (exchange->body_fault != BODY_WHOLE)
        body_free(exchange);
}

void body_unpack(struct exchange *exchange) {
    const char *encoding = exchange_header(exchange, "Content-Encoding");
    if (!encoding || strcasecmp(encoding, "identity") == 0 || exchange->body.size == 0 ||
        !(exchange->route->needs & WRITES_POINTS))
        return;
    struct buffer packed = exchange->body;
    z_stream stream = {.next_in = packed.data, .avail_in = (uInt)packed.size};
    int status =
        strcasecmp(encoding, "gzip") == 0 ? inflateInit2(&stream, GZIP_WINDOW) : Z_DATA_ERROR;
    exchange->body = (struct buffer){0};
    while (status == Z_OK && exchange->body_fault == BODY_WHOLE) {
        char bytes[UNPACKED_AT_ONCE];
        stream.next_out = (Bytef *)bytes;
        stream.avail_out = sizeof bytes;
        status = inflate(&stream, Z_NO_FLUSH);
        body_take(exchange, bytes, sizeof bytes - stream.avail_out);
        /* Gzip allows several streams in a row. */
        if (status == Z_STREAM_END && stream.avail_in > 0)
            status = inflateReset(&stream);
    }
    if (status != Z_STREAM_END && exchange->body_fault == BODY_WHOLE)
        exchange->body_fault = status == Z_MEM_ERROR ? BODY_WITHOUT_ROOM : BODY_DAMAGED;
    (void)inflateEnd(&stream);
    buffer_free(&packed);
}

enum MHD_Result body_refuse(struct exchange *exchange) {
    struct error error;
    if (exchange->body_fault == BODY_WITHOUT_ROOM)
        return reply_error(exchange, 503, "too many large requests are under way; try again later");
    if (exchange->body_fault == BODY_DAMAGED)
        return reply_error(exchange, 400,
                           "the body must be plain, or whole gzip with Content-Encoding: gzip");
    error_set(&error, "the body has at most %zu bytes here", limit_of(exchange));
    return reply_error(exchange, 413, error.message);
}
