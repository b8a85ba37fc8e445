#include "cli/history/listing.h"

#include "cli/common/selection.h"
#include "engine/query/requests/parameters.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <inttypes.h>

enum { IDS_AT_ONCE = 1000, LOG_MEMORY = 32 * 1024 * 1024 };

static const struct flag FLAGS[] = {
    {"format", "NAME", "csv, json, jsonl, geojson or gpx.", "csv"},
    {"gateway", "ID", "Only the devices of this gateway."},
    {"type", "NAME", "Only the devices of this type."},
    TAG_FLAG("tag", "Only the devices with this tag."),
    {NULL},
};

typedef enum exit_code device_step(struct listing *listing, const char *device, json_t *request,
                                   struct error *error);

/* No cursor stays open meanwhile: it would time out while a long ring is written. */
static enum exit_code for_chosen(struct listing *listing, const struct record_search *search,
                                 json_t *request, device_step *step, struct error *error) {
    enum exit_code code = EXIT_DONE;
    json_t *ids = NULL;
    do {
        if (!selection_next(listing->history.link, search, true, IDS_AT_ONCE, &ids, error))
            code = EXIT_UNREACHABLE;
        for (size_t i = 0; code == EXIT_DONE && i < json_array_size(ids); i++)
            code = step(listing, json_string_value(json_array_get(ids, i)), request, error);
    } while (code == EXIT_DONE && json_array_size(ids) == IDS_AT_ONCE);
    json_decref(ids);
    return code;
}

static enum exit_code for_devices(struct listing *listing, const struct invocation *invocation,
                                  json_t *request, device_step *step, struct error *error) {
    struct record_search search;
    enum exit_code code =
        selection_read(&search, invocation, "tag", error) &&
                (invocation->operand_count == 0 || !selection_is_given(&search) ||
                 FAIL(error, "name devices, or choose them with flags, but not both"))
            ? EXIT_DONE
            : EXIT_USAGE;
    if (code == EXIT_DONE && invocation->operand_count == 0)
        code = for_chosen(listing, &search, request, step, error);
    json_decref(search.tags);
    for (size_t i = 0; code == EXIT_DONE && i < invocation->operand_count; i++)
        code = step(listing, invocation->operands[i], request, error);
    return code;
}

static enum exit_code find_columns(struct listing *listing, const char *device, json_t *request,
                                   struct error *error) {
    progress_show(listing->progress, "%zu fields found",
                  json_object_size(listing->exporter.printer.columns));
    return listing_find_columns(listing, device, request, error);
}

/* A late one may have devices that are not registered yet. */
static void check_brokers(struct listing *listing, struct log_reader *reader) {
    struct error error;
    if (!listing->history.partial &&
        (reader->is_loaded || log_reader_load(reader, listing->history.link, "", &error)) &&
        log_reader_is_any_late(reader)) {
        listing->history.partial = true;
        warnings_add(&listing->warnings, BROKER_IS_LATE);
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, BROKER_IS_LATE);
    }
}

static enum exit_code export(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct progress progress = {0};
    struct listing listing = {.history = {.link = link, .is_for_file = true},
                              .exporter.printer.shows_device = true,
                              .progress = &progress};
    struct log_reader log_reader = {.size_max = LOG_MEMORY,
                                    .patience_ms = LOG_PATIENCE_MS,
                                    .ascends = invocation->operand_count == 0};
    listing.history.log_reader = &log_reader;
    json_t *request = json_object();
    enum exit_code code = request_add_flags(request, invocation, SELECTION_FLAGS, error) &&
                                  listing_choose_format(&listing, invocation, PRINT_CSV, error)
                              ? EXIT_DONE
                              : EXIT_USAGE;
    if (code == EXIT_DONE &&
        !request_default_to_all(request, listing.exporter.printer.format >= PRINT_GEOJSON))
        code = exit_out_of_memory(error);
    if (code == EXIT_DONE && listing.exporter.printer.format == PRINT_CSV)
        code = for_devices(&listing, invocation, request, find_columns, error);
    if (code == EXIT_DONE) code = for_devices(&listing, invocation, request, listing_print, error);
    json_decref(request);
    if (invocation->operand_count == 0 && code == EXIT_DONE) check_brokers(&listing, &log_reader);
    log_reader_close(&log_reader);
    progress_clear(&progress);
    if (code == EXIT_DONE)
        fprintf(stderr, "Exported %" PRId64 " points.\n", listing.exporter.printer.count);
    return listing_finish(&listing, NULL, code, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    return with_database(invocation, export, error);
}

const struct command COMMAND_EXPORT = {
    .name = "export",
    .summary = "write the stored points of all devices, or of those named, to standard output",
    .operands = "[DEVICE...]",
    .example = "ringstore export d1 --from 2025-05-01 > d1.csv",
    .flags = {FLAGS, SELECTION_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
