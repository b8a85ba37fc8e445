#include "cli/history/listing.h"

#include "base/text.h"
#include "base/units.h"
#include "engine/query/requests/parameters.h"
#include "engine/serve/json/describe.h"
#include "schema/values/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// clang-format off
const struct flag SELECTION_FLAGS[] = {
    {"from", "TIME", "From this time on: 2025-05-17, 2025-05-17T13:00Z, -1h, -3mo, today or now."},
    {"to", "TIME", "Before this time."},
    {"zone", "NAME", "The zone of times that give none, and of buckets; UTC if left out."},
    {"fields", "A,B", "Only these fields. Write a comma in a name as \\, or put the name in \"quotes\".",
     .repeats = true},
    {"box", "W,S,E,N", "Only positions in this box, in degrees."},
    {"near", "LAT,LON,METRES", "Only positions in this circle."},
    {"max-speed", "SPEED", "Leave out positions that would need more, in m/s or as in 200km/h."},
    {NULL},
};
// clang-format on

bool request_add_flags(json_t *request, const struct invocation *invocation,
                       const struct flag *flags, struct error *error) {
    for (const struct flag *flag = flags; flag->name; flag++) {
        const char *text = flag_text(invocation, flag->name);
        bool is_tag = strcmp(flag->name, "tag") == 0;
        char key[32];
        text_format(key, sizeof key, "%s", is_tag ? "tags" : flag->name);
        if (strchr(key, '-'))
            *strchr(key, '-') = '_';
        if (text &&
            ((is_tag && !text[0]) || json_object_set_new(request, key,
                                                         is_tag ? tag_pairs_parse(text, '\n', true)
                                                                : request_value(key, text)) != 0))
            return FAIL(error, "--%s takes %s", flag->name,
                        flag->placeholder ? flag->placeholder : "nothing");
    }
    return true;
}

static bool ask(void *context, const char *device, json_t *request, struct collected *page,
                struct error *error) {
    struct listing *listing = context;
    struct warnings *warnings = &listing->warnings;
    if (!history_ask(&listing->history, device, request, page, error))
        return false;
    bool names_device = device && listing->exporter.printer.shows_device;
    size_t known = warnings->count;
    for (size_t i = 0; i < page->answer.warnings.count &&
                       (!listing->exporter.is_finding_columns || page->answer.partial);
         i++)
        warnings_add(warnings, "%s%s%s", names_device ? device : "", names_device ? ": " : "",
                     page->answer.warnings.lines[i]);
    for (; known < warnings->count; known++)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "%s", warnings->lines[known]);
    return true;
}

bool listing_choose_format(struct listing *listing, const struct invocation *invocation,
                           enum print_format fallback, struct error *error) {
    int format = (int)fallback;
    bool ok = flag_choice(invocation, "format", PRINT_FORMATS, &format, error);
    exporter_init(&listing->exporter, stdout, (enum print_format)format, ask, listing);
    return ok;
}

enum exit_code listing_find_columns(struct listing *listing, const char *device, json_t *request,
                                    struct error *error) {
    return exit_code_of(exporter_find_columns(&listing->exporter, device, request, error), error);
}

enum exit_code listing_print(struct listing *listing, const char *device, json_t *request,
                             struct error *error) {
    bool ok = true;
    for (bool more = true; ok && more;) {
        ok = exporter_print_page(&listing->exporter, device, request, &more, error);
        if (listing->progress)
            progress_show(listing->progress, "%" PRId64 " points written",
                          listing->exporter.printer.count);
    }
    return exit_code_of(ok, error);
}

enum exit_code listing_finish(struct listing *listing, const char *device, enum exit_code code,
                              struct error *error) {
    struct printer *printer = &listing->exporter.printer;
    json_t *distance = listing->exporter.distance < 0 || !device
                           ? NULL
                           : json_real(round(listing->exporter.distance * 100) / 100);
    json_t *ending = json_pack(
        "{ss*so*so*so*so*so*}", "device", device, "ring",
        device && listing->exporter.ring > 0 ? json_integer(listing->exporter.ring) : NULL,
        "distance", distance, "resolution",
        listing->exporter.resolution > 0 ? describe_resolution(listing->exporter.resolution) : NULL,
        "warnings", listing->warnings.count > 0 ? describe_warnings(&listing->warnings) : NULL,
        "partial", listing->history.partial ? json_true() : NULL);
    if (code == EXIT_DONE && !printer_finish(printer, ending))
        code = exit_out_of_memory(error);
    json_decref(ending);
    if (code == EXIT_DONE && printer->format == PRINT_TABLE && printer->count == 0)
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO, "no %s",
                  strcmp(printer->list_name, "trips") == 0 ||
                          strcmp(printer->list_name, "visits") == 0
                      ? printer->list_name
                      : "points");
    if (code == EXIT_DONE && printer->format == PRINT_TABLE && listing->exporter.distance >= 0)
        printf("Distance: %.0f m\n", listing->exporter.distance);
    if (printer->left_out)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  printer->format == PRINT_CSV ? "fields that first came after the header are left "
                                                 "out; --format jsonl has them all"
                                               : "points without lat and lon are left out");
    printer_free(printer);
    if (code != EXIT_DONE || !listing->history.partial)
        return code;
    error_set(error, "the answer is partial: %s",
              listing->warnings.count > 0 ? "see the warnings above"
                                          : "the broker cannot reach MongoDB, or is behind");
    return EXIT_PROBLEM;
}
