#include "cli/history/listing.h"

#include "cli/common/selection.h"
#include "engine/query/requests/parameters.h"

#include <inttypes.h>

static const struct flag FLAGS[] = {
    {"format", "NAME", "csv, json, jsonl, geojson or gpx.", "csv"},
    {"gateway", "ID", "Only the devices of this gateway."},
    {"type", "NAME", "Only the devices of this type."},
    TAG_FLAG("tag", "Only the devices with this tag."),
    {NULL},
};

typedef enum exit_code device_step(struct listing *listing, const char *device, json_t *request,
                                   struct error *error);

/* Those that are not named are asked for as many, which reads them together. */
static enum exit_code for_devices(struct listing *listing, const struct invocation *invocation,
                                  json_t *request, device_step *step, struct error *error) {
    enum exit_code code =
        invocation->operand_count == 0 ? step(listing, NULL, request, error) : EXIT_DONE;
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

static bool read_choice(json_t *request, const struct invocation *invocation, struct error *error) {
    return request_add_flags(request, invocation, FLAGS + 1, error) &&
           (invocation->operand_count == 0 || json_object_size(request) == 0 ||
            FAIL(error, "name devices, or choose them with flags, but not both"));
}

static enum exit_code export(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct progress progress = {0};
    struct listing listing = {.history = {.link = link, .is_for_file = true},
                              .exporter = {.printer.shows_device = true, .is_flat = true},
                              .progress = &progress};

    json_t *request = json_object();
    enum exit_code code = read_choice(request, invocation, error) &&
                                  request_add_flags(request, invocation, SELECTION_FLAGS, error) &&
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
