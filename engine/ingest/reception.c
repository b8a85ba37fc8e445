#include "engine/ingest/reception.h"

#include "base/clock.h"
#include "engine/store/rejects/rejects.h"
#include "schema/types/part.h"

enum { SLICE_MAX = 1024 * 1024, OVERSIZED_KEPT = 1024, ANNOUNCEMENTS_DIVISOR = 64 };

bool reception_open(struct reception *reception, const struct options *options,
                    const struct uploads *uploads, bool is_subscriber, struct error *error) {
    /* A message that can never fit would have its publisher disconnected for ever. */
    reception->max_payload = (size_t)MIN_OF(options->max_payload, options->journal_max / 4);
    reception->kept_max = (size_t)MIN_OF(MIN_OF(options->memory_max / 32, options->journal_max / 4),
                                         REJECT_PAYLOAD_MAX);
    reception->slice_size =
        MIN_OF(reception->max_payload, (size_t)MIN_OF(options->max_file, SLICE_MAX));
    reception->file_size_max = uploads_sent_max(uploads);
    reception->announcements.memory_limit =
        is_subscriber ? 0 : (size_t)options->memory_max / ANNOUNCEMENTS_DIVISOR;
    reception->deny_invalid = options->on_invalid == ON_INVALID_DENY;
    reception->drop_when_full = options->on_full == ON_FULL_DROP;
    return !is_subscriber || (reception->receipts = receipts_open(
                                  journal_folder(reception->journal), options->database, error));
}

void reception_close(struct reception *reception) {
    retained_duplicates_close(reception->duplicates);
    receipts_close(reception->receipts);
    announcements_free(&reception->announcements);
}

static bool decode_now(struct reception *reception, const struct types *types,
                       const struct message *message, bool (*accept)(void *, const struct point *),
                       struct decode_result *result) {
    prototypes_hold(reception->prototypes);
    bool decoded = decode_message(
        types, message,
        &(struct point_sink){accept, NULL, prototypes_for_sink(reception->prototypes)}, result);
    prototypes_release(reception->prototypes);
    return decoded;
}

static bool is_invalid(struct reception *reception, const struct types *types,
                       const struct message *message) {
    struct decode_result result;
    return decode_now(reception, types, message, NULL, &result) && result.points == 0 &&
           result.problems.count > 0 && !result.lacks_birth;
}

static bool may_repeat(void *context, const struct point *point) {
    (void)context;
    return point_may_repeat(point);
}

static bool is_redelivered(struct reception *reception, const struct types *types,
                           const struct message *message, uint64_t receipt) {
    struct decode_result result;
    enum receipt_match match = receipts_find(reception->receipts, receipt);
    /* A reading with a device time is a repeat by its content alone. */
    bool is_timed = match != RECEIPT_NONE && message->payload_size <= reception->max_payload &&
                    decode_now(reception, types, message, may_repeat, &result) && result.points > 0;
    bool is_repeat = is_timed || (match == RECEIPT_OF_PACKET && message->is_duplicate);
    counter_add(reception->counters, COUNTER_REPEATS,
                is_timed ? (int64_t)result.points : is_repeat);
    return is_repeat;
}

static bool is_part(const struct types *types, const struct message *message) {
    struct part part;
    return part_parse(types, message->topic, &part);
}

static bool is_large_file(struct reception *reception, const struct types *types,
                          const struct message *message) {
    if (message->payload_size <= reception->slice_size ||
        strlen(message->topic) > PART_TOPIC_MAX / 2 || is_part(types, message))
        return false;
    const struct device_type *type = types_route_file(types, message->topic);
    return type && format_takes_as_file(type->format, message->payload, message->payload_size);
}

struct slicing {
    const struct message *whole;
    size_t size;
    size_t count;
    char topic[PART_TOPIC_MAX];
};

static bool make_slice(void *context, size_t index, struct message *slice) {
    struct slicing *slicing = context;
    size_t offset = index * slicing->size;
    *slice = *slicing->whole;
    slice->topic = slicing->topic;
    slice->payload += offset;
    slice->sent_size = slice->payload_size = MIN_OF(slicing->size, slice->payload_size - offset);
    return part_format_topic(slicing->whole->topic, "", (int64_t)index + 1, (int64_t)slicing->count,
                             slicing->topic);
}

/* A large file is journalled as if it had come in parts, so that no thread of ours holds it whole.
 */
static bool append_slices(struct reception *reception, const struct message *message) {
    size_t size = reception->slice_size;
    struct slicing slicing = {message, size, (message->payload_size + size - 1) / size};
    return journal_append_all(reception->journal, slicing.count, make_slice, &slicing);
}

enum verdict reception_submit(struct reception *reception, struct message *message, int qos) {
    if (message->topic[0] == '$' && !reception->receipts)
        retained_duplicates_note_announcement(
            &reception->duplicates, journal_folder(reception->journal), message, reception->log);
    const struct types *types = catalog_for_host(reception->catalog);
    bool is_former = false;
    const struct route *route = types_route(types, message->topic, NULL);
    if (route)
        announcements_follow(&reception->announcements, route, message);
    if (!route && !is_part(types, message)) {
        unmatched_topics_note(reception->unmatched_topics, message->topic);
        if (!catalog_took_formerly(reception->catalog, message->topic))
            return VERDICT_PASS;
        is_former = true;
    }
    message->arrival_ms = clock_wall_ms();
    message->sent_size = message->payload_size;
    if (message->is_retained && retained_duplicates_recognise(reception->duplicates, message)) {
        counter_add(reception->counters, COUNTER_REPEATS, 1);
        /* It may be a reading after all. Without room, it is only counted. */
        message->is_copy = true;
        if (route && message->payload_size <= reception->slice_size)
            (void)!journal_append(reception->journal, message);
        return VERDICT_PASS;
    }
    bool is_file = is_large_file(reception, types, message);
    bool sliced = is_file && (int64_t)message->payload_size <= reception->file_size_max;
    message->is_oversized = !sliced && (is_file || message->payload_size > reception->max_payload);
    /* Files and their parts cannot be replayed. */
    if (message->is_oversized &&
        (is_file || message->payload_size > reception->kept_max || is_part(types, message)))
        message->payload_size = OVERSIZED_KEPT;
    bool gets_receipt = reception->receipts && qos > 0;
    uint64_t receipt = gets_receipt ? receipts_make(reception->receipts, message) : 0;
    if (gets_receipt && is_redelivered(reception, types, message, receipt))
        return VERDICT_PASS;
    /* A denied message is journalled all the same, so that the admin finds it in `rejects`. */
    bool denied = reception->deny_invalid && !is_former && !sliced && !is_part(types, message) &&
                  is_invalid(reception, types, message);
    bool journalled =
        sliced ? append_slices(reception, message) : journal_append(reception->journal, message);
    if (journalled && message->is_retained)
        retained_duplicates_note_journalled(reception->duplicates, message);
    if (journalled && gets_receipt)
        receipts_add(reception->receipts, receipt);
    bool refused = !journalled && !denied && qos > 0 && !reception->drop_when_full;
    if (journalled)
        counter_add(reception->counters, COUNTER_RECEIVED, 1);
    else
        counter_add(reception->counters, refused ? COUNTER_REFUSED : COUNTER_DROPPED, 1);
    if (refused)
        return VERDICT_FULL;
    return denied ? VERDICT_DENY : VERDICT_PASS;
}

struct disconnect {
    struct reception *reception;
    struct message message;
};

static void append_disconnect(void *context, const char *topic) {
    struct disconnect *disconnect = context;
    disconnect->message.topic = topic;
    disconnect->message.arrival_ms = clock_wall_ms();
    if (!journal_append(disconnect->reception->journal, &disconnect->message))
        counter_add(disconnect->reception->counters, COUNTER_DROPPED, 1);
}

void reception_note_disconnect(struct reception *reception, const char *client_id,
                               const char *username) {
    announcements_end(
        &reception->announcements, client_id, append_disconnect,
        &(struct disconnect){
            .reception = reception,
            .message = {.client_id = client_id, .username = username, .is_disconnect = true}});
}

bool reception_sync(struct reception *reception) {
    bool ok = journal_sync(reception->journal, &reception->sync_failures);
    /* The broker must send again what the disk may have lost, and that is then no repeat. */
    if (!ok)
        receipts_clear(reception->receipts);
    return ok;
}

bool reception_has_room(struct reception *reception) {
    return reception->drop_when_full || journal_has_room(reception->journal);
}

void reception_expect_redelivery(struct reception *reception, bool expected) {
    (expected ? receipts_expect_again : receipts_clear)(reception->receipts);
}

void reception_note_all_acknowledged(struct reception *reception) {
    if (!receipts_are_expected(reception->receipts))
        receipts_clear(reception->receipts);
}
