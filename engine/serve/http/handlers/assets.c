/* The console's files, and the description of the API. */
#include "engine/serve/http/assets.h"

#include "engine/serve/http/routes.h"

static enum MHD_Result send_asset(struct exchange *exchange, const char *path) {
    const struct asset *asset = ASSETS;
    while (asset->path && strcmp(asset->path, path) != 0)
        asset++;
    if (!asset->path)
        return reply_error(exchange, 404,
                           strcmp(exchange->path, "/") == 0
                               ? "this build has no console; the API is under " API_ROOT
                               : "there is no such page");
    const char *known = exchange_header(exchange, "If-None-Match");
    return reply_send(
        exchange, known && strcmp(known, asset->tag) == 0 ? 304 : 200,
        MHD_create_response_from_buffer(asset->size, (void *)asset->bytes, MHD_RESPMEM_PERSISTENT),
        HEADERS("Content-Type", asset->content_type, "ETag", asset->tag, "Cache-Control",
                "no-cache", "Content-Security-Policy", exchange->http->listener.policy));
}

enum MHD_Result serve_asset(struct exchange *exchange) {
    return send_asset(exchange, strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path);
}

enum MHD_Result serve_openapi(struct exchange *exchange) {
    return send_asset(exchange, API_ROOT "openapi.json");
}
