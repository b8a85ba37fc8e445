#include "engine/ingest/intake.h"

#include "engine/ingest/carrier.h"
#include "engine/ingest/choice.h"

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
    return blocks_measure(intake->blocks).memory < intake->memory->blocks;
}

static bool is_foreign(struct intake *intake, const char *gateway, const char *device,
                       uint64_t *owner) {
    uint64_t tag = tag_of(gateway);
    *owner = owners_find(intake->owners, tag);
    return *owner &&
           owners_differ(intake->owners, tag, blocks_find_gateway(intake->blocks, device));
}

static void tell_observers(struct intake *intake, const struct point *point) {
    uint64_t owner;
    if (is_foreign(intake, point->gateway, point->device, &owner))
        return;
    id_collisions_check(&intake->id_collisions, point, intake->log);
    observers_tell(intake->observers,
                   &(struct heard_point){point, intake->message->arrival_ms, owner,
                                         is_of_this_run(intake), intake->position});
}

static bool accept_point(void *context, const struct point *given) {
    struct intake *intake = context;
    if (intake->points_met >= intake->points_taken) {
        struct point point = *given;
        if (!has_memory_for(intake, &point) || !add_point(intake, &point, blocks_add))
            return false;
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
    return rejects_enqueue(intake->rejects,
                           &(struct reject){intake->position, &kept, result->device,
                                            result->problems.first.message, result->points > 0,
                                            result->type && result->type->id_needs_payload});
}

static const struct birth *find_birth(void *context, const struct sparkplug_address *sender) {
    const struct intake *intake = context;
    const struct birth_version *version = births_find(
        &intake->nodes->births, sender, (struct message_stamp){.position = intake->position});
    return version ? version->birth : NULL;
}

static void follow_life(struct intake *intake, const struct message *message,
                        struct decode_result *result) {
    const struct life_sign *sign = &result->sign;
    if (result->type && result->type->format->syntax == SYNTAX_SPARKPLUG)
        nodes_follow(intake->nodes, message, intake->position, result);
    if (sign->said != AVAILABILITY_UNSAID &&
        !is_foreign(intake, sign->gateway, sign->device, &(uint64_t){0}))
        presence_declare(intake->nodes->presence, sign->device,
                         (struct presence_word){sign->said == AVAILABILITY_ON, sign->interval_ms,
                                                message->arrival_ms, intake->position});
}

static bool decode(struct intake *intake, const struct types *types, const struct message *message,
                   const struct file_facts *file) {
    struct counters *counters = intake->counters;
    struct decode_result result;
    if (!decode_file(types, message, file,
                     &(struct point_sink){accept_point, intake,
                                          prototypes_for_sink(intake->prototypes), NULL,
                                          find_birth},
                     &result))
        return false;
    follow_life(intake, message, &result);
    if (result.problems.count == 0 && result.points == 0)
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
    if (!decode_file(types, &whole, &facts, &(struct point_sink){0}, &trial))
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
    arrival_mend(intake->lag, is_of_this_run(intake), &mended);
    return mended;
}

static bool take(struct intake *intake, const struct message *message) {
    const struct types *types = choice_of_types(
        intake->catalog, prototypes_for_sink(intake->prototypes), message, intake->position, false);
    struct part part;
    if (part_parse(types, message->topic, &part))
        return take_part(intake, types, *message, &part);
    return is_settled(intake) || decode(intake, types, message, NULL);
}

bool intake_take(struct intake *intake, const struct message *message, uint64_t position) {
    if (intake->takes_points) {
        struct point point = carried_by(message, intake->catalog->types);
        return blocks_add(intake->blocks, &point, position, intake->round_began_ms);
    }
    struct message mended = begin(intake, message, position);
    if (poison_messages_count(intake->poison, position) >= CRASHES_MAX)
        return is_settled(intake) || set_aside(intake);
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
    if (!decode_file(types, &whole, is_part ? &facts : NULL,
                     &(struct point_sink){accept_again, intake,
                                          prototypes_for_sink(intake->prototypes), is_refilling,
                                          find_birth},
                     &result))
        return false;
    /* The types are those of the first reading, but a device's own datatype may have changed. */
    return result.problems.count == 0 ||
           prototypes_version(intake->prototypes) == intake->first_prototypes ||
           enqueue_reject(intake, message, &result);
}

bool intake_take_again(struct intake *intake, const struct message *message, uint64_t position) {
    struct message mended = begin(intake, message, position);
    if (poison_messages_count(intake->poison, position) >= CRASHES_MAX || is_settled(intake))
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
    if (!decode_message(types, &mended,
                        &(struct point_sink){.context = intake,
                                             .own = prototypes_for_sink(intake->prototypes),
                                             .wants = want_no_points,
                                             .find_birth = find_birth,
                                             .note_device = note_device},
                        &result))
        return false;
    bool has_status = result.sign.said != AVAILABILITY_UNSAID ||
                      (result.type && result.type->format->syntax == SYNTAX_SPARKPLUG);
    *is_needed = intake->is_needed || (for_status && has_status);
    return true;
}
