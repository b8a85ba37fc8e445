#include "cli/history/listing.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "cli/common/selection.h"
#include "engine/query/requests/parameters.h"
#include "schema/decode/decode.h"
#include "schema/time/timestamp.h"

#include <unistd.h>

enum { FOLLOW_PAUSE_MS = 500, DEFAULT_LAST = 10 };

// clang-format off
static const struct flag QUESTION_FLAGS[] = {
    {"last", "N", "The newest N points, newest first. With no other choice, the last 10, or the "
     "last one of each of many devices."},
    {"s", "N", "The point at this position; the newest is 0."},
    {"e", "N", "With --s, all points back to this position."},
    {"page", "N", "The points of this page."},
    {"index", "N", "With --page, the point at this index."},
    {"after", "SEQ", "The points after this one, oldest first; -1 for all."},
    {"ring", "N", "With --after, the \"ring\" of the answer that the seq is from, if it had one."},
    {"every", "SPAN", "Statistics for each span, such as 15m, 1d, 1mo, 1y or all."},
    {"stats", "A,B", "In place of count, min, max, mean and sum: also first, last, increase, delta, "
     "time_mean, integral, durations, changes, circular_mean, distance, p50 and so on.", .repeats = true},
    {"during", "HOURS", "Statistics of only these hours, as in 22:00-06:00 or 'mon-fri 06:00-22:00'."},
    {"hold", "TIME", "For statistics weighted by time: a value holds for at most this long."},
    {"changed", NULL, "Only the points at which one of --fields changed."},
    {"latest", NULL, "Each field's newest value, and since when it has had it."},
    {"trips", NULL, "The trips of a tracker."},
    {"stop", "TIME", "For trips: one ends at a stop this long; 5m if left out."},
    {"silence", "TIME", "For trips: one ends at a silence this long; 1h if left out."},
    {"min-distance", "METRES", "For trips: a shorter one must last --min-duration; 500 if left out."},
    {"min-duration", "TIME", "For trips: a briefer one must cover --min-distance; 5m if left out."},
    {"visits", NULL, "When a tracker entered and left the place of --near or --box."},
    {"gateway", "ID", "Ask for all devices of this gateway."},
    {"type", "NAME", "Ask for all devices of this type."},
    {"search", "TEXT", "Ask for all devices with this in their id, name, description or place."},
    TAG_FLAG("tag", "Ask for all devices with this tag. Several values of one tag are alternatives."),
    {"group-by", "TAGS", "One list of statistics for each value of these tags.", .repeats = true},
    {"combine", NULL, "One list of statistics over all the devices."},
    {"top", "N,FIELD,STAT", "Only the N devices with the greatest such statistic, as in 10,temp,max."},
    {"bottom", "N,FIELD,STAT", "The same with the least."},
    {NULL},
};

static const struct flag OUTPUT_FLAGS[] = {
    {"all", NULL, "Ask for all devices."},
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

/* Sets `device` if the request is for that one alone. */
static bool choose_devices(json_t *request, const struct invocation *invocation,
                           const char **device, struct error *error) {
    bool names_group =
        flag_text(invocation, "all") ||
        has_any(request, (const char *[]){"gateway", "type", "search", "tags", "group_by", NULL});
    if (invocation->operand_count == 0)
        return names_group ||
               FAIL(error, "name a device, or choose many with --tag, --gateway, --type or "
                           "--all; `ringstore device list` shows them");
    if (flag_text(invocation, "all"))
        return FAIL(error, "--all goes with no device");
    if (invocation->operand_count == 1 && !has_any(request, (const char *[]){CHOICE_KEYS, NULL}))
        return device_id_check(*device = invocation->operands[0], error);
    json_t *ids = json_array();
    bool ok = json_object_set_new(request, "devices", ids) == 0 || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < invocation->operand_count; i++)
        ok = device_id_check(invocation->operands[i], error) &&
             (json_array_append_new(ids, json_string(invocation->operands[i])) == 0 ||
              FAIL_MEMORY(error));
    return ok;
}

static bool prepare(struct listing *listing, json_t *request, const struct invocation *invocation,
                    const char **device, struct error *error) {
    bool follows = flag_text(invocation, "follow");
    if (!request_add_flags(request, invocation, QUESTION_FLAGS, error) ||
        !choose_devices(request, invocation, device, error) ||
        !request_add_flags(request, invocation, SELECTION_FLAGS, error) ||
        !flag_integer(invocation, "limit", 1, INT64_MAX, &listing->exporter.limit, error) ||
        !listing_choose_format(listing, invocation,
                               isatty(STDOUT_FILENO) ? PRINT_TABLE : PRINT_JSON, error))
        return false;
    if (follows && (!*device || listing->exporter.limit > 0 ||
                    has_any(request, (const char *[]){"s", "e", "page", "every", "latest", "to",
                                                      "box", "near", "stats", "changed",
                                                      "max_speed", "during", "trips", NULL})))
        return FAIL(error,
                    "--follow goes only with one device, --last, --after, --from and --fields");
    if (follows && listing->exporter.printer.format == PRINT_JSON)
        listing->exporter.printer.format = PRINT_JSONL;
    if (!request_chooses_points(request) &&
        json_object_set_new(request, "last", json_integer(*device ? DEFAULT_LAST : 1)) != 0)
        return FAIL_MEMORY(error);
    listing->exporter.notes_time = follows;
    listing->exporter.last_ms = clock_wall_ms();
    listing->exporter.reverses = follows && json_object_get(request, "last");
    return true;
}

/* The old numbers mean nothing after a rewrite, so it goes on by time for once. */
static enum exit_code print_later(struct listing *listing, const char *device, json_t *fields,
                                  struct error *error) {
    char from[TIMESTAMP_TEXT_SIZE];
    timestamp_format(listing->exporter.last_ms + 1, from);
    json_t *request = json_pack("{sssO*}", "from", from, "fields", fields);
    listing->exporter.next_seq = 0;
    enum exit_code code = listing_print(listing, device, request, error);
    listing->exporter.next_seq = MAX_OF(listing->exporter.next_seq, listing->exporter.end);
    json_decref(request);
    return code;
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
        int64_t ring = listing->exporter.ring;
        json_t *request = json_pack("{sIsIsO*}", "after", (json_int_t)next - 1, "ring",
                                    (json_int_t)ring, "fields", fields);
        listing->exporter.next_seq = next;
        listing->history.partial = false;
        code = listing_print(listing, device, request, error);
        json_decref(request);
        bool was_rewritten = code != EXIT_DONE && error->code == ERROR_STALE;
        if (was_rewritten)
            code = print_later(listing, device, fields, error);
        if (code != EXIT_DONE && error->code == ERROR_BUSY) {
            listing->exporter.end = was_rewritten ? next : listing->exporter.next_seq;
            listing->exporter.ring = ring;
            code = EXIT_DONE;
        } else if (was_rewritten || listing->exporter.end >= next || listing->history.partial) {
            listing->exporter.end = listing->exporter.next_seq;
        } else {
            /* The device has been removed, and has come back. */
            listing->exporter.end = 0;
        }
    }
    return interrupt_came() ? EXIT_DONE : code;
}

static enum exit_code ask(struct mongo_link *link, const struct invocation *invocation,
                          struct error *error) {
    struct listing listing = {.history.link = link};
    json_t *request = json_object();
    const char *device = NULL;
    enum exit_code code =
        prepare(&listing, request, invocation, &device, error) ? EXIT_DONE : EXIT_USAGE;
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
    .summary = "show the history of one device or many, from a broker or from the database alone",
    .operands = "[DEVICE...]",
    .example = "ringstore query d1 --from -1d --every 1h",
    .flags = {QUESTION_FLAGS, SELECTION_FLAGS, OUTPUT_FLAGS, BROKER_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
