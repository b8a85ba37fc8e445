#include "engine/ingest/intake.h"

#include "base/text.h"
#include "engine/ingest/carrier.h"
#include "engine/ingest/choice.h"
#include "schema/decode/posted.h"
#include "schema/values/marker.h"

enum { NEW_BLOCK_SIZE = 1024, MEASURE_EVERY = 256 * 1024 };

typedef bool point_adder(struct blocks *, const struct point *, uint64_t, int64_t);

static bool is_of_this_run(const struct intake *intake) {
    return intake->position >= journal_first_of_run(intake->journal);
}

/* Gives the point's files their ids first. */
static bool add_point(struct intake *intake, struct point *point, point_adder *add) {
    if (point->expects_files) {
        intake->named.size = 0;
        if (!buffer_append(&intake->named, point->row, row_size(point->row)) ||
            !blocks_name_files(intake->blocks, point, intake->named.data))
            return false;
        point->row = intake->named.data;
    }
    return add(intake->blocks, point, intake->position, intake->message->arrival_ms);
}

static bool has_memory_for(struct intake *intake, const struct point *point) {
    intake->unmeasured += NEW_BLOCK_SIZE + row_size(point->row);
    if (intake->unmeasured < MEASURE_EVERY || intake->points_met == intake->points_taken)
        return true;
    intake->unmeasured = 0;
    return blocks_have_room(intake->blocks);
}

static bool is_foreign(struct intake *intake, const char *gateway, const char *device,
                       uint64_t *owner) {
    uint64_t hash = id_hash(gateway);
    *owner = owners_find(intake->owners, hash);
    return *owner &&
           owners_differ(intake->owners, hash, blocks_find_gateway(intake->blocks, device));
}

static void tell_observers(struct intake *intake, const struct point *point) {
    uint64_t owner;
    if (row_is_marker(point->row) || is_foreign(intake, point->gateway, point->device, &owner))
        return;
    observers_tell(intake->observers,
                   &(struct heard_point){point, intake->message->arrival_ms, owner,
                                         is_of_this_run(intake), intake->position});
}

/* A marker must not make a device. */
static bool is_wanted(struct intake *intake, const struct point *point) {
    struct device_record record;
    return !row_is_marker(point->row) ||
           blocks_find_source(intake->blocks, point->device, &(source_hash){0}) ||
           mirror_recall(intake->mirror, point->device, &record) != MIRRORED_ABSENT;
}

static bool accept_point(void *context, const struct point *given) {
    struct intake *intake = context;
    if (intake->points_met >= intake->points_taken && is_wanted(intake, given)) {
        struct point point = *given;
        observers_expect(intake->observers, point.device);
        if (!has_memory_for(intake, &point) || !add_point(intake, &point, blocks_add))
            return false;
        if (intake->lacks_block && point.source->text[0])
            device_notes_put_source(&intake->device_notes, point.device, point.source->hash);
        tell_observers(intake, &point);
    }
    intake->points_met++;
    return true;
}

static bool enqueue_reject(struct intake *intake, const struct message *message,
                           const struct decode_result *result) {
    /* The mended arrival, but the topic of a part and not that of its file. */
    struct message kept = *intake->message;
    kept.arrival_ms = message->arrival_ms;
    return rejects_enqueue(
        intake->rejects,
        &(struct reject){intake->position, &kept, result->device, result->problems.first.message,
                         result->points > 0,
                         result->type ? result->type->id_needs_payload
                                      : text_after(message->topic, POSTED_LINES) != NULL});
}

static const struct birth *find_birth(void *context, const struct sparkplug_address *sender) {
    const struct intake *intake = context;
    const struct birth_version *version = births_find(
        &intake->nodes->births, sender, (struct message_stamp){.position = intake->position});
    return version ? version->birth : NULL;
}

/* A device that a broker fed before sources were recorded belongs to that of its type. */
static source_hash find_source(void *context, const char *device) {
    struct intake *intake = context;
    struct device_record record;
    source_hash source = 0;
    if (blocks_find_source(intake->blocks, device, &source))
        return source;
    intake->lacks_block = true;
    if (mirror_recall(intake->mirror, device, &record) != MIRRORED_PRESENT)
        return intake->mirror->has_ended_once
                   ? 0
                   : device_notes_find_source(&intake->device_notes, device);
    return device_record_source(&record, intake->catalog->types);
}

static int64_t find_offset(void *context, const char *device, int64_t local_ms,
                           int64_t arrival_ms) {
    struct intake *intake = context;
    return device_notes_find_offset(&intake->device_notes, device, local_ms, arrival_ms,
                                    intake->was_read);
}

static struct point_sink sink_for(struct intake *intake,
                                  bool (*accept)(void *, const struct point *)) {
    return (struct point_sink){.accept = accept,
                               .context = intake,
                               .own = prototypes_for_sink(intake->prototypes),
                               .find_birth = find_birth,
                               .holders = {.find = find_source, .context = intake},
                               .offsets = {.find = find_offset, .context = intake},
                               .takes_markers = true};
}

/* Without memory for the marker, the values go on holding. */
static void end_values(struct intake *intake, const struct life_sign *sign, const char *device,
                       point_adder *add) {
    struct marker marker = marker_for_all(intake->arrival_ms);
    struct point point = {.type = sign->type,
                          .device = device,
                          .gateway = sign->gateway,
                          .row = marker.row,
                          .source = &sign->source,
                          .counters = prototype_counters(sign->type->prototype)};
    if (is_wanted(intake, &point))
        (void)!add_point(intake, &point, add);
}

struct telling {
    struct intake *intake;
    const struct life_sign *sign;
};

static void tell_sign(void *context, const char *device) {
    const struct telling *telling = context;
    struct intake *intake = telling->intake;
    const struct life_sign *sign = telling->sign;
    if (sign->said == AVAILABILITY_UNSAID ||
        is_foreign(intake, sign->gateway, device, &(uint64_t){0}))
        return;
    presence_declare(intake->presence, device,
                     (struct presence_word){sign->said == AVAILABILITY_ON, sign->type->interval_ms,
                                            intake->message->arrival_ms, intake->position});
    if (sign->said == AVAILABILITY_OFF)
        end_values(intake, sign, device, blocks_add);
}

static void follow_life(struct intake *intake, const struct message *message,
                        struct decode_result *result) {
    struct telling telling = {.intake = intake, .sign = &result->sign};
    if (result->type && result->type->format->syntax == SYNTAX_SPARKPLUG)
        nodes_follow(intake->nodes, message, intake->position, result,
                     (struct death_listener){.hear = tell_sign, .context = &telling});
    tell_sign(&telling, result->sign.device);
}

static bool note_untimed(void *context, const struct point *point) {
    struct intake *intake = context;
    intake->points_met += !point->has_device_time && !row_is_marker(point->row);
    return true;
}

/* A reading with a device time is surely no new one. */
static bool take_copy(struct intake *intake, const struct types *types,
                      const struct message *message) {
    struct point_sink sink = sink_for(intake, note_untimed);
    struct decode_result result;
    sink.offsets = (struct offset_finder){0};
    if (!decode_message(types, message, &sink, &result))
        return false;
    tell_sign(&(struct telling){.intake = intake, .sign = &result.sign}, result.sign.device);
    bool may_be_reading = intake->points_met > 0;
    intake->points_met = result.points = result.problems.count = 0;
    problems_add(&result.problems, EDGE_COPY);
    return !may_be_reading || enqueue_reject(intake, message, &result);
}

static bool decode(struct intake *intake, const struct types *types, const struct message *message,
                   const struct file_facts *file) {
    struct counters *counters = intake->counters;
    struct decode_result result;
    struct point_sink sink = sink_for(intake, accept_point);
    if (!decode_file(types, message, file, &sink, &result))
        return false;
    follow_life(intake, message, &result);
    if (result.problems.count == 0 && result.points == 0 && !message->is_disconnect)
        counter_add(counters, COUNTER_IGNORED, 1);
    if (result.problems.count > 0 && result.points > 0)
        counter_add(counters, COUNTER_FIELDS_REJECTED, (int64_t)result.problems.count);
    return result.problems.count == 0 || enqueue_reject(intake, message, &result);
}

static bool is_settled(const struct intake *intake) {
    return intake->position < journal_settled_at_start(intake->journal);
}

static bool take_part(struct intake *intake, const struct types *types, struct message whole,
                      const struct part *part) {
    struct file_facts facts = {0};
    struct error cause;
    whole.topic = part->topic;
    /* A trial without a sink, to learn the device for `rejects`. */
    struct decode_result trial;
    struct point_sink sink = sink_for(intake, NULL);
    if (!decode_file(types, &whole, &facts, &sink, &trial))
        return false;
    enum part_outcome outcome = uploads_take(intake->uploads, part, trial.device, intake->message,
                                             intake->position, &facts, &cause);
    if (outcome == PART_TRY_LATER || is_settled(intake))
        return outcome != PART_TRY_LATER;
    /* After a restart, reading may begin among the parts of a file that is stored. */
    if (outcome == PART_NEEDLESS || (outcome == PART_UNBEGUN && !is_of_this_run(intake)))
        counter_add(intake->counters, COUNTER_IGNORED, 1);
    else if (outcome == PART_REFUSED || outcome == PART_UNBEGUN)
        return rejects_enqueue(intake->rejects, &(struct reject){intake->position, intake->message,
                                                                 trial.device, cause.message});
    return outcome != PART_COMPLETES || decode(intake, types, &whole, &facts);
}

static bool set_aside(struct intake *intake) {
    struct error cause;
    error_set(&cause, "it is set aside, because the process died %d times while working on it",
              CRASHES_MAX);
    if (!rejects_enqueue(intake->rejects, &(struct reject){intake->position, intake->message, "",
                                                           cause.message, true}))
        return false;
    counter_add(intake->counters, COUNTER_SET_ASIDE, 1);
    log_write(intake->log, LOG_LEVEL_ERROR, "a message of %zu bytes on %.300s goes to rejects: %s",
              intake->message->sent_size, intake->message->topic, cause.message);
    return true;
}

/* Returns the message with its arrival mended. */
static struct message begin(struct intake *intake, const struct message *message,
                            uint64_t position) {
    struct message mended = *message;
    intake->message = message;
    intake->position = position;
    arrival_mend(intake->clock, position, &mended);
    intake->arrival_ms = mended.arrival_ms;
    intake->was_read = true;
    intake->lacks_block = false;
    return mended;
}

static bool take(struct intake *intake, const struct message *message) {
    const struct types *types = choice_of_types(
        intake->catalog, prototypes_for_sink(intake->prototypes), message, intake->position, false);
    struct part part;
    if (message->is_copy)
        return is_settled(intake) || take_copy(intake, types, message);
    if (part_parse(types, message->topic, &part))
        return take_part(intake, types, *message, &part);
    return is_settled(intake) || decode(intake, types, message, NULL);
}

bool intake_take(struct intake *intake, const struct message *message, uint64_t position) {
    if (intake->takes_points) {
        struct carried_parts parts;
        struct point point = carried_by(message, intake->catalog->types, &parts);
        return blocks_add(intake->blocks, &point, position, intake->round_began_ms);
    }
    struct message mended = begin(intake, message, position);
    if (poison_messages_count(intake->poison, position) >= CRASHES_MAX)
        return is_settled(intake) || set_aside(intake);
    intake->was_read = !is_of_this_run(intake);
    intake->points_met = 0;
    crash_watch_begin(&intake->watch, position);
    bool is_done = take(intake, &mended);
    crash_watch_end(&intake->watch);
    intake->unfinished_position = is_done ? 0 : position;
    intake->points_taken = is_done ? 0 : MAX_OF(intake->points_taken, intake->points_met);
    return is_done;
}

static bool is_refilling(void *context, const char *device) {
    const struct intake *intake = context;
    return blocks_is_refilling(intake->blocks, device);
}

static bool accept_again(void *intake, const struct point *given) {
    struct point point = *given;
    return (point.expects_files && !is_refilling(intake, point.device)) ||
           add_point(intake, &point, blocks_refill);
}

static bool take_again(struct intake *intake, struct message *message) {
    const struct types *types = choice_of_types(
        intake->catalog, prototypes_for_sink(intake->prototypes), message, intake->position, true);
    struct part part;
    struct file_facts facts;
    bool is_part = part_parse(types, message->topic, &part);
    if (is_part && !uploads_recall(intake->uploads, intake->position, &facts))
        return true;
    struct message whole = *message;
    whole.topic = is_part ? part.topic : message->topic;
    struct decode_result result;
    struct point_sink sink = sink_for(intake, accept_again);
    sink.wants = is_refilling;
    if (!decode_file(types, &whole, is_part ? &facts : NULL, &sink, &result))
        return false;
    if (result.sign.said == AVAILABILITY_OFF)
        end_values(intake, &result.sign, result.sign.device, blocks_refill);
    /* The types are those of the first reading, but a device's own datatype may have changed. */
    return result.problems.count == 0 ||
           prototypes_version(intake->prototypes) == intake->first_prototypes ||
           enqueue_reject(intake, message, &result);
}

bool intake_take_again(struct intake *intake, const struct message *message, uint64_t position) {
    struct message mended = begin(intake, message, position);
    if (poison_messages_count(intake->poison, position) >= CRASHES_MAX || is_settled(intake) ||
        message->is_copy)
        return true;
    crash_watch_begin(&intake->watch, position);
    bool is_done = take_again(intake, &mended);
    crash_watch_end(&intake->watch);
    return is_done;
}

/* A message counts even if it gives no point now, as the device's datatype may have changed. */
static void note_device(void *context, const char *device) {
    struct intake *intake = context;
    intake->is_needed = intake->is_needed || blocks_need(intake->blocks, device, intake->position);
}

static bool want_no_points(void *intake, const char *device) {
    note_device(intake, device);
    return false;
}

bool intake_needs(struct intake *intake, const struct message *message, uint64_t position,
                  bool for_status, bool *is_needed) {
    struct message mended = begin(intake, message, position);
    struct decode_result result;
    struct part part;
    /* Such a message must not be decoded again. */
    if ((*is_needed = poison_messages_count(intake->poison, position) > 0))
        return true;
    const struct types *types = choice_of_types(
        intake->catalog, prototypes_for_sink(intake->prototypes), &mended, position, true);
    if (part_parse(types, mended.topic, &part)) {
        *is_needed = uploads_need(intake->uploads, &part, message, position);
        return true;
    }
    intake->is_needed = false;
    struct point_sink sink = sink_for(intake, NULL);
    sink.wants = want_no_points;
    sink.note_device = note_device;
    if (!decode_message(types, &mended, &sink, &result))
        return false;
    if (result.sign.said == AVAILABILITY_OFF)
        note_device(intake, result.sign.device);
    bool has_status = result.sign.said != AVAILABILITY_UNSAID ||
                      (result.type && result.type->format->syntax == SYNTAX_SPARKPLUG);
    *is_needed = intake->is_needed || (for_status && has_status);
    return true;
}
