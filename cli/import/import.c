#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/print_point.h"
#include "cli/common/storing.h"
#include "cli/import/importer.h"
#include "engine/config/catalog.h"
#include "schema/values/marker.h"

#include <inttypes.h>

enum { HEADER_ROWS_MAX = 8 };

static const struct flag FLAGS[] = {
    {"device", "ID", "The device that all rows belong to."},
    OVERFLOW_FLAG,
    {"device-column", "NAME",
     "The column that names each row's device, unless that is device or device_id."},
    {"time-column", "NAMES",
     "The column with the time, or its parts as in Date,Time or Year,Month,Day. Usually found "
     "without."},
    {"zone-column", "NAME", "The column with each row's zone, or none. Usually found without."},
    {"field-column", "NAME",
     "The column that names each row's field, if a row has one value; or none."},
    {"value-column", "NAME", "The column with that value, unless it is called value."},
    {"type", "NAME", "The type whose fields and ring size apply, if there are several."},
    {"rename", "OLD=NEW", "Store a field under another name.", .repeats = true, .has_commas = true},
    {"tags", "NAMES", "In the CSV of InfluxDB's shell: the columns that are tags.",
     .repeats = true},
    {"replace", NULL, "Let the rows replace the stored points of the same device and time."},
    {"skip-bad", NULL, "Import the good rows even if some are bad."},
    {"dry-run", NULL,
     "Print the points, and how the file was read, instead of storing. Needs no database."},
    {"date-order", "ORDER", "dmy, mdy or ymd, where the dates leave it open."},
    {"epoch", "NAME",
     "What times that are numbers count from: unix, excel, windows, dotnet or apple."},
    {"missing", "VALUES", "What stands for no value, as in -9999,ERR; or none."},
    {"decimal", "MARK", "point or comma, where the numbers leave it open."},
    {"text", "NAMES", "Columns to keep as text, with commas between them."},
    {"charset", "NAME",
     "The file's character set, such as windows-1252 or UTF-16, if it is not UTF-8."},
    {"format", "NAME", "csv, json, jsonl, xml, xlsx, influx, nmea or mqtt. Usually found without."},
    {"separator", "CHARACTER", "One character, tab or space. Usually found without."},
    {"header-line", "N",
     "The line that names the columns, or several as in 1-2. Usually found without."},
    {"columns", "NAMES",
     "The names of the columns, with commas between them, if the file has no header."},
    {"sheet", "NAME", "The sheet of a workbook, by name or number."},
    {"record", "NAME",
     "The XML element of one reading, or the JSON list of them. Usually found without."},
    {NULL},
};

static bool read_separator(const char *text, char *separator, struct error *error) {
    int word = text_find_word((const char *[]){"tab", "\\t", "space", NULL}, text);
    *separator = (char)(word >= 0 ? "\t\t "[word] : *text);
    return word >= 0 || (strlen(text) == 1 && !strchr("\"\r\n", *text)) ||
           FAIL(error, "--separator must be one character, tab or space");
}

static bool read_header_lines(const char *text, struct header *header, struct error *error) {
    char first[32];
    int64_t lines[2];
    const char *dash = strpbrk(text, "-,");
    text_format(first, sizeof first, "%.*s", (int)strcspn(text, "-,"), text);
    if (!parse_integer(first, &lines[0]) || !parse_integer(dash ? dash + 1 : first, &lines[1]) ||
        lines[0] < 1 || lines[0] > INT32_MAX || lines[1] < lines[0] ||
        lines[1] - lines[0] >= HEADER_ROWS_MAX)
        return FAIL(error, "--header-line must be a line's number, or up to %d lines as in 1-2",
                    HEADER_ROWS_MAX);
    header->wanted_line = (size_t)lines[0];
    header->wanted_last_line = (size_t)lines[1];
    return true;
}

static bool read_source_flags(struct source *source, const struct invocation *invocation,
                              struct error *error) {
    const char *record = flag_text(invocation, "record");
    const char *separator = flag_text(invocation, "separator");
    const char *lines = flag_text(invocation, "header-line");
    source->charset = flag_text(invocation, "charset");
    source->table.given_names = flag_text(invocation, "columns");
    source->sheet = flag_text(invocation, "sheet");
    text_format(source->xml.name, sizeof source->xml.name, "%s", record ? record : "");
    text_format(source->json.path, sizeof source->json.path, "%s", record ? record : "");
    int decimal = source->format = -1;
    bool ok = flag_choice(invocation, "format", FILE_FORMAT_NAMES, &source->format, error) &&
              flag_choice(invocation, "decimal", (const char *[]){"point", "comma", NULL}, &decimal,
                          error) &&
              (!lines || read_header_lines(lines, &source->table.header, error)) &&
              (!separator || read_separator(separator, &source->separator, error));
    source->table.given_mark = decimal < 0 ? MARK_NONE : (enum decimal_mark)(MARK_POINT + decimal);
    return ok;
}

static bool read_flags(struct import_job *job, const struct invocation *invocation,
                       struct error *error) {
    struct naming *naming = &job->naming;
    *naming = (struct naming){
        flag_text(invocation, "device"), flag_text(invocation, "device-column"),
        flag_text(invocation, "field-column"), flag_text(invocation, "value-column")};
    job->path = invocation->operands[0];
    job->type_name = flag_text(invocation, "type");
    /* The built-in type stays beside presets. */
    job->first_type = invocation->options.preset && !invocation->options.types_file;
    job->gives_account = flag_is_given(invocation, "dry-run");
    job->text_columns = flag_text(invocation, "text");
    job->markers.given = flag_text(invocation, "missing");
    if (job->markers.given && strcasecmp(job->markers.given, "none") == 0)
        job->markers.given = "";
    job->timing.keys.named = flag_text(invocation, "time-column");
    job->timing.zoning.given = invocation->options.zone;
    job->timing.zoning.named = flag_text(invocation, "zone-column");
    job->timing.order = job->timing.epoch = -1;
    job->names_devices = naming->device || naming->device_column || job->type_name;
    job->source.tag_columns = flag_text(invocation, "tags");
    job->source.may_be_table = job->names_devices && !job->source.tag_columns;
    job->source.is_table =
        naming->field_column || job->timing.keys.named || flag_text(invocation, "separator") ||
        flag_text(invocation, "columns") || flag_text(invocation, "header-line") ||
        (naming->device_column && strcasecmp(naming->device_column, "name") == 0);
    if (!renames_read(&job->renames, flag_text(invocation, "rename"), error))
        return false;
    if (naming->device && naming->device_column)
        return FAIL(error, "give --device or --device-column, not both");
    if (naming->value_column && !naming->field_column)
        return FAIL(error, "--value-column needs --field-column");
    if (naming->device && !device_id_check(naming->device, error))
        return FAIL_AT(error, "--device");
    return flag_choice(invocation, "date-order", DATE_ORDER_NAMES, &job->timing.order, error) &&
           flag_choice(invocation, "epoch", EPOCH_NAMES, &job->timing.epoch, error) &&
           read_source_flags(&job->source, invocation, error);
}

static bool print_staged(void *context, const struct staged_point *point, struct error *error) {
    (void)context;
    return row_is_marker(point->row) ||
           print_point(point->device->id, point->device->tags, point->row, error);
}

static void mention(int64_t count, const char *what) {
    if (count > 0)
        printf("%s: %" PRId64 "\n", what, count);
}

static enum exit_code import_staged(struct import_job *job, struct mongo_link *link,
                                    const struct invocation *invocation, struct error *error) {
    if (!importer_run(job, error))
        return error->code == ERROR_BAD_REQUEST ? EXIT_USAGE : EXIT_PROBLEM;
    bool has_good = job->good > 0;
    if (job->reports.bad > 0 && (!has_good || !flag_is_given(invocation, "skip-bad"))) {
        error_set(error, "nothing was imported, as %" PRId64 " of %" PRId64 " rows %s bad%s",
                  job->reports.bad, job->records, job->reports.bad == 1 ? "is" : "are",
                  has_good ? "; --skip-bad imports the rest" : "");
        return EXIT_PROBLEM;
    }
    if (!link)
        return staging_read(job->staging, print_staged, NULL, error) ? EXIT_DONE : EXIT_PROBLEM;
    job->staging->is_confirmed = flag_is_given(invocation, "yes");
    struct store_report report;
    enum exit_code code = staging_store(job->staging, link, &invocation->options, &report, error);
    if (code != EXIT_DONE)
        return code;
    unsigned devices = HASH_COUNT(job->staging->devices);
    printf("Imported %" PRId64 " point%s for %u device%s.\n", report.stored,
           report.stored == 1 ? "" : "s", devices, devices == 1 ? "" : "s");
    if (job->presumed_utc)
        puts("The times name no zone, and were taken as UTC.");
    mention(report.rolled,
            "Too old for the ring, and so only in the rollups, as far as those reach");
    mention(report.replaced, "Stored points replaced");
    mention(report.known, "Already stored");
    mention(report.yielded, job->staging->replaces
                                ? "Left out, as they cover only part of a bucket of the rollups"
                                : "Already in the rollups");
    mention(report.surplus, "More than the ring holds");
    mention(job->empty, "Rows without a value");
    mention(job->unmatched, "Messages that no type takes");
    mention(job->reports.bad, "Bad rows skipped");
    return EXIT_DONE;
}

static enum exit_code import(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct staging staging = {.merges = true,
                              .replaces = flag_is_given(invocation, "replace"),
                              .sizes_rings = !options_is_given(&invocation->options, "ring_pages")};

    struct zone *zone = NULL;
    struct types *types = catalog_load(&invocation->options, error);
    enum exit_code code = EXIT_USAGE;
    staging.types = types;
    struct import_job job = {.types = types, .staging = &staging};
    if (types && read_flags(&job, invocation, error) &&
        (!invocation->options.zone || zone_open(invocation->options.zone, &zone, error)))
        code = exit_code_of(interrupt_catch(error) && staging_open(&staging, &invocation->options,
                                                                   link, &TERMINAL_LOG, error),
                            error);
    if (code == EXIT_DONE) {
        job.timing.zoning.zone = zone;
        code = import_staged(&job, link, invocation, error);
    }
    staging_close(&staging);
    renames_free(&job.renames);
    zone_free(zone);
    types_release(types);
    return code;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    if (invocation->operand_count != 1) {
        error_set(error, "name one file, or - for standard input");
        return EXIT_USAGE;
    }
    return flag_is_given(invocation, "dry-run") ? import(NULL, invocation, error)
                                                : with_database(invocation, import, error);
}

const struct command COMMAND_IMPORT = {
    .name = "import",
    .summary =
        "store the readings of a CSV, JSON, XML or Excel file, of InfluxDB's export, or of a log",
    .operands = "FILE",
    .example = "ringstore import readings.csv --device d1 --zone Europe/Berlin",
    .flags = {FLAGS},
    .options = (const char *const[]){STORING_OPTIONS, NULL},
    .run = run,
};
