#include "engine/admin/staging/staging.h"

#include "base/buffer.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "engine/admin/sweep.h"
#include "engine/head/mirror.h"
#include "schema/values/document.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"
#include "schema/values/tags.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>

/* In the spool, each row has this before it and its size behind it. */
struct entry {
    struct staged_device *device;
    uint32_t has_device_time;
    uint32_t size;
};

bool staging_open(struct staging *staging, const struct options *options, struct mongo_link *link,
                  const struct log *log, struct error *error) {
    staging->log = log;
    staging->files.bundler.link = link;
    staging->devices_max = options->max_devices;

    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/ringstore-XXXXXX", scratch_folder());
    if (!mkdtemp(path))
        return FAIL_SYSTEM(error, errno, "cannot create %s; TMPDIR chooses the place", path);
    memcpy(staging->folder, path, sizeof path);
    return scratch_open(&staging->spool, error) &&
           (staging->prototypes = prototypes_open(NULL, log, error)) &&
           (!link || prototypes_refresh(staging->prototypes, link, error));
}

FILE *staging_scratch_file(const struct staging *staging, struct error *error) {
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/scratch", staging->folder);
    FILE *file = fopen(path, "w+e");
    if (file && remove(path) == 0)
        return file;
    error_set_system(error, errno, "cannot create %s", path);
    if (file)
        (void)fclose(file);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void free_device(struct staged_device *device) {
    free(device->own_type);
    free(device->tags);
    free(device->gateway);
    free(device->source);
    buffer_free(&device->sorted);
    buffer_free(&device->imports);
    free(device);
}

static void reclaim_files(struct staging *staging) {
    struct sweep sweep = {staging->files.bundler.link};
    struct error error;
    bool ok = staged_files_release(&staging->files, &error);
    for (const struct staged_device *device = staging->devices; ok && device;
         device = device->hh.next)
        ok = !device->has_files || sweep_device(&sweep, device->id, &error);
    if (!ok)
        log_write(staging->log, LOG_LEVEL_WARNING, "unused files are left for a later sweep: %s",
                  error.message);
}

void staging_close(struct staging *staging) {
    if (staging->files.bundler.journal != 0 && !staging->may_still_write)
        reclaim_files(staging);
    staged_files_free(&staging->files);
    HASH_DESTROY(staging->devices, free_device);
    prototypes_close(staging->prototypes);
    json_decref(staging->sources);
    scratch_close(&staging->spool);
    if (staging->folder[0] && nftw(staging->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
        log_write(staging->log, LOG_LEVEL_WARNING, "%s could not be removed", staging->folder);
}

struct staged_device *staging_find(const struct staging *staging, const char *device) {
    struct staged_device *found;
    HASH_FIND_STR(staging->devices, device, found);
    return found;
}

/* If MongoDB fails here, storing will too. */
static source_hash find_recorded_source(struct staging *staging, const char *device) {
    struct mongo_link *link = staging->files.bundler.link;
    json_t *known = json_object_get(staging->sources, device);
    bson_t *record = NULL;
    if (known || !link ||
        !mongo_find_one(link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(device)), NULL, &record,
                        &(struct error){""}))
        return (source_hash)json_integer_value(known);
    struct device_record read;
    source_hash source = record && device_record_read(&read, record)
                             ? device_record_source(&read, staging->types)
                             : 0;
    bson_destroy(record);
    if (staging->sources || (staging->sources = json_object()))
        (void)json_object_set_new_nocheck(staging->sources, device, json_integer(source));
    return source;
}

static source_hash find_source(void *staging, const char *device) {
    source_hash recorded = find_recorded_source(staging, device);
    const struct staged_device *staged = staging_find(staging, device);
    return recorded || !staged ? recorded : source_hash_of_text(staged->source);
}

struct id_holders staging_holders(struct staging *staging) {
    return (struct id_holders){.find = find_source, .context = staging};
}

static struct staged_device *add_device(struct staging *staging, const struct point *point) {
    size_t length = strlen(point->device);
    struct staged_device *device = calloc(1, sizeof *device + length + 1);
    if (!device)
        return NULL;
    memcpy(device->id, point->device, length + 1);
    device->type = point->type;
    /* Its type lasts only as long as its point. */
    if (point->type->is_copy) {
        if (!(device->type = device->own_type = malloc(sizeof *device->own_type))) {
            free(device);
            return NULL;
        }
        *device->own_type = *point->type;
    }

    device->last_ms = row_time(point->row);
    device->times = device->unchecked = EMPTY_RANGE;
    if ((device->gateway = strdup(point->gateway)) &&
        (device->source = strdup(point->source ? point->source->text : "")))
        HASH_ADD_KEYPTR(hh, staging->devices, device->id, length, device);
    if (HASH_WAS_ADDED(device))
        return device;
    free_device(device);
    return NULL;
}

static bool follow_tags(struct staged_device *device, const char *given) {
    if (!given || tags_include(device->tags ? device->tags : "", given))
        return true;
    char tags[TAGS_SIZE];
    stpcpy(tags, device->tags ? device->tags : "");
    tags_update(tags, given);
    free(device->tags);
    return (device->tags = strdup(tags)) != NULL;
}

static bool fail_spool(const struct staging *staging, struct error *error) {
    return FAIL_SYSTEM(error, errno, "cannot keep the points in %s; TMPDIR chooses the place",
                       staging->folder);
}

bool staging_add(struct staging *staging, const struct point *point, struct error *error) {
    return staging_add_from(staging, point, NULL, error);
}

bool staging_add_from(struct staging *staging, const struct point *given,
                      const struct file_source *source, struct error *error) {
    struct point copy = *given;
    const struct point *point = &copy;
    struct staged_device *device = staging_find(staging, point->device);
    if (!device && HASH_COUNT(staging->devices) >= staging->devices_max)
        return FAIL(error, "more than %" PRId64 " devices; raise --max-devices",
                    staging->devices_max);
    if ((!device && !(device = add_device(staging, point))) || !follow_tags(device, point->tags))
        return FAIL_MEMORY(error);
    uint64_t marker = row_is_marker(point->row) ? marker_hash(point->row) : 0;
    if (marker != 0 && marker == device->last_marker)
        return true;
    device->last_marker = marker;
    device->markers += marker != 0;
    device->has_files = device->has_files || point->expects_files;
    if (point->expects_files && !staged_files_add(&staging->files, &copy, source, error))
        return false;
    device->step_ms = row_time(point->row) - device->last_ms;
    device->last_ms = row_time(point->row);
    device->falls = device->falls || device->step_ms < 0;
    device->hash += row_hash(point->row);
    time_range_add(&device->times, device->last_ms);
    device->count++;
    staging->count++;
    staging->rises += device->step_ms > 0;
    staging->falls += device->step_ms < 0;
    struct entry entry = {device, point->has_device_time, (uint32_t)row_size(point->row)};
    return scratch_write(&staging->spool, &entry, sizeof entry, error) &&
           scratch_write(&staging->spool, point->row, entry.size, error) &&
           scratch_write(&staging->spool, &entry.size, sizeof entry.size, error);
}

/* From the end of an entry to its start. */
static bool step_back(FILE *spool, off_t *end) {
    uint32_t size;
    *end -= (off_t)sizeof size;
    if (fseeko(spool, *end, SEEK_SET) != 0 || fread(&size, sizeof size, 1, spool) != 1)
        return false;
    *end -= (off_t)(sizeof(struct entry) + size);
    return fseeko(spool, *end, SEEK_SET) == 0;
}

bool staging_read(struct staging *staging, staged_visitor *visit, void *context,
                  struct error *error) {
    FILE *spool = staging->spool.file;
    bool backwards = staging_is_backwards(staging);
    if (fflush(spool) != 0 || fseeko(spool, 0, backwards ? SEEK_END : SEEK_SET) != 0)
        return fail_spool(staging, error);
    off_t end = ftello(spool);
    struct buffer row = {0};
    bool ok = true;
    for (int64_t number = 0; ok && number < staging->count; number++) {
        struct entry entry = {0};
        if (interrupt_came())
            ok = FAIL(error, "interrupted");
        else if ((backwards && !step_back(spool, &end)) ||
                 (fread_unlocked)(&entry, sizeof entry, 1, spool) != 1 ||
                 !buffer_reserve(&row, entry.size + sizeof entry.size) ||
                 (fread_unlocked)(row.data, entry.size + sizeof entry.size, 1, spool) != 1)
            ok = fail_spool(staging, error);
        else
            ok = visit(context,
                       &(struct staged_point){entry.device, number, entry.has_device_time, row.data,
                                              (size_t)end + sizeof entry},
                       error);
        end += backwards ? 0 : (off_t)(sizeof entry + entry.size + sizeof entry.size);
    }
    buffer_free(&row);
    return ok;
}

struct staged_point staging_point_at(const struct staging *staging, size_t offset) {
    struct entry entry;
    memcpy(&entry, staging->spool.bytes + offset - sizeof entry, sizeof entry);
    return (struct staged_point){entry.device, -1, entry.has_device_time,
                                 staging->spool.bytes + offset, offset};
}
