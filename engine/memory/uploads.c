#include "engine/memory/uploads.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

#include <inttypes.h>
#include <utlist.h>

/* Putting a part in its place moves all that came ahead of it. */
enum { OVERTAKERS_MAX = 1000 };

/* A complete or refused file is remembered for a while, to recognise parts that come late. */
enum upload_state { UPLOAD_OPEN, UPLOAD_COMPLETE, UPLOAD_CLOSED };

struct upload {
    XXH128_hash_t key;
    enum upload_state state;
    bool is_named; /* in by_key */
    size_t count;
    uint64_t first; /* positions */
    uint64_t last;
    struct buffer parts; /* of struct placed_part, by number */
    int64_t size;
    int64_t heard_ms;
    bool was_mixed; /* it is then inspected at its end, or each change would cost the whole file */
    struct assembly_progress progress;
    struct file_facts facts;
    struct upload *prev, *next;
    UT_hash_handle hh;
    char device[DEVICE_ID_MAX + 1];
    char topic[]; /* of its first part */
};

static struct placed_part *parts_of(const struct upload *upload) {
    return (struct placed_part *)(void *)upload->parts.data;
}

static size_t come(const struct upload *upload) {
    return upload->parts.size / sizeof(struct placed_part);
}

static XXH128_hash_t key_of(const struct part *part, const struct message *message) {
    uint64_t seed = XXH3_64bits(part->name, strlen(part->name));
    /* Otherwise a device may go on under another client id. */
    for (const struct id_part *id = part->type->id.parts;
         id < part->type->id.parts + part->type->id.count; id++) {
        const char *sender = id->source == ID_CLIENT ? message->client_id : message->username;
        if (id->source == ID_CLIENT || id->source == ID_USERNAME)
            seed = XXH3_64bits_withSeed(sender, strlen(sender), seed);
    }
    return XXH3_128bits_withSeed(part->topic, strlen(part->topic), seed);
}

static void set_state(struct uploads *uploads, struct upload *upload, enum upload_state state) {
    mutex_lock(&uploads->lock);
    upload->state = state;
    mutex_unlock(&uploads->lock);
}

static void close_upload(struct uploads *uploads, struct upload *upload) {
    set_state(uploads, upload, UPLOAD_CLOSED);
    uploads->memory -= upload->parts.capacity;
    buffer_free(&upload->parts);
    inspection_free(&upload->progress.inspection);
}

static void unname(struct uploads *uploads, struct upload *upload) {
    if (upload->is_named && uploads->by_key)
        HASH_DELETE(hh, uploads->by_key, upload);
    upload->is_named = false;
}

static void destroy(struct uploads *uploads, struct upload *upload) {
    close_upload(uploads, upload);
    unname(uploads, upload);
    mutex_lock(&uploads->lock);
    DL_DELETE(uploads->all, upload);
    mutex_unlock(&uploads->lock);
    uploads->memory -= sizeof *upload + strlen(upload->topic);
    free(upload);
}

static bool report_unfinished(struct uploads *uploads, const struct upload *upload,
                              const char *reason) {
    size_t lacking = 1;
    while (lacking <= come(upload) && parts_of(upload)[lacking - 1].number == lacking)
        lacking++;
    struct error cause;
    error_set(&cause,
              "an unfinished file was given up, as %s: %zu of %zu parts came, and not part %zu",
              reason, come(upload), upload->count, lacking);
    struct message message = {upload->heard_ms, upload->topic, "", "", (const uint8_t *)""};
    if (!rejects_enqueue(uploads->rejects,
                         &(struct reject){upload->last, &message, upload->device, cause.message}))
        return false;
    counter_add(uploads->counters, COUNTER_UPLOADS_EXPIRED, 1);
    return true;
}

/* Complete files give their memory back once they are stored, so they are waited for. */
static bool make_room(struct uploads *uploads) {
    struct upload *upload;
    struct upload *next;
    DL_FOREACH_SAFE (uploads->all, upload, next) {
        if (uploads->memory < uploads->memory_limit || upload->state == UPLOAD_COMPLETE ||
            (upload->state == UPLOAD_OPEN &&
             !report_unfinished(uploads, upload, "too many parts were under way for memory_max")))
            break;
        destroy(uploads, upload);
    }
    return uploads->memory < uploads->memory_limit;
}

static struct upload *begin(struct uploads *uploads, XXH128_hash_t key, size_t count,
                            const char *topic, uint64_t position) {
    struct upload *upload = calloc(1, sizeof *upload + strlen(topic) + 1);
    if (!upload)
        return NULL;
    *upload = (struct upload){key, UPLOAD_OPEN, true, count, position, position};
    memcpy(upload->topic, topic, strlen(topic) + 1);
    HASH_ADD(hh, uploads->by_key, key, sizeof key, upload);
    if (!HASH_WAS_ADDED(upload)) {
        free(upload);
        return NULL;
    }
    uploads->memory += sizeof *upload + strlen(topic);
    mutex_lock(&uploads->lock);
    DL_APPEND(uploads->all, upload);
    mutex_unlock(&uploads->lock);
    return upload;
}

/* Other bytes under a known number: the sender has begun another file, alike up to here. */
static void drop_from(struct upload *upload, size_t index) {
    for (size_t i = index; i < come(upload); i++)
        upload->size -= parts_of(upload)[i].size;
    upload->parts.size = index * sizeof(struct placed_part);
    inspection_free(&upload->progress.inspection);
    upload->progress = (struct assembly_progress){0};
    upload->was_mixed = index > 0;
}

static enum part_outcome refuse_size(struct uploads *uploads, struct error *error) {
    char limit[32];
    format_size(uploads->size_max, limit, sizeof limit);
    error_set(error, "the file is over the limit of %s; raise max_file, or journal_max", limit);
    return PART_REFUSED;
}

/* As the parts come, so that other messages are not held up by a whole file at its end. */
static enum part_outcome inspect(struct uploads *uploads, struct upload *upload,
                                 const struct part *part, struct error *error) {
    struct assembly assembly = {&uploads->reader, parts_of(upload), upload->count};
    struct assembly_progress *progress = &upload->progress;
    enum wrapping_rule rule =
        part->type->format->unwraps ? WRAPPING_IF_IT_LOOKS_SO : WRAPPING_NEVER;
    bool ok = true;
    while (ok && (!upload->was_mixed || come(upload) == upload->count) &&
           progress->inspected < come(upload) &&
           parts_of(upload)[progress->inspected].number == progress->inspected + 1)
        ok = assembly_inspect(&assembly, progress, rule, error);
    buffer_free(&assembly.room);
    journal_reader_close(&uploads->reader);
    if (!ok)
        return assembly.trouble == LOOKUP_TRY_LATER ? PART_TRY_LATER : PART_REFUSED;
    if (upload->size > uploads_sent_max(uploads) || progress->inspection.size > uploads->size_max)
        return refuse_size(uploads, error);
    if (progress->inspected < upload->count)
        return PART_TAKEN;
    return inspection_finish(&progress->inspection, progress->declared, &upload->facts, error)
               ? PART_COMPLETES
               : PART_REFUSED;
}

static size_t place_for(const struct upload *upload, uint32_t number) {
    size_t low = 0;
    for (size_t high = come(upload); low < high;) {
        size_t middle = (low + high) / 2;
        if (parts_of(upload)[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(struct uploads *uploads, struct upload *upload, size_t index,
                   struct placed_part part) {
    size_t before = upload->parts.capacity;
    if (!buffer_append(&upload->parts, &part, sizeof part))
        return false;
    struct placed_part *parts = parts_of(upload);
    memmove(parts + index + 1, parts + index, (come(upload) - 1 - index) * sizeof part);
    parts[index] = part;
    uploads->memory += upload->parts.capacity - before;
    upload->size += part.size;
    upload->last = part.position;
    return true;
}

static enum part_outcome add_part(struct uploads *uploads, struct upload *upload,
                                  const struct part *part, const struct message *message,
                                  uint64_t position, struct error *error) {
    struct placed_part placed = {position, XXH3_64bits(message->payload, message->payload_size),
                                 (uint32_t)part->number, (uint32_t)message->payload_size};
    size_t index = place_for(upload, placed.number);
    bool has_come = index < come(upload) && parts_of(upload)[index].number == placed.number;
    upload->heard_ms = message->arrival_ms;
    mutex_lock(&uploads->lock);
    DL_DELETE(uploads->all, upload);
    DL_APPEND(uploads->all, upload);
    mutex_unlock(&uploads->lock);
    if (has_come && parts_of(upload)[index].hash == placed.hash)
        return upload->last == position ? inspect(uploads, upload, part, error) : PART_NEEDLESS;
    if (has_come && !report_unfinished(uploads, upload, "another took its name"))
        return PART_TRY_LATER;
    if (has_come)
        drop_from(upload, index);
    if (come(upload) - index > OVERTAKERS_MAX) {
        error_set(error, "the file is given up, as more than %d later parts came before this one",
                  OVERTAKERS_MAX);
        return PART_REFUSED;
    }
    return insert(uploads, upload, index, placed) ? inspect(uploads, upload, part, error)
                                                  : PART_TRY_LATER;
}

static bool check_part(const struct part *part, const struct message *message,
                       struct error *error) {
    if (part->number < 1 || part->number > part->count || part->count > PARTS_MAX)
        return FAIL(error,
                    "a part's topic ends in /part/<name>/<number>/<count>, with numbers from 1 to "
                    "the count, which is at most %d",
                    PARTS_MAX);
    return message->sent_size == message->payload_size ||
           FAIL(error,
                "a part of %zu bytes is over the limit; send smaller ones, or raise max_payload",
                message->sent_size);
}

/* `before` is the file that has had the name, or NULL. */
static bool free_name(struct uploads *uploads, struct upload *before) {
    if (before && before->state == UPLOAD_OPEN) {
        if (!report_unfinished(uploads, before, "another took its name"))
            return false;
        close_upload(uploads, before);
    }
    if (before)
        unname(uploads, before);
    return true;
}

enum part_outcome uploads_take(struct uploads *uploads, const struct part *part, const char *device,
                               const struct message *message, uint64_t position,
                               struct file_facts *facts, struct error *error) {
    if (!check_part(part, message, error))
        return PART_REFUSED;
    XXH128_hash_t key = key_of(part, message);
    struct upload *upload;
    HASH_FIND(hh, uploads->by_key, &key, sizeof key, upload);
    if (upload && upload->state == UPLOAD_COMPLETE && upload->last == position) {
        *facts = upload->facts;
        return PART_COMPLETES;
    }
    if (!make_room(uploads))
        return PART_TRY_LATER;
    HASH_FIND(hh, uploads->by_key, &key, sizeof key, upload);
    bool is_known = upload && upload->count == (size_t)part->count;
    if (part->number == 1 && !(is_known && upload->state == UPLOAD_OPEN)) {
        if (!free_name(uploads, upload) ||
            !(upload = begin(uploads, key, (size_t)part->count, message->topic, position)))
            return PART_TRY_LATER;
        text_format(upload->device, sizeof upload->device, "%s", device);
    } else if (!is_known) {
        error_set(error,
                  "no part 1 of %" PRId64 " has come under this name, or it was too long ago",
                  part->count);
        return PART_UNBEGUN;
    } else if (upload->state != UPLOAD_OPEN) {
        return PART_NEEDLESS;
    }
    enum part_outcome outcome = add_part(uploads, upload, part, message, position, error);
    if (outcome == PART_REFUSED)
        close_upload(uploads, upload);
    if (outcome == PART_COMPLETES)
        set_state(uploads, upload, UPLOAD_COMPLETE);
    *facts = upload->facts;
    return outcome;
}

uint64_t uploads_tidy(struct uploads *uploads, int64_t now_ms, uint64_t read_before) {
    uint64_t oldest = UINT64_MAX;
    struct upload *upload;
    struct upload *next;
    DL_FOREACH_SAFE (uploads->all, upload, next) {
        bool is_stale =
            now_ms - MAX_OF(upload->heard_ms, uploads->taking_since_ms) > uploads->timeout_ms;
        if (upload->state == UPLOAD_OPEN && come(upload) < upload->count && is_stale &&
            report_unfinished(uploads, upload, "no part came within upload_timeout")) {
            oldest = MIN_OF(oldest, upload->last);
            destroy(uploads, upload);
            continue;
        }
        if (upload->state == UPLOAD_COMPLETE && upload->last < read_before &&
            !blocks_need(uploads->blocks, upload->device, upload->last))
            close_upload(uploads, upload);
        if (upload->state != UPLOAD_CLOSED)
            oldest = MIN_OF(oldest, upload->first);
        else if (is_stale || !upload->is_named)
            destroy(uploads, upload);
    }
    return oldest;
}

bool uploads_need(const struct uploads *uploads, const struct part *part,
                  const struct message *message, uint64_t position) {
    XXH128_hash_t key = key_of(part, message);
    for (const struct upload *upload = uploads->all; upload; upload = upload->next)
        if (upload->state != UPLOAD_CLOSED && upload->first <= position &&
            position <= upload->last && XXH128_isEqual(upload->key, key))
            return true;
    return false;
}

bool uploads_recall(const struct uploads *uploads, uint64_t position, struct file_facts *facts) {
    const struct upload *upload = uploads->all;
    while (upload && !(upload->state == UPLOAD_COMPLETE && upload->last == position))
        upload = upload->next;
    if (upload)
        *facts = upload->facts;
    return upload != NULL;
}

enum lookup uploads_copy_parts(struct uploads *uploads, uint64_t position, struct buffer *parts) {
    enum lookup found = LOOKUP_GONE;
    const struct upload *upload;
    parts->size = 0;
    mutex_lock(&uploads->lock);
    DL_FOREACH (uploads->all, upload)
        if (upload->state == UPLOAD_COMPLETE && upload->last == position)
            found = buffer_append(parts, upload->parts.data, upload->parts.size) ? LOOKUP_FOUND
                                                                                 : LOOKUP_TRY_LATER;
    mutex_unlock(&uploads->lock);
    return found;
}

void uploads_free(struct uploads *uploads) {
    struct upload *upload;
    struct upload *next;
    DL_FOREACH_SAFE (uploads->all, upload, next)
        destroy(uploads, upload);
}
