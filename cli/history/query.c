#include "cli/history/listing.h"

#include "base/interrupt.h"
#include "schema/decode/decode.h"

#include <unistd.h>

enum { FOLLOW_PAUSE_MS = 500, DEFAULT_LAST = 10 };

// clang-format off
static const struct flag QUESTION_FLAGS[] = {
    {"last", "N", "The newest N points, newest first. With no other choice, the last 10."},
    {"s", "N", "The point at this position; the newest is 0."},
    {"e", "N", "With --s, all points back to this position."},
    {"page", "N", "The points of this page."},
    {"index", "N", "With --page, the point at this index."},
    {"after", "SEQ", "The points after this one, oldest first; -1 for all."},
    {"every", "SPAN", "Statistics for each span, such as 15m or 1d."},
    {"latest", NULL, "Each field's newest value."},
    {NULL},
};

static const struct flag OUTPUT_FLAGS[] = {
    {"format", "NAME", "table (on a terminal), json (elsewhere), jsonl, csv, geojson or gpx."},
    {"limit", "N", "Print no more than this many."},
    {"follow", NULL, "Go on printing new points until Ctrl-C.", NULL, 'f'},
    {NULL},
};
// clang-format on

static bool has_any(json_t *request, const char *const *keys) {
    for (; *keys; keys++)
        if (json_object_get(request, *keys))
            return true;
    return false;
}

static bool prepare(struct listing *listing, json_t *request, const struct invocation *invocation,
                    struct error *error) {
    bool follows = flag_text(invocation, "follow");
    if (invocation->operand_count != 1)
        return FAIL(error, "name one device; `ringstore device list` shows them");
    if (!device_id_check(invocation->operands[0], error) ||
        !request_add_flags(request, invocation, QUESTION_FLAGS, error) ||
        !request_add_flags(request, invocation, SELECTION_FLAGS, error) ||
        !flag_integer(invocation, "limit", 1, INT64_MAX, &listing->exporter.limit, error) ||
        !listing_choose_format(listing, invocation,
                               isatty(STDOUT_FILENO) ? PRINT_TABLE : PRINT_JSON, error))
        return false;
    if (follows && (listing->exporter.limit > 0 ||
                    has_any(request, (const char *[]){"s", "e", "page", "every", "latest", "to",
                                                      "box", "near", NULL})))
        return FAIL(error, "--follow goes only with --last, --after, --from and --fields");
    if (follows && listing->exporter.printer.format == PRINT_JSON)
        listing->exporter.printer.format = PRINT_JSONL;
    size_t modifiers = (size_t)has_any(request, (const char *[]){"fields", NULL}) +
                       (size_t)has_any(request, (const char *[]){"zone", NULL});
    if (json_object_size(request) == modifiers &&
        json_object_set_new(request, "last", json_integer(DEFAULT_LAST)) != 0)
        return FAIL_MEMORY(error);
    listing->exporter.reverses = follows && json_object_get(request, "last");
    return true;
}

static enum exit_code follow(struct listing *listing, const char *device, json_t *fields,
                             struct error *error) {
    enum exit_code code = interrupt_catch(error) ? EXIT_DONE : EXIT_PROBLEM;
    listing->exporter.reverses = false;
    while (code == EXIT_DONE && fflush(stdout) == 0) {
        if (!history_pause(&listing->history, FOLLOW_PAUSE_MS, error))
            return EXIT_UNREACHABLE;
        if (interrupt_came())
            break;
        int64_t next = listing->exporter.end;
        json_t *request = json_pack("{sIsO*}", "after", (json_int_t)next - 1, "fields", fields);
        listing->exporter.next_seq = next;
        listing->history.partial = false;
        code = listing_print(listing, device, request, error);
        json_decref(request);
        /* An end that has gone back means a resize, unless the broker merely cannot see the ring.
         */
        if (listing->exporter.end >= next || listing->history.partial)
            listing->exporter.end = listing->exporter.next_seq;
    }
    return interrupt_came() ? EXIT_DONE : code;
}

static enum exit_code ask(struct mongo_link *link, const struct invocation *invocation,
                          struct error *error) {
    struct listing listing = {.history.link = link};
    json_t *request = json_object();
    enum exit_code code = prepare(&listing, request, invocation, error) ? EXIT_DONE : EXIT_USAGE;
    const char *device = code == EXIT_DONE ? invocation->operands[0] : NULL;
    if (code == EXIT_DONE)
        code = history_open(&listing.history, invocation, error);
    if (code == EXIT_DONE)
        code = listing_print(&listing, device, request, error);
    if (code == EXIT_DONE && flag_text(invocation, "follow")) {
        listing.exporter.end = MAX_OF(listing.exporter.end, listing.exporter.next_seq);
        code = follow(&listing, device, json_object_get(request, "fields"), error);
    }
    broker_close(&listing.history.remote.broker);
    json_decref(request);
    return listing_finish(&listing, device, code, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    return with_database_or_broker(invocation, ask, error);
}

const struct command COMMAND_QUERY = {
    .name = "query",
    .summary = "show a device's history, from a broker or from the database alone",
    .operands = "DEVICE",
    .example = "ringstore query d1 --from -1d --every 1h",
    .flags = {QUESTION_FLAGS, SELECTION_FLAGS, OUTPUT_FLAGS, BROKER_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
