/* Reads a named feed, a page at a time. */
#pragma once

#include "base/buffer.h"
#include "engine/store/log/window.h"

/* All zeros is ready. */
struct feed_page {
    struct log_window window; /* its points, markers among them, in each device's order */
    struct buffer next;       /* the cursor behind them, as text */
    bool is_new;              /* the feed has just been created */
};

/* Replaces the page with the next one. A `cursor` is the `next` of the page before, and says that
 * this has been dealt with. Without one, the feed goes on from where it was last told that. */
MUST_USE bool feed_read(struct mongo_link *link, const char *name, const char *cursor,
                        struct feed_page *page, struct error *error);

/* Saves the cursor alone. */
MUST_USE bool feed_acknowledge(struct mongo_link *link, const char *name, const char *cursor,
                               struct error *error);
void feed_page_free(struct feed_page *page);

/* Appends {id, device, time, fields}. */
MUST_USE bool feed_append_point(struct buffer *text, const struct log_point *point);

/* False for a text that is no cursor. */
MUST_USE bool feed_cursor_parse(const char *text, struct marks *positions, struct error *error);
