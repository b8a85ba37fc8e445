/* A device's history: one reply as over MQTT, or all of it as a file. */
#include "base/clock.h"
#include "base/text.h"
#include "engine/query/parameters.h"
#include "engine/query/query.h"
#include "engine/serve/export/exporter.h"
#include "engine/serve/http/routes.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"

#include <ctype.h>

#define ERROR_OPENING "{\"id\":null,\"error\":"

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
    unsigned status; /* for the last failure */
    char device[DEVICE_ID_MAX + 1];
};

static bool answer(struct live_sources *live, struct mongo_link *link, const char *device,
                   json_t *request, struct buffer *reply) {
    struct buffer text = {0};
    struct query_sources sources;
    struct error cause;
    sources_gather(live, link, device, journal_tail(live->journal), clock_steady_ms(), &sources);
    bool ok = json_text_append(&text, request) &&
              query_answer(&sources, device, (const char *)text.data, text.size, reply, &cause);
    block_snapshot_free(&sources.block);
    buffer_free(&text);
    return ok;
}

static unsigned status_of_reply(const struct buffer *reply) {
    static const struct {
        const char *opening;
        unsigned status;
    } FAILURES[] = {{ERROR_OPENING "{\"code\":\"bad_request\"", 400},
                    {ERROR_OPENING "{\"code\":\"unknown_device\"", 404},
                    {ERROR_OPENING "{\"code\":\"internal\"", 500},
                    {ERROR_OPENING, 503}};
    for (size_t i = 0; i < COUNT_OF(FAILURES); i++)
        if (strncmp((const char *)reply->data, FAILURES[i].opening,
                    MIN_OF(reply->size, strlen(FAILURES[i].opening))) == 0)
            return FAILURES[i].status;
    return 200;
}

/* A file cannot say that it is partial, so it fails instead. */
static bool ask(void *context, const char *device, json_t *request, json_t **reply,
                struct error *error) {
    struct download *download = context;
    struct buffer text = {0};
    bool ok =
        answer(download->stream.http->context.sources, download->link, device, request, &text);
    download->status = ok ? status_of_reply(&text) : 500;
    json_t *json = ok ? json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL) : NULL;
    buffer_free(&text);
    const char *message = "out of memory";
    if (json_object_get(json, "partial")) {
        download->status = 503;
        message = "the answer would be partial: MongoDB is down, or the broker is behind";
        (void)json_unpack(json, "{s[s]}", "warnings", &message);
    }
    if (json && download->status == 200) {
        *reply = json;
        return true;
    }
    (void)json_unpack(json, "{s{ss}}", "error", "message", &message);
    error_set(error, "%s", message);
    json_decref(json);
    return false;
}

static ssize_t collect(void *bytes, const char *text, size_t size) {
    return buffer_append(bytes, text, size) ? (ssize_t)size : 0;
}

static enum flow print_page(struct download *download, struct error *error) {
    struct printer *printer = &download->exporter.printer;
    bool more = false;
    bool ok = exporter_print_page(&download->exporter, download->device, download->request, &more,
                                  error) &&
              (more || printer_finish(printer, NULL)) && fflush(printer->out) == 0;
    /* A field that came after the header has no column. */
    if (!ok || (printer->format == PRINT_CSV && printer->left_out))
        return FLOW_BREAKS;
    return more ? FLOW_GOES_ON : FLOW_ENDS;
}

static enum flow refill(struct stream *stream) {
    struct download *download = (struct download *)stream;
    download->link = link_pool_take(&stream->http->link_pool);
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
}

static bool ask_for_all_if_unsaid(json_t *request) {
    size_t modifiers = 0;
    for (const char *const *key = (const char *const[]){"fields", "zone", "limit", NULL}; *key;
         key++)
        modifiers += json_object_get(request, *key) != NULL;
    return json_object_size(request) > modifiers ||
           json_object_set_new(request, "after", json_integer(-1)) == 0;
}

static enum MHD_Result serve_download(struct exchange *exchange, int format) {
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        return MHD_NO;
    download->stream = (struct stream){exchange->http, .refill = refill, .close = close_download};
    download->link = exchange->link;
    download->request = json_incref(exchange->json);
    download->status = 400;
    memcpy(download->device, exchange->ids[0], sizeof download->device);
    FILE *out =
        fopencookie(&download->stream.bytes, "w", (cookie_io_functions_t){.write = collect});
    exporter_init(&download->exporter, out,
                  (enum print_format)text_find_word(PRINT_FORMATS, DOWNLOAD_FORMATS[format]), ask,
                  download);
    download->exporter.page_size = PAGE_POINTS;

    struct error error = {"out of memory"};
    if (out && ask_for_all_if_unsaid(download->request) &&
        settings_integer(download->request, "limit", 0, INT64_C(1) << 53, &download->exporter.limit,
                         &error) &&
        (download->stream.flow = print_page(download, &error)) != FLOW_BREAKS) {
        return reply_stream(
            exchange, 200, &download->stream, MHD_SIZE_UNKNOWN,
            HEADERS("Content-Type", CONTENT_TYPES[format], "Content-Disposition", "attachment"));
    }
    unsigned status = download->status == 200 ? 500 : download->status;
    stream_close(download);
    return reply_error(exchange, status, error.message);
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
                               "near is LAT,LON,METRES, and latest is true or false");
    }
    if (format > 0)
        return serve_download(exchange, format);
    struct buffer reply = {0};
    if (answer(exchange->http->context.sources, exchange->link, exchange->ids[0], exchange->json,
               &reply))
        return reply_bytes(exchange, status_of_reply(&reply), &reply, NULL);
    buffer_free(&reply);
    return MHD_NO;
}
