#include "base/interrupt.h"
#include "cli/common/database.h"
#include "cli/common/records.h"
#include "cli/common/terminal.h"
#include "cli/registry/registry.h"
#include "engine/store/log/feed_reader.h"
#include "engine/store/log/feeds.h"
#include "schema/values/json_text.h"
#include "schema/values/marker.h"

enum { POLL_MS = 200, RETRY_MS = 1000 };

static const struct flag FLAGS[] = {
    {"once", NULL, "End when there is nothing more to print for now."},
    {"list", NULL, "Show all feeds, and how far they are behind."},
    {"remove", NULL, "Remove the feed, so that the log is no longer kept for it."},
    RECORDS_FORMAT_FLAG,
    {NULL},
};

struct following {
    struct mongo_link *link;
    const char *name;
    struct feed_page page;
    struct buffer cursor; /* behind what has been printed; empty at first */
    bool has_connected;
    bool is_waiting; /* for MongoDB */
};

static const char *cursor_of(const struct following *following) {
    return (const char *)following->cursor.data;
}

static bool print_page(struct following *following, struct error *error) {
    struct log_entries entries = log_window_all(&following->page.window);
    struct buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = row_is_marker(entries.list[i]->point.row) ||
             (feed_append_point(&text, &entries.list[i]->point) && json_text_raw(&text, "\n")) ||
             FAIL_MEMORY(error);
    ok = ok &&
         (text.size == 0 || (fwrite(text.data, text.size, 1, stdout) == 1 && fflush(stdout) == 0) ||
          FAIL(error, "the output could not be written in full"));
    buffer_free(&text);
    return ok;
}

/* Sets `has_moved` unless the feed is at its end. */
static bool print_next(struct following *following, bool *has_moved, struct error *error) {
    if (!feed_read(following->link, following->name, cursor_of(following), &following->page,
                   error) ||
        !print_page(following, error))
        return false;
    const char *next = (const char *)following->page.next.data;
    if (following->page.is_new)
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO, "the feed %s is new, and begins now",
                  following->name);
    *has_moved = !cursor_of(following) || strcmp(cursor_of(following), next) != 0;
    following->cursor.size = 0;
    if (!buffer_append(&following->cursor, next, strlen(next) + 1))
        return FAIL_MEMORY(error);
    following->has_connected = true;
    following->is_waiting = false;
    return true;
}

static bool waits_out(struct following *following, const struct error *error) {
    if (!following->has_connected || error->code != ERROR_UNAVAILABLE)
        return false;
    if (!following->is_waiting)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "waiting for MongoDB: %s", error->message);
    interrupt_sleep(RETRY_MS);
    return following->is_waiting = true;
}

static enum exit_code follow(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct following following = {.link = link, .name = invocation->operands[0]};
    bool is_once = flag_text(invocation, "once");
    bool ok = interrupt_catch(error);
    for (bool has_moved = true; ok && !interrupt_came() && (has_moved || !is_once);) {
        if (!has_moved)
            interrupt_sleep(POLL_MS);
        ok =
            print_next(&following, &has_moved, error) || (!is_once && waits_out(&following, error));
    }
    ok = ok && (!cursor_of(&following) ||
                feed_acknowledge(link, following.name, cursor_of(&following), error));
    buffer_free(&following.cursor);
    feed_page_free(&following.page);
    return exit_code_of(ok, error);
}

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    struct records records;
    if (!records_open(&records, invocation, "feeds", error))
        return EXIT_USAGE;
    json_t *feeds = json_array();
    bool ok = feeds_describe(link, feeds, error) && registry_print(&records, feeds, error);
    json_decref(feeds);
    return records_close(&records, exit_code_of(ok, error), error);
}

static enum exit_code remove_feed(struct mongo_link *link, const struct invocation *invocation,
                                  struct error *error) {
    return exit_code_of(feed_remove(link, invocation->operands[0], error), error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    bool lists = flag_text(invocation, "list");
    if (invocation->operand_count != (lists ? 0 : 1)) {
        error_set(error, "give a name for the feed, or --list");
        return EXIT_USAGE;
    }
    if (!flags_are_absent(invocation, lists ? "once remove" : "format", error))
        return EXIT_USAGE;
    return with_database(
        invocation, lists ? list : (flag_text(invocation, "remove") ? remove_feed : follow), error);
}

const struct command COMMAND_FEED = {
    .name = "feed",
    .summary = "print each new point of every device as a JSON line, from where that name stopped",
    .operands = "NAME",
    .example = "ringstore feed billing",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
