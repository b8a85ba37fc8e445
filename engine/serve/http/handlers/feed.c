/* Named feeds of all new points. */
#include "engine/serve/http/routes.h"
#include "engine/store/log/feed_reader.h"
#include "engine/store/log/feeds.h"
#include "schema/values/json_text.h"
#include "schema/values/marker.h"

static enum MHD_Result reply_failure(struct exchange *exchange, const struct error *error) {
    return error_is_outage(error) ? reply_unavailable(exchange, error)
                                  : reply_error(exchange, status_of(error), error->message);
}

static bool describe_page(const struct feed_page *page, struct buffer *text) {
    struct log_entries entries = log_window_all(&page->window);
    bool ok = json_text_raw(text, "{\"points\":[");
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = row_is_marker(entries.list[i]->point.row) ||
             ((text->data[text->size - 1] == '[' || json_text_raw(text, ",")) &&
              feed_append_point(text, &entries.list[i]->point));
    return ok && json_text_raw(text, "],\"next\":\"") &&
           json_text_raw(text, (const char *)page->next.data) && json_text_raw(text, "\"}\n");
}

static enum MHD_Result serve_feeds(struct exchange *exchange) {
    struct error error;
    json_t *feeds = json_array();
    if (feeds_describe(exchange->link, feeds, &error))
        return reply_json(exchange, 200, json_pack("{so}", "feeds", feeds), NULL);
    json_decref(feeds);
    return reply_failure(exchange, &error);
}

enum MHD_Result serve_feed(struct exchange *exchange) {
    const char *name = exchange_parameter(exchange, "name");
    struct feed_page page = {0};
    struct buffer text = {0};
    struct error error;
    if (!name)
        return serve_feeds(exchange);
    bool ok =
        feed_read(exchange->link, name, exchange_parameter(exchange, "cursor"), &page, &error) &&
        (describe_page(&page, &text) || FAIL_MEMORY(&error));
    feed_page_free(&page);
    if (ok)
        return reply_bytes(exchange, 200, &text, NULL);
    buffer_free(&text);
    return reply_failure(exchange, &error);
}

enum MHD_Result serve_feed_remove(struct exchange *exchange) {
    const char *name = exchange_parameter(exchange, "name");
    struct error error;
    return feed_remove(exchange->link, name ? name : "", &error) ? reply_done(exchange, NULL)
                                                                 : reply_failure(exchange, &error);
}
