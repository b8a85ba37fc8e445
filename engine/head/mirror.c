#include "engine/head/mirror.h"
#include "base/thread.h"
#include "schema/values/document.h"

#include <stdlib.h>
#include <string.h>

enum { MALLOC_OVERHEAD = 16 };

struct entry {
    struct ring_location location;
    uint64_t scan; /* the last during which it was known to be there */
    bool is_placed;
    bool is_frozen;
    bool is_removed;
    uint16_t type; /* offsets into `id` */
    uint16_t gateway;
    uint16_t size;
    char id[];
};

static void copy_text(char *out, size_t size, const char *text) {
    *(char *)mempcpy(out, text ? text : "", text ? strnlen(text, size - 1) : 0) = '\0';
}

struct device_record device_record_of(const struct device_identity *device) {
    struct device_record record = {0};
    copy_text(record.id, sizeof record.id, device->id);
    copy_text(record.type, sizeof record.type, device->type);
    copy_text(record.gateway, sizeof record.gateway, device->gateway);
    return record;
}

bool device_record_read(struct device_record *record, const bson_t *document) {
    const char *id = document_text(document, "_id");
    record->is_registered = !bson_has_field(document, DEVICE_REMOVED);
    record->is_frozen = bson_has_field(document, DEVICE_FROZEN);
    record->location = (struct ring_location){0};
    record->is_placed = ring_location_read(&record->location, document);
    copy_text(record->id, sizeof record->id, id);
    copy_text(record->type, sizeof record->type, document_text(document, "type"));
    copy_text(record->gateway, sizeof record->gateway, document_text(document, "gateway"));
    return id && strlen(id) <= DEVICE_ID_MAX;
}

bool device_filter_passes(const struct device_filter *filter, const char *id, const char *type,
                          const char *gateway) {
    return (!filter->type || strcmp(filter->type, type) == 0) &&
           (!filter->gateway || strcmp(filter->gateway, gateway) == 0) &&
           strcmp(id, filter->from) >= filter->excludes_from &&
           (!filter->ids || json_object_get(filter->ids, id)) &&
           (!filter->is_limited || json_object_get(filter->gateways, gateway));
}

static struct entry **entries_of(const struct mirror *mirror) {
    return (struct entry **)(void *)mirror->entries.data;
}

static size_t count_of(const struct mirror *mirror) {
    return mirror->entries.size / sizeof(struct entry *);
}

/* Of the first entry whose id is not before this one. */
static size_t index_of(const struct mirror *mirror, const char *id) {
    size_t low = 0;
    for (size_t high = count_of(mirror); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(entries_of(mirror)[middle]->id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry *entry_at(const struct mirror *mirror, size_t index, const char *id) {
    return index < count_of(mirror) && strcmp(entries_of(mirror)[index]->id, id) == 0
               ? entries_of(mirror)[index]
               : NULL;
}

static void free_entry(struct mirror *mirror, struct entry *entry) {
    mirror->memory -= entry->size;
    free(entry);
}

/* Keeps those of this scan. */
static void sweep(struct mirror *mirror, uint64_t scan) {
    struct entry **entries = entries_of(mirror);
    size_t kept = 0;
    for (size_t i = 0; i < count_of(mirror); i++) {
        if (entries[i]->scan == scan)
            entries[kept++] = entries[i];
        else
            free_entry(mirror, entries[i]);
    }
    mirror->entries.size = kept * sizeof(struct entry *);
}

void mirror_free(struct mirror *mirror) {
    sweep(mirror, UINT64_MAX);
    buffer_free(&mirror->entries);
}

static struct entry *create_entry(struct mirror *mirror, const struct device_record *record) {
    size_t type = strlen(record->id) + 1;
    size_t gateway = type + strlen(record->type) + 1;
    size_t size = sizeof(struct entry) + gateway + strlen(record->gateway) + 1;
    struct entry *entry = mirror->memory + size <= mirror->memory_limit ? malloc(size) : NULL;
    if (!entry)
        return NULL;
    *entry = (struct entry){.location = record->location,
                            .scan = mirror->scans,
                            .is_placed = record->is_placed,
                            .is_frozen = record->is_frozen,
                            .is_removed = !record->is_registered,
                            .type = (uint16_t)type,
                            .gateway = (uint16_t)gateway,
                            .size = (uint16_t)(size + MALLOC_OVERHEAD + sizeof(struct entry *))};
    copy_text(entry->id, sizeof record->id, record->id);
    copy_text(entry->id + type, sizeof record->type, record->type);
    copy_text(entry->id + gateway, sizeof record->gateway, record->gateway);
    mirror->memory += entry->size;
    return entry;
}

/* What a writer has added during a scan is at least as new as what the scan brings. */
static void add(struct mirror *mirror, const struct device_record *record, bool is_scanned) {
    size_t index = index_of(mirror, record->id);
    struct entry *old = entry_at(mirror, index, record->id);
    if (mirror->has_overflowed ||
        (is_scanned && old && old->scan == mirror->scans && !record->is_frozen))
        return;
    struct entry *entry = buffer_reserve(&mirror->entries, sizeof(struct entry *))
                              ? create_entry(mirror, record)
                              : NULL;
    if (!entry) {
        mirror->has_overflowed = true;
        mirror->is_complete = false;
        mirror_free(mirror);
        return;
    }
    struct entry **place = entries_of(mirror) + index;
    if (old) {
        free_entry(mirror, old);
    } else {
        memmove(place + 1, place, (count_of(mirror) - index) * sizeof(struct entry *));
        mirror->entries.size += sizeof(struct entry *);
    }
    *place = entry;
}

void mirror_outdate(struct mirror *mirror) {
    mirror->generation++;
}

bool mirror_wants_scan(struct mirror *mirror) {
    return mirror->scans == 0 || mirror->scanned_generation != mirror->generation;
}

static bool is_current(const struct mirror *mirror) {
    return mirror->is_complete && mirror->scanned_generation == mirror->generation;
}

void mirror_begin_scan(struct mirror *mirror) {
    mutex_lock(&mirror->lock);
    uint64_t generation = mirror->generation;
    mirror->is_complete = mirror->is_complete && mirror->scanned_generation == generation;
    mirror->scanned_generation = generation;
    mirror->has_overflowed = false;
    mirror->scans++;
    mutex_unlock(&mirror->lock);
}

void mirror_add_scanned(struct mirror *mirror, const bson_t *document) {
    struct device_record record;
    if (!device_record_read(&record, document))
        return;
    mutex_lock(&mirror->lock);
    add(mirror, &record, true);
    mutex_unlock(&mirror->lock);
}

void mirror_end_scan(struct mirror *mirror) {
    mutex_lock(&mirror->lock);
    sweep(mirror, mirror->scans);
    mirror->is_complete = !mirror->has_overflowed;
    mirror->has_ended_once = true;
    mutex_unlock(&mirror->lock);
}

void mirror_add_written(struct mirror *mirror, uint64_t generation, const bson_t *document) {
    struct device_record record;
    if (!device_record_read(&record, document))
        return;
    mutex_lock(&mirror->lock);
    /* Otherwise the record may be older than the change, and the scan older than the record. */
    if (generation == mirror->generation)
        add(mirror, &record, false);
    else
        mirror_outdate(mirror);
    mutex_unlock(&mirror->lock);
}

static void copy_entry(const struct entry *entry, struct device_record *record) {
    record->is_registered = true;
    record->is_placed = entry->is_placed;
    record->is_frozen = entry->is_frozen;
    record->location = entry->location;
    copy_text(record->id, sizeof record->id, entry->id);
    copy_text(record->type, sizeof record->type, entry->id + entry->type);
    copy_text(record->gateway, sizeof record->gateway, entry->id + entry->gateway);
}

bool mirror_find(struct mirror *mirror, const char *id, bool must_be_current,
                 struct device_record *record) {
    mutex_lock(&mirror->lock);
    const struct entry *entry = entry_at(mirror, index_of(mirror, id), id);
    bool found = entry && entry->is_placed && !entry->is_frozen && !entry->is_removed &&
                 (!must_be_current || is_current(mirror));
    if (found)
        copy_entry(entry, record);
    mutex_unlock(&mirror->lock);
    return found;
}

enum mirrored mirror_recall(struct mirror *mirror, const char *id, struct device_record *record) {
    mutex_lock(&mirror->lock);
    const struct entry *entry = entry_at(mirror, index_of(mirror, id), id);
    enum mirrored known = entry && !entry->is_removed
                              ? MIRRORED_PRESENT
                              : (is_current(mirror) ? MIRRORED_ABSENT : MIRRORED_UNKNOWN);
    if (known == MIRRORED_PRESENT)
        copy_entry(entry, record);
    mutex_unlock(&mirror->lock);
    return known;
}

static bool list_entry(const struct entry *entry, const struct device_filter *filter,
                       struct buffer *records) {
    if (!entry || entry->is_removed ||
        !device_filter_passes(filter, entry->id, entry->id + entry->type,
                              entry->id + entry->gateway))
        return true;
    if (entry->is_frozen || !buffer_reserve(records, sizeof(struct device_record)))
        return false;
    copy_entry(entry, (struct device_record *)(void *)(records->data + records->size));
    records->size += sizeof(struct device_record);
    return true;
}

static int by_id(const void *a, const void *b) {
    return strcmp(((const struct device_record *)a)->id, ((const struct device_record *)b)->id);
}

bool mirror_list(struct mirror *mirror, const struct device_filter *filter, size_t most,
                 struct buffer *records) {
    size_t before = records->size;
    bool looks_up = filter->ids && json_object_size(filter->ids) < most;
    const char *id;
    json_t *unused;
    mutex_lock(&mirror->lock);
    bool ok = is_current(mirror);
    json_object_foreach (looks_up ? filter->ids : NULL, id, unused)
        ok = ok && list_entry(entry_at(mirror, index_of(mirror, id), id), filter, records);
    for (size_t i = index_of(mirror, filter->from);
         ok && !looks_up && i < count_of(mirror) &&
         records->size - before < most * sizeof(struct device_record);
         i++)
        ok = list_entry(entries_of(mirror)[i], filter, records);
    mutex_unlock(&mirror->lock);
    records->size = ok ? records->size : before;
    if (looks_up && records->size > before)
        qsort(records->data + before, (records->size - before) / sizeof(struct device_record),
              sizeof(struct device_record), by_id);
    return ok;
}
