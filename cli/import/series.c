#include "cli/import/series.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/int_map.h"
#include "base/text.h"
#include "cli/import/records/line_file.h"
#include "cli/import/sorter.h"
#include "engine/store/registry/devices.h"
#include "schema/decode/series.h"
#include "schema/pages/collections.h"
#include "schema/types/prototype.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/row.h"

#define MS_IN_NS INT64_C(1000000)

/* What waits for a line: this, and then its fields as BSON elements. */
struct line_header {
    uint64_t number;
    uint64_t renames; /* a hash of the old names of those that were renamed; 0 for none */
};

struct series_job {
    struct import_job *job;
    struct sorter sorter;
    struct int_map
        by_key; /* the number of each series, from 1; by the hash of its key as written, */
    struct int_map by_id;    /* and of its id */
    struct int_map contexts; /* by measurement: the database and policy that have its name */
    json_t *successors;      /* the id of each series that was merged or renamed: its device now */
    struct buffer texts;     /* of each series: its successor or "", id, measurement and tags */
    struct buffer offsets;   /* into those */
    struct buffer entry;

    const char *successor;
    struct series_name name; /* these are of the point in hand */
    struct device_type type;
    struct sorted_entry key;
    uint64_t line;
    struct buffer row;
    struct row_join join;

    int64_t last_ms;
    int64_t taken;
};

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* A measurement that several databases or policies have gets their names in front, except in the
 * first, and autogen counts as the first. */
static bool keep_apart(struct series_job *series, const struct line_file *file,
                       struct error *error) {
    char *measurement = series->name.measurement;
    char name[TYPE_NAME_MAX + 2 * LINE_CONTEXT_SIZE + 4];
    int64_t context = (int64_t)(hash_text(file->database, hash_text(file->policy, 0)) | 1);
    text_format(name, sizeof name, "%s%s%s", file->is_lesser_policy ? file->policy : "",
                file->is_lesser_policy ? "." : "", measurement);
    int64_t *holder = int_map_at(&series->contexts, hash_text(name, 0));
    if (!holder)
        return FAIL_MEMORY(error);
    if (*holder == 0)
        *holder = context;
    if (*holder != context)
        text_format(name, sizeof name, "%s.%s.%s", file->database, file->policy, measurement);
    if (strcmp(name, measurement) == 0)
        return true;
    warnings_add(&series->job->warnings,
                 "%.130s of the policy %.60s in %.60s becomes the type %.130s", measurement,
                 file->policy, file->database, name);
    return (strlen(name) <= TYPE_NAME_MAX && stpcpy(measurement, name)) ||
           FAIL(error, "with its policy, the measurement has more than %d bytes", TYPE_NAME_MAX);
}

static bool note_successor(void *successors, const bson_t *record, struct error *error) {
    bson_t ids;
    bson_iter_t id;
    bool ok = true;
    for (bool has = document_child(record, DEVICE_FORMER_SERIES, &ids) && bson_iter_init(&id, &ids);
         ok && has && bson_iter_next(&id);)
        ok = !BSON_ITER_HOLDS_UTF8(&id) ||
             json_object_set_new(successors, bson_iter_utf8(&id, NULL),
                                 json_string(document_text(record, "_id"))) == 0;
    return ok || FAIL_MEMORY(error);
}

static bool load_successors(struct series_job *series, struct error *error) {
    struct mongo_link *link = series->job->staging->files.bundler.link;
    return !link ||
           mongo_find(link, COLLECTION_DEVICES,
                      BCON_NEW(DEVICE_FORMER_SERIES, "{", "$exists", BCON_BOOL(true), "}"),
                      BCON_NEW("projection", "{", DEVICE_FORMER_SERIES, BCON_INT32(1), "}"),
                      note_successor, series->successors, error);
}

static bool add_series(struct series_job *series, int64_t *number, struct error *error) {
    const struct series_name *name = &series->name;
    if ((int64_t)(series->offsets.size / sizeof(size_t)) >= series->job->staging->devices_max)
        return !(series->job->failed =
                     !FAIL(series->job->error, "more than %" PRId64 " devices; raise --max-devices",
                           series->job->staging->devices_max));
    const char *successor = json_string_value(json_object_get(series->successors, name->id));
    successor = successor ? successor : "";
    bool ok = buffer_append(&series->offsets, &series->texts.size, sizeof(size_t)) &&
              buffer_append(&series->texts, successor, strlen(successor) + 1) &&
              buffer_append(&series->texts, name->id, strlen(name->id) + 1) &&
              buffer_append(&series->texts, name->measurement, strlen(name->measurement) + 1) &&
              buffer_append(&series->texts, name->tags, strlen(name->tags) + 1);
    *number = (int64_t)(series->offsets.size / sizeof(size_t));
    return ok || FAIL_MEMORY(error);
}

static bool find_series(struct series_job *series, struct line_file *file, struct line *line,
                        uint32_t *group, struct error *error) {
    uint64_t key = XXH3_64bits_withSeed(line->start, line->key_size, file->context);
    if ((*group = (uint32_t)int_map_get(&series->by_key, key)) > 0)
        return true;
    if (!line_split_key(&file->scanner, line, error) ||
        !series_name_read(&series->name, line, error) || !keep_apart(series, file, error) ||
        !series_name_identify(&series->name, "", staging_holders(series->job->staging), error))
        return false;
    int64_t *number = int_map_at(&series->by_id, hash_text(series->name.id, 0));
    int64_t *known = int_map_at(&series->by_key, key);
    if (!number || !known)
        return FAIL_MEMORY(error);
    if (*number == 0 && !add_series(series, number, error))
        return false;
    *group = (uint32_t)(*known = *number);
    return true;
}

static bool rename_fields(struct renames *renames, struct line *line, uint64_t *hash,
                          struct error *error) {
    for (struct line_pair *field = line->fields;
         renames->names && field < line->fields + line->field_count; field++) {
        const char *name = renames_find(renames, field->name);
        if (!name)
            continue;
        *hash += hash_text(field->name, 0);
        field->name = name;
        field->name_length = strlen(name);
    }
    for (size_t i = 0; *hash != 0 && i < line->field_count; i++)
        for (size_t other = 0; other < i; other++)
            if (strcmp(line->fields[i].name, line->fields[other].name) == 0)
                return FAIL(error, RENAME_CLASH, line->fields[i].name);
    return true;
}

static bool read_line(struct series_job *series, struct line_file *file, struct line *line,
                      struct sorted_entry *entry, struct error *error) {
    struct line_header header = {.number = line->number};
    series->entry.size = 0;
    return (line->has_time || FAIL(error, "it has no time")) &&
           (line_file_time(file, line, &entry->time) ||
            FAIL(error, "the time is outside the years 1678 to 2262")) &&
           find_series(series, file, line, &entry->group, error) &&
           rename_fields(&series->job->renames, line, &header.renames, error) &&
           (buffer_append(&series->entry, &header, sizeof header) || FAIL_MEMORY(error)) &&
           series_append_fields(&series->entry, line, error);
}

static void report(struct import_job *job, size_t line, const char *cause) {
    reports_add(&job->reports, &(struct record){.line = line}, NULL, cause, false);
}

static bool take_line(void *context, struct line_file *file, struct line *line, const char *fault) {
    struct series_job *series = context;
    struct import_job *job = series->job;
    struct sorted_entry entry;
    struct error cause;
    if (fault || !read_line(series, file, line, &entry, &cause)) {
        if (!job->failed)
            report(job, line->number, fault ? fault : cause.message);
    } else if (series->entry.size == sizeof(struct line_header)) {
        job->empty++;
    } else {
        entry.bytes = series->entry.data;
        entry.size = (uint32_t)series->entry.size;
        job->failed = !sorter_add(&series->sorter, entry, job->error);
    }
    return job_goes_on(job, "Read");
}

/* Two values that only meet because of a flag or a guess are both wanted. */
static void note_change(void *context, const char *key, bool is_renamed) {
    struct series_job *series = context;
    char name[FIELD_NAME_MAX + 1] = "";
    struct error cause;
    if (!is_renamed && !series->job->source.has_guessed_tags)
        return;
    (void)key_unescape(key, name, sizeof name, &(size_t){0});
    if (is_renamed)
        error_set(&cause, RENAME_CLASH, name);
    else
        error_set(&cause,
                  "an earlier row has the same tags and time, and another \"%.100s\"; export with "
                  "GROUP BY *, or name the tags with --tags",
                  name);
    report(series->job, (size_t)series->line, cause.message);
}

static bool join_line(struct series_job *series, const struct sorted_entry *entry,
                      struct error *error) {
    struct line_header header;
    size_t from = series->row.size;
    memcpy(&header, entry->bytes, sizeof header);
    series->line = header.number;
    return (buffer_append(&series->row, entry->bytes + sizeof header,
                          entry->size - sizeof header) &&
            row_join_add(&series->join, &series->row, from, header.renames)) ||
           FAIL_MEMORY(error);
}

static bool stage_point(struct series_job *series, struct error *error) {
    struct import_job *job = series->job;
    struct error cause;
    if (series->row.size == 0)
        return true;
    if (!series_row_finish(&series->row, row_join_finish(&series->join, &series->row),
                           &series->type, &cause)) {
        report(job, (size_t)series->line, cause.message);
        return true;
    }
    struct id_origin source = source_of_series();
    int64_t ms = row_time(series->row.data);
    /* Equal readings within one millisecond are no repeats. */
    struct point point = {.type = &series->type,
                          .device = series->name.id,
                          .gateway = "",
                          .has_device_time = ms != series->last_ms,
                          .row = series->row.data,
                          .source = &source,
                          .tags = series->last_ms == INT64_MIN ? series->name.tags : NULL};
    if (*series->successor) {
        point.device = series->successor;
        point.source = NULL;
        point.tags = NULL;
    }
    series->last_ms = ms;
    job->good++;
    return staging_add(job->staging, &point, error);
}

static void turn_to(struct series_job *series, uint32_t group) {
    size_t offset;
    memcpy(&offset, series->offsets.data + (group - 1) * sizeof offset, sizeof offset);
    series->successor = (const char *)series->texts.data + offset;
    const char *id = series->successor + strlen(series->successor) + 1;
    const char *measurement = id + strlen(id) + 1;
    stpcpy(series->name.id, id);
    stpcpy(series->name.tags, measurement + strlen(measurement) + 1);
    types_copy_for_series(series->job->types, measurement, &series->type);
    series->last_ms = INT64_MIN;
}

static bool take_entry(void *context, const struct sorted_entry *entry, struct error *error) {
    enum { LINES_BETWEEN_LOOKS = 4096 };
    struct series_job *series = context;
    if (entry->group != series->key.group || entry->time != series->key.time) {
        if (!stage_point(series, error))
            return false;
        if (entry->group != series->key.group)
            turn_to(series, entry->group);
        series->key = *entry;
        if (!series_row_begin(&series->row, entry->time / MS_IN_NS - (entry->time % MS_IN_NS < 0)))
            return FAIL_MEMORY(error);
    }
    if (++series->taken % LINES_BETWEEN_LOOKS == 0) {
        progress_show(&series->job->reports.progress, "Sorted %" PRId64 " of %" PRId64 " lines",
                      series->taken, series->job->records);
        if (interrupt_came())
            return FAIL(error, "interrupted");
    }
    return join_line(series, entry, error);
}

bool series_import(struct import_job *job, struct error *error) {
    struct series_job series = {.job = job,
                                .successors = json_object(),
                                .join = {.note_change = note_change, .context = &series}};
    struct line_file file = {.file = job->source.file};
    /* As rows, years of history would take several times the disk that they took in InfluxDB. */
    job->staging->packs_pages = true;
    bool ok = load_successors(&series, error) && line_file_read(&file, take_line, &series, error) &&
              !job->failed && (job->records > 0 || FAIL(error, "it holds no rows")) &&
              sorter_read(&series.sorter, take_entry, &series, error) &&
              stage_point(&series, error);
    if (file.internal > 0)
        warnings_add(&job->warnings, "the %" PRId64 " lines of the database _internal are left out",
                     file.internal);
    json_decref(series.successors);
    sorter_free(&series.sorter);
    struct int_map *maps[] = {&series.by_key, &series.by_id, &series.contexts};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        int_map_free(maps[i]);
    struct buffer *buffers[] = {&series.texts, &series.offsets, &series.entry, &series.row};
    row_join_free(&series.join);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    return ok;
}
