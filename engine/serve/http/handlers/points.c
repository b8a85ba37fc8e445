/* The history of one device or many: one reply as over MQTT, or all of it as a file. */
#include "base/clock.h"
#include "base/text.h"
#include "engine/query/requests/parameters.h"
#include "engine/serve/export/exporter.h"
#include "engine/serve/http/routes.h"
#include "engine/serve/json/wire.h"
#include "schema/values/settings.h"

#include <ctype.h>

/* A client that reads slowly holds one page. */
enum { PAGE_POINTS = 2000 };

/* In the same order. */
static const char *const DOWNLOAD_FORMATS[] = {"json", "jsonl", "csv", "geojson", "gpx", NULL};
static const char *const CONTENT_TYPES[] = {"application/json", "application/jsonl",
                                            "text/csv; charset=utf-8", "application/geo+json",
                                            "application/gpx+xml"};

struct download {
    struct stream stream;
    struct exporter exporter;
    struct mongo_link *link; /* while a page is being made */
    json_t *request;
    char device[DEVICE_ID_MAX + 1]; /* "" for many */
    struct principal principal;
    const _Atomic bool *has_hung_up;
};

static const char *or_many(const char *device) {
    return device[0] ? device : NULL;
}

/* A file cannot say that it is partial, so it fails instead. */
static bool ask(void *context, const char *device, json_t *request, struct collected *page,
                struct error *error) {
    struct download *download = context;
    struct query_sources sources;
    http_gather(download->stream.http, download->link, &download->principal, device, &sources);
    sources.deadline.has_hung_up = download->has_hung_up;
    sources.is_for_file = true;
    bool ok = collect_answer(&sources, device, request, page, error);
    block_snapshot_free(&sources.block);
    if (!ok || !page->answer.partial)
        return ok;
    json_decref(page->items);
    return FAIL_AS(error,
                   (page->answer.lacks_history || page->answer.lacks_points) &&
                           page->answer.is_advised
                       ? ERROR_BAD_REQUEST
                       : ERROR_UNAVAILABLE,
                   "%s",
                   page->answer.is_advised
                       ? page->answer.cause.message
                       : "the answer would be partial: MongoDB is down, or the broker is behind");
}

static ssize_t collect(void *bytes, const char *text, size_t size) {
    return buffer_append(bytes, text, size) ? (ssize_t)size : 0;
}

static enum flow print_page(struct download *download, struct error *error) {
    struct printer *printer = &download->exporter.printer;
    bool more = false;
    bool ok = exporter_print_page(&download->exporter, or_many(download->device), download->request,
                                  &more, error) &&
              (more || printer_finish(printer, NULL)) && fflush(printer->out) == 0;
    /* A field that came after the header has no column. */
    if (!ok || (printer->format == PRINT_CSV && printer->left_out))
        return FLOW_BREAKS;
    return more ? FLOW_GOES_ON : FLOW_ENDS;
}

static enum flow refill(struct stream *stream) {
    struct download *download = (struct download *)stream;
    download->link =
        (download->device[0] ? link_pool_take : link_pool_take_for_long)(&stream->http->link_pool);
    enum flow flow = download->link ? print_page(download, &(struct error){""}) : FLOW_BREAKS;
    link_pool_give_back(&stream->http->link_pool, download->link);
    return flow;
}

static void close_download(struct stream *stream) {
    struct download *download = (struct download *)stream;
    if (download->exporter.printer.out)
        (void)fclose(download->exporter.printer.out);
    printer_free(&download->exporter.printer);
    json_decref(download->request);
    principal_free(&download->principal);
}

static enum MHD_Result serve_download(struct exchange *exchange, int format) {
    struct error error = {"out of memory", ERROR_MEMORY};
    int64_t limit = 0;
    if (!settings_integer(exchange->json, "limit", 0, INT64_C(1) << 53, &limit, &error))
        return reply_error(exchange, 400, error.message);
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        return MHD_NO;
    download->stream = (struct stream){exchange->http, .refill = refill, .close = close_download};
    download->link = exchange->link;
    download->request = json_incref(exchange->json);
    memcpy(download->device, exchange->ids[0], sizeof download->device);
    download->principal = exchange->principal;
    download->has_hung_up = exchange->has_hung_up;
    json_incref(download->principal.gateways);
    FILE *out =
        fopencookie(&download->stream.bytes, "w", (cookie_io_functions_t){.write = collect});
    exporter_init(&download->exporter, out,
                  (enum print_format)text_find_word(PRINT_FORMATS, DOWNLOAD_FORMATS[format]), ask,
                  download);
    download->exporter.page_size = PAGE_POINTS;

    download->exporter.limit = limit;
    if (out &&
        request_default_to_all(download->request,
                               download->exporter.printer.format >= PRINT_GEOJSON) &&
        (download->stream.flow = print_page(download, &error)) != FLOW_BREAKS) {
        return reply_stream(
            exchange, 200, &download->stream, MHD_SIZE_UNKNOWN,
            HEADERS("Content-Type", CONTENT_TYPES[format], "Content-Disposition", "attachment"));
    }
    stream_close(download);
    return reply_error(exchange, status_of(&error), error.message);
}

static enum MHD_Result serve_reply(struct exchange *exchange) {
    struct query_sources sources;
    struct request request;
    struct buffer reply = {0};
    struct error error;
    const char *device = or_many(exchange->ids[0]);
    exchange_gather(exchange, device, &sources);
    bool ok = request_from_json(&request, exchange->json, clock_wall_ms(), &error) &&
              wire_answer(&sources, device, &request, &reply, &error);
    request_free(&request);
    block_snapshot_free(&sources.block);
    if (ok || wire_error(NULL, &error, &reply))
        return reply_bytes(exchange, ok ? 200 : status_of(&error), &reply, NULL);
    buffer_free(&reply);
    return MHD_NO;
}

/* In a URL, the + of an offset such as 10:00+02:00 arrives as a space. */
static json_t *parameter_value(const char *key, const char *text) {
    const char *space = strrchr(text, ' ');
    bool is_time = strcmp(key, "from") == 0 || strcmp(key, "to") == 0;
    if (is_time && space && memchr(text, ':', (size_t)(space - text)) &&
        isdigit((unsigned char)space[1]))
        return json_sprintf("%.*s+%s", (int)(space - text), text, space + 1);
    return request_value(key, text);
}

enum MHD_Result serve_points(struct exchange *exchange) {
    struct error error;
    int format = 0;
    if (!settings_choice(exchange->parameters, "format", DOWNLOAD_FORMATS, &format, &error))
        return reply_error(exchange, 400, error.message);
    exchange->json = json_object();
    const char *key;
    json_t *text;
    json_object_foreach (exchange->parameters, key, text) {
        if (strcmp(key, "format") != 0 &&
            json_object_set_new(exchange->json, key,
                                parameter_value(key, json_string_value(text))) != 0)
            return reply_error(exchange, 400,
                               "near is LAT,LON,METRES; top and bottom are COUNT,FIELD,STAT; "
                               "tags are NAME=VALUE; latest, changed, combine, trips, visits and "
                               "paths are true or false");
    }
    return format > 0 ? serve_download(exchange, format) : serve_reply(exchange);
}
