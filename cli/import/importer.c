#include "cli/import/importer.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/import/account.h"
#include "cli/import/series.h"
#include "cli/import/survey.h"
#include "schema/decode/decode.h"
#include "schema/types/value.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <ctype.h>
#include <string.h>

struct attempt {
    struct import_job *job;
    bool needs_device_time;
    bool is_message;
    struct decode_result result;
};

static bool gathers(const struct import_job *job) {
    return job->naming.field_column || job->source.log.kind != LOG_OF_NOTHING;
}

static bool accept_point(void *context, const struct point *point) {
    struct attempt *attempt = context;
    if (attempt->needs_device_time && !point->has_device_time)
        problems_add(&attempt->result.problems,
                     "it has no time; record with mosquitto_sub -F '%%U %%t %%p'");
    const struct import_job *job = attempt->job;
    const struct staged_device *device = job->is_export || job->source.table.is_export
                                             ? staging_find(job->staging, point->device)
                                             : NULL;
    struct point staged = *point;
    /* A table's row that has some values has only left the others out. */
    if (row_is_marker(point->row) && point->follows_reading && job->source.table.values)
        return true;
    if (!attempt->is_message)
        staged.source = job->naming.source.text[0] && !gathers(job) ? &job->naming.source : NULL;
    /* Equal readings of one message are no repeats, and neither are those of an export. */
    staged.has_device_time = point->has_device_time && point->occurrence <= 1 &&
                             !(device && device->last_ms == row_time(point->row));
    return attempt->result.problems.count > 0 ||
           staging_add(attempt->job->staging, &staged, attempt->job->error);
}

static struct point_sink sink_for(struct attempt *attempt, struct import_job *job,
                                  const struct message *message) {
    attempt->job = job;
    attempt->is_message = message != NULL;
    attempt->needs_device_time = message && message->arrival_ms == 0;
    return (struct point_sink){.accept = accept_point,
                               .context = attempt,
                               .own = prototypes_for_sink(job->staging->prototypes),
                               .takes_markers = true};
}

static void conclude(struct import_job *job, const struct record *record,
                     const struct decode_result *result) {
    if (result->problems.count > 0)
        reports_add(&job->reports, record, result->problems.field, result->problems.first.message,
                    false);
    job->good += result->problems.count == 0;
    job->unmet += !record->message && result->fails_condition;
    job->empty += result->problems.count == 0 && result->points == 0;
}

static void import_message(struct import_job *job, const struct record *record) {
    struct message message = *record->message;
    struct attempt attempt;
    struct point_sink sink = sink_for(&attempt, job, &message);
    sink.holders = staging_holders(job->staging);
    if (message.arrival_ms != 0)
        sink.offsets = local_clocks_finder(&job->clocks);
    else
        message.arrival_ms = clock_wall_ms();
    if (!types_route(job->types, message.topic, NULL)) {
        if (job->unmatched++ == 0)
            warnings_add(&job->warnings,
                         "line %zu: no type takes the topic %.200s, so such messages are left out; "
                         "see --preset and --types-file",
                         record->line, message.topic);
    } else if (decode_message(job->types, &message, &sink, &attempt.result)) {
        conclude(job, record, &attempt.result);
    } else {
        job->failed = true;
    }
}

static void stage(struct import_job *job, const struct record *record, const char *device,
                  struct reading *reading) {
    struct attempt attempt;
    struct point_sink sink = sink_for(&attempt, job, NULL);
    if (decode_record(job->type, job->type->prototype, device, reading, &sink, &attempt.result))
        conclude(job, record, &attempt.result);
    else
        job->failed = true;
}

static bool stage_gathered(void *context, const char *device, struct reading *reading,
                           size_t line) {
    struct import_job *job = context;
    stage(job, &(struct record){.line = line}, device, reading);
    return !job->failed && (!interrupt_came() || FAIL(job->error, "interrupted"));
}

/* Our own export has the fields in an object, or in GeoJSON beside these keys. Returns whether it
 * is one. */
static bool unwrap_export(struct reading *reading, bool is_feature) {
    static const char *const OWN_KEYS[] = {"device", "seq", "time", ROW_CLOCK};
    json_t *fields = json_object_get(reading->values, "fields");
    bool is_ours = is_feature && json_object_get(reading->values, "device") &&
                   json_is_integer(json_object_get(reading->values, "seq"));
    if (!fields && !is_ours)
        return false;
    size_t beside = json_object_get(reading->values, "time") ? 0 : 1;
    for (size_t i = 0; i < COUNT_OF(OWN_KEYS); i++)
        beside += json_object_get(reading->values, OWN_KEYS[i]) != NULL;
    if (json_is_object(fields) && json_object_size(reading->values) == beside + 1) {
        reading->around = reading->values;
        reading->values = fields;
    } else if (is_ours) {
        for (size_t i = 0; i < COUNT_OF(OWN_KEYS); i++)
            reading_use(reading, member_at_path(reading->values, OWN_KEYS[i]));
    }
    return is_ours || reading->around;
}

/* A row that is cut short begins like a time; "Total" and "(3 rows)" do not. */
static bool may_be_footer(const struct import_job *job, const struct record *record) {
    const struct table *table = &job->source.table;
    if (!record->column_numbers || !job->has_had_time)
        return false;
    const char *text = table_cell(table, table_column(table, time_keys_main(&job->timing.keys)));
    if (!*text && job->timing.keys.of[TIME_CLOCK][0])
        text = table_cell(table, table_column(table, job->timing.keys.of[TIME_CLOCK]));
    size_t letters = 0;
    for (const char *at = text; *at && letters < 4; at++)
        letters = isalpha((unsigned char)*at) ? letters + 1 : 0;
    return (!isdigit((unsigned char)*text) || letters == 4) && !date_is_spelled(text);
}

static void report(struct import_job *job, const struct record *record, const char *key,
                   const char *cause) {
    reports_add(&job->reports, record, key, cause, may_be_footer(job, record));
}

static bool read_time(struct import_job *job, const struct record *record, struct reading *reading,
                      const char *device, const char *field) {
    char series[DEVICE_ID_MAX + FIELD_NAME_MAX + 2];
    struct error cause;
    if (field)
        text_format(series, sizeof series, "%s#%s", device ? device : "", field);
    else if (!device)
        device = "";
    if ((record->column_numbers || time_keys_locate(&job->timing.keys, record->values, &cause)) &&
        timing_read(&job->timing, reading, field ? series : device, record->line, &cause))
        return job->has_had_time = true;
    report(job, record, time_find_member(record->values, time_keys_main(&job->timing.keys)).key,
           cause.message);
    return false;
}

static void import_values(struct import_job *job, const struct record *record) {
    struct reading reading;
    struct error cause;
    char room[DEVICE_ID_MAX + 1];
    char digits[REAL_TEXT_SIZE];
    const char *device;
    const char *field = NULL;
    reading_init(&reading, record->values, "v", record->spelling);
    struct member named = naming_find(&job->naming, record->values);
    reading_use(&reading,
                job->source.table.is_export ? member_at_path(record->values, "device") : named);
    if (!naming_read_device(&job->naming, named, room, &device, &job->warnings, &cause) ||
        (job->naming.field_column &&
         !(field = naming_read_field(&job->naming, record->values, digits, &cause)))) {
        report(job, record, named.key, cause.message);
        return;
    }
    if (!read_time(job, record, &reading, device, field))
        return;
    reports_go_on(&job->reports);
    bool is_ours = unwrap_export(&reading, record->is_feature);
    job->is_export = job->is_export || reading.around;
    /* Text in JSON is read like a cell, but our own export says what was stored. */
    if (reading.spelling == SPELLING_TYPED && !record->column_numbers &&
        job->source.log.kind == LOG_OF_NOTHING && !is_ours)
        reading.spelling = SPELLING_TEXT;
    json_t *wide = field ? reading.values = naming_widen(&job->naming, &reading, field) : NULL;
    json_t *renamed = job->renames.names && json_is_object(reading.values)
                          ? renames_apply(&job->renames, &reading, &cause)
                          : json_incref(reading.values);
    if (reading.values && !renamed) {
        report(job, record, NULL, cause.message);
        json_decref(wide);
        return;
    }
    reading.values = renamed;
    if (!reading.values || !markers_apply(&job->markers, &reading, record->line))
        job->failed = !FAIL_MEMORY(job->error);
    else if (gathers(job))
        job->failed = !gathered_add(&job->gathered, device, &reading, record->line, job->error);
    else
        stage(job, record, device, &reading);
    json_decref(renamed);
    json_decref(wide);
}

static bool import_record(void *context, const struct record *record) {
    struct import_job *job = context;
    if (record->message)
        import_message(job, record);
    else if (record->values)
        import_values(job, record);
    else
        report(job, record, record->fault_key, record->fault);
    return job_goes_on(job, "Read");
}

static bool choose_type(struct import_job *job, struct error *error) {
    const struct device_type *type = job->type_name ? types_named(job->types, job->type_name)
                                                    : types_at(job->types, job->first_type);
    if (type && (job->type_name || !types_at(job->types, job->first_type + 1))) {
        job->type = type;
        return true;
    }
    char names[300] = "";
    for (size_t i = 0, length = 0; (type = types_at(job->types, i)); i++)
        length += text_format(names + length, sizeof names - length, "%s%s", i > 0 ? ", " : "",
                              type->name);
    return FAIL_AS(error, ERROR_BAD_REQUEST, "--type must name one of the types: %s", names);
}

static bool prepare(struct import_job *job, struct error *error) {
    struct source *source = &job->source;
    if (source->format == FILE_MQTT)
        return !(job->names_devices || job->renames.names) ||
               FAIL_AS(error, ERROR_BAD_REQUEST,
                       "its topics choose the type and the device, so leave out --type, --device, "
                       "--device-column and --rename");
    if (!choose_type(job, error))
        return false;
    naming_open(&job->naming, job->type);
    job->naming.holders = staging_holders(job->staging);
    source->table.type = job->type;
    source->table.missing = job->markers.given;
    if (!job->markers.given && job->type->format->syntax == SYNTAX_VALUE)
        source->table.missing = "unavailable,unknown";
    job->timing.keys.paths = source->log.kind == LOG_OF_NOTHING ? job->type->times : NULL;
    if (!job->timing.zoning.given)
        job->timing.zoning.zone = job->type->zone;
    if (job->timing.order < 0)
        job->timing.order = job->type->date_order;
    return source_explore(source, job->staging, &job->timing.keys, error) &&
           survey_file(job, error);
}

static void warn_of_twins(struct import_job *job) {
    const struct series_set *series = &job->timing.series;
    bool are_many =
        series->restarts > 0 || (4 * series->twins >= job->records && series->twins > 1);
    if (are_many && !gathers(job) && !job->naming.is_wide && !job->source.table.is_export &&
        !job->is_export)
        warnings_add(&job->warnings,
                     "rows have the device and time of earlier ones, first in line %zu; if they "
                     "are of other devices or fields, see --device-column and --field-column",
                     series->twin_line);
}

static bool import_records(struct import_job *job, struct error *error) {
    struct source *source = &job->source;
    bool ok = prepare(job, error);
    progress_clear(&job->reports.progress);
    if (ok && job->gives_account)
        account_give(job);
    ok = ok && source_read(source, (struct record_sink){import_record, job}, error) &&
         !job->failed && gathered_read(&job->gathered, stage_gathered, job, error) &&
         (job->unmatched < job->records ||
          FAIL(error,
               "no type takes any of its topics; give the broker's --preset or --types-file"));
    ok = ok && (job->unmet == 0 || job->unmet < job->records ||
                FAIL(error, "no row meets the \"when\" of the type %s; choose another --type",
                     job->type->name));
    return ok;
}

bool importer_run(struct import_job *job, struct error *error) {
    struct source *source = &job->source;
    job->error = error;
    job->reports.path = job->path;
    source->table.warnings = source->json.warnings = source->warnings = &job->warnings;
    source->influx.device_keys = job->naming.keys;
    source->xml.heritage = source->json.heritage =
        (struct heritage){{job->naming.keys, job->naming.field_keys}};
    source->log.types = job->types;
    source->log.zone = job->timing.zoning.zone;
    bool ok = source_open(source, job->path, job->staging, error) &&
              (source->format == FILE_INFLUX && !job->names_devices ? series_import
                                                                    : import_records)(job, error) &&
              (job->good == 0 || renames_check_used(&job->renames, error));
    job->records -= reports_finish(&job->reports, &job->warnings);
    job->presumed_utc =
        job->timing.is_local && !job->timing.zoning.zone && !job->timing.zoning.key[0];
    if (job->presumed_utc && source_mentions_zone(source))
        warnings_add(
            &job->warnings,
            "the times are taken as UTC, though the file speaks of a zone; give it with --zone");
    warn_of_twins(job);
    timing_finish(&job->timing, &job->warnings);
    markers_finish(&job->markers, &job->warnings);
    gathered_free(&job->gathered);
    clashes_free(&job->naming.clashes);
    local_clocks_free(&job->clocks);
    source_close(source);
    for (size_t i = 0; ok && i < job->warnings.count; i++)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "%s: %s", job->path, job->warnings.lines[i]);
    return ok || FAIL_AT(error, "%s", job->path);
}
