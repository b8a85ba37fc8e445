#include "bridge/media/uploads.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "schema/formats/format.h"

#include <inttypes.h>
#include <utlist.h>

/* A complete or refused file is remembered for a while, to recognise parts that come late. */
enum upload_state { UPLOAD_OPEN, UPLOAD_COMPLETE, UPLOAD_CLOSED };

struct upload {
    XXH128_hash_t key;
    enum upload_state state;
    bool is_named; /* in by_key */
    struct placed_part *parts;
    size_t count;
    size_t missing;
    int64_t size;
    uint64_t first; /* positions */
    uint64_t last;
    int64_t heard_ms;
    struct file_facts facts;
    struct upload *prev, *next;
    UT_hash_handle hh;
    char topic[]; /* of its first part */
};

static XXH128_hash_t key_of(const struct part *part, const struct message *message) {
    uint64_t seed = XXH3_64bits(part->name, strlen(part->name));
    /* Otherwise a device may go on under another client id. */
    for (const struct id_part *id = part->type->id; id < part->type->id + part->type->id_count;
         id++) {
        const char *sender = id->source == ID_CLIENT ? message->client_id : message->username;
        if (id->source == ID_CLIENT || id->source == ID_USERNAME)
            seed = XXH3_64bits_withSeed(sender, strlen(sender), seed);
    }
    return XXH3_128bits_withSeed(part->topic, strlen(part->topic), seed);
}

static void close_upload(struct uploads *uploads, struct upload *upload) {
    mutex_lock(&uploads->lock);
    uploads->memory -= upload->parts ? upload->count * sizeof *upload->parts : 0;
    free(upload->parts);
    upload->parts = NULL;
    upload->state = UPLOAD_CLOSED;
    mutex_unlock(&uploads->lock);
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
    size_t lacking = 0;
    while (upload->parts[lacking].position != 0)
        lacking++;
    struct error cause;
    error_set(&cause,
              "an unfinished file was given up, as %s: %zu of %zu parts came, and not part %zu",
              reason, upload->count - upload->missing, upload->count, lacking + 1);
    struct message message = {upload->heard_ms, upload->topic, "", "", (const uint8_t *)""};
    if (!rejects_enqueue(uploads->rejects,
                         &(struct reject){upload->last, &message, "", cause.message}))
        return false;
    counter_add(uploads->counters, COUNTER_UPLOADS_EXPIRED, 1);
    return true;
}

static struct upload *begin(struct uploads *uploads, XXH128_hash_t key, size_t count,
                            const char *topic, uint64_t position) {
    struct upload *upload = calloc(1, sizeof *upload + strlen(topic) + 1);
    if (!upload)
        return NULL;
    *upload =
        (struct upload){key,   UPLOAD_OPEN,      true, calloc(count, sizeof *upload->parts), count,
                        count, .first = position};
    memcpy(upload->topic, topic, strlen(topic) + 1);
    if (upload->parts)
        HASH_ADD(hh, uploads->by_key, key, sizeof key, upload);
    if (!HASH_WAS_ADDED(upload)) {
        free(upload->parts);
        free(upload);
        return NULL;
    }
    uploads->memory += sizeof *upload + strlen(topic) + count * sizeof *upload->parts;
    mutex_lock(&uploads->lock);
    DL_APPEND(uploads->all, upload);
    mutex_unlock(&uploads->lock);
    return upload;
}

/* Other bytes under a known number: the sender has begun another file, alike up to here. */
static void drop_from(struct upload *upload, size_t index) {
    for (; index < upload->count; index++) {
        upload->missing += upload->parts[index].position != 0;
        upload->size -= upload->parts[index].size;
        upload->parts[index] = (struct placed_part){0};
    }
}

static enum part_outcome refuse_size(struct uploads *uploads, struct upload *upload,
                                     struct error *error) {
    char limit[32];
    format_size(uploads->size_max, limit, sizeof limit);
    error_set(error, "the file is over the limit of %s; raise max_file, or journal_max", limit);
    close_upload(uploads, upload);
    return PART_REFUSED;
}

static enum part_outcome complete(struct uploads *uploads, struct upload *upload,
                                  const struct part *part, struct error *error) {
    struct assembly assembly = {&uploads->reader, upload->parts, upload->count};
    bool whole = assembly_inspect(
        &assembly, part->type->format->unwraps ? WRAPPING_IF_IT_LOOKS_SO : WRAPPING_NEVER,
        &upload->facts, error);
    buffer_free(&assembly.room);
    journal_reader_close(&uploads->reader);
    if (assembly.trouble == LOOKUP_TRY_LATER)
        return PART_TRY_LATER;
    if (whole && upload->facts.size > uploads->size_max)
        return refuse_size(uploads, upload, error);
    if (!whole) {
        close_upload(uploads, upload);
        return PART_REFUSED;
    }
    mutex_lock(&uploads->lock);
    upload->state = UPLOAD_COMPLETE;
    mutex_unlock(&uploads->lock);
    return PART_COMPLETES;
}

static enum part_outcome add_part(struct uploads *uploads, struct upload *upload,
                                  const struct part *part, const struct message *message,
                                  uint64_t position, struct error *error) {
    struct placed_part *place = &upload->parts[part->number - 1];
    uint64_t hash = XXH3_64bits(message->payload, message->payload_size);
    if (place->position != 0 && place->hash != hash) {
        if (upload->missing > 0 && !report_unfinished(uploads, upload, "another took its name"))
            return PART_TRY_LATER;
        drop_from(upload, (size_t)part->number - 1);
    }
    upload->heard_ms = message->arrival_ms;
    if (place->position != 0 && place->position != position)
        return PART_NEEDLESS;
    if (place->position == 0) {
        *place = (struct placed_part){position, hash, (uint32_t)message->payload_size};
        upload->size += place->size;
        upload->missing--;
        upload->last = position;
    }
    if (upload->size > uploads_sent_max(uploads))
        return refuse_size(uploads, upload, error);
    return upload->missing == 0 ? complete(uploads, upload, part, error) : PART_TAKEN;
}

static bool check_part(const struct part *part, const struct message *message,
                       struct error *error) {
    if (part->number < 1 || part->number > part->count || part->count > PARTS_MAX)
        return FAIL(error,
                    "a part's topic ends in /part/<name>/<number>/<count>, with numbers from 1 to "
                    "the count, which is at most %d",
                    PARTS_MAX);
    return message->sent_size == message->payload_size ||
           FAIL(error, "a part of %zu bytes is over the limit; raise max_payload",
                message->sent_size);
}

static enum part_outcome start_over(struct uploads *uploads, struct upload **upload,
                                    const struct part *part, const struct message *message,
                                    uint64_t position, struct error *error) {
    if (*upload && (*upload)->state == UPLOAD_OPEN) {
        if ((*upload)->missing > 0 && !report_unfinished(uploads, *upload, "another took its name"))
            return PART_TRY_LATER;
        close_upload(uploads, *upload);
    }
    if (*upload)
        unname(uploads, *upload);
    size_t count = (size_t)part->count;
    if (uploads->memory + count * sizeof(struct placed_part) > uploads->memory_limit) {
        error_set(error, "too many parts are under way; send larger ones, or raise memory_max");
        return PART_REFUSED;
    }
    *upload = begin(uploads, key_of(part, message), count, message->topic, position);
    return *upload ? PART_TAKEN : PART_TRY_LATER;
}

enum part_outcome uploads_take(struct uploads *uploads, const struct part *part,
                               const struct message *message, uint64_t position,
                               struct file_facts *facts, struct error *error) {
    if (!check_part(part, message, error))
        return PART_REFUSED;
    XXH128_hash_t key = key_of(part, message);
    struct upload *upload;
    HASH_FIND(hh, uploads->by_key, &key, sizeof key, upload);
    bool is_known = upload && upload->count == (size_t)part->count;
    enum part_outcome outcome = PART_TAKEN;
    if (is_known && upload->state == UPLOAD_COMPLETE && upload->last == position)
        outcome = PART_COMPLETES;
    else if (part->number == 1 && !(is_known && upload->state == UPLOAD_OPEN))
        outcome = start_over(uploads, &upload, part, message, position, error);
    else if (!is_known)
        outcome = PART_UNBEGUN;
    else if (upload->state != UPLOAD_OPEN)
        outcome = PART_NEEDLESS;

    if (outcome == PART_TAKEN)
        outcome = add_part(uploads, upload, part, message, position, error);
    if (outcome == PART_COMPLETES)
        *facts = upload->facts;
    if (outcome == PART_UNBEGUN)
        error_set(error,
                  "no part 1 of %" PRId64 " has come under this name, or it was too long ago",
                  part->count);
    return outcome;
}

uint64_t uploads_tidy(struct uploads *uploads, int64_t now_ms, uint64_t stored_before,
                      bool journal_is_short) {
    uint64_t oldest = stored_before;
    struct upload *upload;
    struct upload *next;
    DL_FOREACH_SAFE (uploads->all, upload, next) {
        bool is_stale =
            now_ms - MAX_OF(upload->heard_ms, uploads->started_ms) > uploads->timeout_ms;
        bool is_in_the_way =
            journal_is_short && upload->first < oldest && stored_before > upload->last;
        if (upload->state == UPLOAD_OPEN && upload->missing > 0 && (is_stale || is_in_the_way) &&
            report_unfinished(uploads, upload,
                              is_stale ? "no part came within upload_timeout"
                                       : "the journal needed its room")) {
            oldest = MIN_OF(oldest, upload->last);
            destroy(uploads, upload);
            continue;
        }
        if (upload->state == UPLOAD_COMPLETE && upload->last < stored_before)
            close_upload(uploads, upload);
        if (upload->state != UPLOAD_CLOSED)
            oldest = MIN_OF(oldest, upload->first);
        else if (is_stale || !upload->is_named || uploads->memory > uploads->memory_limit / 2)
            destroy(uploads, upload);
    }
    return oldest;
}

enum lookup uploads_copy_parts(struct uploads *uploads, uint64_t position, struct buffer *parts) {
    enum lookup found = LOOKUP_GONE;
    const struct upload *upload;
    parts->size = 0;
    mutex_lock(&uploads->lock);
    DL_FOREACH (uploads->all, upload)
        if (upload->state == UPLOAD_COMPLETE && upload->last == position)
            found = buffer_append(parts, upload->parts, upload->count * sizeof *upload->parts)
                        ? LOOKUP_FOUND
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
