#include "engine/sparkplug/nodes.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/sparkplug/birth_store.h"
#include "schema/sparkplug/unpack.h"

enum {
    ASK_A_NODE_EVERY_MS = 60000,
    ASK_ANY_EVERY_MS = 100,
    SAVE_EVERY_MS = 500,
    SAVE_PAUSE_TIMES = 20, /* as long as a save has taken */
    FORGET_EVERY_MS = 1000,
    LATE_WILL_MS = 120000,
};

struct sighting {
    const struct message *message;
    struct message_stamp stamp;
    struct sparkplug_address address;
    struct sender *node;
    struct sender *sender;
    struct decode_result *result;
    struct death_listener listener;
};

void nodes_open(struct nodes *nodes, uint64_t first_of_run) {
    struct error error;
    /* What fitted in the order of its arrival may not in that of the file. */
    size_t limit = nodes->births.memory_limit;
    nodes->births.memory_limit *= 2;
    bool is_loaded =
        births_load(&nodes->births, nodes->state, first_of_run, &nodes->saves_all, &error);
    nodes->births.memory_limit = limit;
    if (is_loaded)
        return;
    /* What is left of it could be an older birth without the one that ended it. */
    births_free(&nodes->births);
    nodes->births = (struct births){.lock = MUTEX_INIT, .memory_limit = limit};
    nodes->saves_all = true;
    log_write(nodes->log, LOG_LEVEL_WARNING, "Sparkplug nodes must send their births again: %s",
              error.message);
}

static void note_change(struct nodes *nodes, const struct sighting *seen) {
    if (nodes->unsaved_from == 0)
        nodes->unsaved_from = seen->stamp.position;
}

static void warn_of_memory(struct nodes *nodes, const struct sighting *seen) {
    log_limited(nodes->log, &nodes->log_limit, LOG_LEVEL_WARNING,
                "there is no room for the Sparkplug birth of %.300s, so its aliases are unknown; "
                "raise memory_max",
                seen->result->device);
}

/* False for a message that was read before, in an earlier run. */
static bool is_news(const struct sighting *seen) {
    size_t count;
    const struct birth_version *versions = sender_versions(seen->sender, &count);
    return seen->sender->waits_since.position < seen->stamp.position &&
           (count == 0 || versions[count - 1].born.position < seen->stamp.position);
}

static void stop_waiting(struct nodes *nodes, const struct sighting *seen, struct sender *sender) {
    if (sender->waits_since.position == 0 || sender->waits_since.position > seen->stamp.position)
        return;
    sender->waits_since = (struct message_stamp){0};
    sender->is_unsaved = true;
    note_change(nodes, seen);
}

static bool read_table(const struct sighting *seen, struct buffer *table, int64_t *session,
                       struct error *error) {
    const struct message *message = seen->message;
    size_t memory_max = MAX_OF(seen->result->type->tree_weight_max,
                               TREE_TIMES_MAX * MAX_OF(message->payload_size, LIMITS_PAYLOAD_MIN));
    *session = NO_SESSION;
    return ((!message->is_oversized && message->payload_size == message->sent_size) ||
            FAIL(error, "it is over max_payload")) &&
           birth_read_table(message->payload, message->payload_size, memory_max, table, session,
                            error);
}

/* The next birth may give the same aliases to other metrics. */
static void end_session(struct nodes *nodes, const struct sighting *seen) {
    stop_waiting(nodes, seen, seen->sender);
    for (struct sender *device = seen->sender->devices; device; device = device->hh.next)
        stop_waiting(nodes, seen, device);
}

static void follow_birth(struct nodes *nodes, const struct sighting *seen) {
    struct birth_version version = {seen->stamp};
    struct buffer table = {0};
    struct error cause;
    if (!read_table(seen, &table, &version.session, &cause)) {
        table.size = 0;
        log_limited(nodes->log, &nodes->log_limit, LOG_LEVEL_WARNING,
                    "the aliases of %.300s are unknown, as its birth cannot be read: %s",
                    seen->result->device, cause.message);
    }
    const struct birth_version *before = births_find(&nodes->births, &seen->address, seen->stamp);
    if (before && before->session != version.session)
        end_session(nodes, seen);
    version.awaited = seen->sender->waits_since;
    if (!before || before->session != version.session ||
        !birth_has_table(before->birth, table.data, table.size)) {
        if (!births_add(&nodes->births, seen->sender, version, table.data, table.size))
            warn_of_memory(nodes, seen);
        note_change(nodes, seen);
    }
    /* One that cannot be read is as good as missing. */
    if (table.size > 0)
        stop_waiting(nodes, seen, seen->sender);
    buffer_free(&table);
}

/* A broker may send a node's will just after the node has connected again. Some nodes count
 * wrongly, so a lower bdSeq alone does not show that. */
static bool is_of_earlier_session(const struct nodes *nodes, const struct sighting *seen) {
    const struct birth_version *birth = births_find(&nodes->births, &seen->address, seen->stamp);
    struct buffer table = {0};
    int64_t session;
    bool is_read = read_table(seen, &table, &session, &(struct error){""});
    buffer_free(&table);
    /* bdSeq counts from 0 to 255 and round. A later one means that we missed a birth. */
    return is_read && birth && seen->stamp.time_ms - birth->born.time_ms < LATE_WILL_MS &&
           session != NO_SESSION && birth->session != NO_SESSION &&
           (uint8_t)(birth->session - session - 1) < 128;
}

static void end_birth(struct nodes *nodes, const struct sighting *seen) {
    const struct birth_version *birth = births_find(&nodes->births, &seen->address, seen->stamp);
    if (!birth)
        return;
    size_t size;
    const uint8_t *table = birth_table(birth->birth, &size);
    if (!births_add(
            &nodes->births, seen->sender,
            (struct birth_version){seen->stamp, .session = birth->session, .is_death = true}, table,
            size))
        warn_of_memory(nodes, seen);
    note_change(nodes, seen);
}

static void turn_devices_off(const struct sighting *seen) {
    for (const struct sender *device = seen->sender->devices; device; device = device->hh.next) {
        char id[DEVICE_ID_MAX + 8];
        if (text_format(id, sizeof id, "%s/%s", seen->result->device, device->name) <=
            DEVICE_ID_MAX)
            seen->listener.hear(seen->listener.context, id);
    }
}

static void follow_death(struct nodes *nodes, const struct sighting *seen) {
    if (!seen->address.device && is_of_earlier_session(nodes, seen)) {
        seen->result->sign.said = AVAILABILITY_UNSAID;
        return;
    }
    if (seen->sender->is_dead)
        return;
    if (!seen->address.device && is_news(seen))
        end_birth(nodes, seen);
    end_session(nodes, seen);
    turn_devices_off(seen);
    seen->sender->is_dead = true;
}

static void ask_for_rebirth(struct nodes *nodes, const struct sighting *seen) {
    int64_t now = clock_steady_ms();
    /* Behind an old message, the birth may be waiting in the journal already. */
    if (!nodes->outbox || now < nodes->may_ask_at || now < seen->node->may_ask_at ||
        outbox_is_full(nodes->outbox) ||
        clock_wall_ms() - seen->stamp.time_ms > ASK_A_NODE_EVERY_MS)
        return;
    char topic[ADDRESS_SIZE + 8];
    uint8_t command[REBIRTH_SIZE];
    sparkplug_command_topic(seen->node->name, topic);
    if (outbox_post(
            nodes->outbox,
            (struct outgoing){topic, command, sparkplug_pack_rebirth(clock_wall_ms(), command)},
            "")) {
        nodes->may_ask_at = now + ASK_ANY_EVERY_MS;
        seen->node->may_ask_at = now + ASK_A_NODE_EVERY_MS;
    }
}

static void follow_gap(struct nodes *nodes, const struct sighting *seen) {
    if (seen->sender->waits_since.position == 0) {
        seen->sender->waits_since = seen->stamp;
        seen->sender->is_unsaved = true;
        note_change(nodes, seen);
    }
    ask_for_rebirth(nodes, seen);
}

/* A node numbers its messages and those of its devices from 0 to 255 and round. It sends only what
 * changes, so after a loss only a birth tells the present values. */
static void follow_sequence(struct nodes *nodes, const struct sighting *seen) {
    struct sender *node = seen->node;
    int sequence = seen->result->sequence;
    bool begins = seen->address.verb == SPARKPLUG_BIRTH && !seen->address.device;
    uint8_t step = (uint8_t)(sequence - node->sequence);
    if (sequence >= 0 && node->has_sequence && !begins && step > 1) {
        log_limited(nodes->log, &nodes->log_limit, LOG_LEVEL_WARNING,
                    "Sparkplug messages of %.300s are missing, as seq %d follows %d; its values "
                    "may be out of date until its next birth",
                    node->name, sequence, node->sequence);
        ask_for_rebirth(nodes, seen);
    }
    node->has_sequence = sequence >= 0;
    node->sequence = (uint8_t)sequence;
}

void nodes_follow(struct nodes *nodes, const struct message *message, uint64_t position,
                  struct decode_result *result, struct death_listener listener) {
    struct sighting seen = {.message = message,
                            .stamp = {message->arrival_ms, position},
                            .result = result,
                            .listener = listener};
    struct sparkplug_address *address = &seen.address;
    if (!result->device[0] || !sparkplug_address_parse(message->topic, address))
        return;
    size_t memory = nodes->births.memory;
    if (!(seen.sender = births_add_sender(&nodes->births, address->node, address->device))) {
        warn_of_memory(nodes, &seen);
        return;
    }
    if (nodes->births.memory != memory)
        note_change(nodes, &seen);
    seen.node = births_find_sender(&nodes->births, address->node, NULL);
    /* The client may have been a bridge, so the node may go on under the same birth. */
    if (message->is_disconnect) {
        turn_devices_off(&seen);
        return;
    }
    follow_sequence(nodes, &seen);
    if (address->verb == SPARKPLUG_DEATH) {
        follow_death(nodes, &seen);
        return;
    }
    seen.node->is_dead = seen.sender->is_dead = false;
    if (address->verb == SPARKPLUG_BIRTH && is_news(&seen))
        follow_birth(nodes, &seen);
    else if (result->lacks_birth && is_news(&seen))
        follow_gap(nodes, &seen);
}

uint64_t nodes_tidy(struct nodes *nodes, uint64_t released, bool at_once) {
    int64_t now = clock_steady_ms();
    if (now >= nodes->forget_at) {
        births_forget(&nodes->births, released);
        nodes->forget_at = now + FORGET_EVERY_MS;
    }
    if (nodes->unsaved_from > 0 && (at_once || now >= nodes->save_at)) {
        struct error error;
        bool is_saved = births_save(&nodes->births, nodes->state, nodes->saves_all, &error);
        nodes->saves_all = nodes->saves_all && !is_saved;
        nodes->unsaved_from = is_saved ? 0 : nodes->unsaved_from;
        nodes->save_at = now + SAVE_EVERY_MS + SAVE_PAUSE_TIMES * (clock_steady_ms() - now);
        if (!is_saved)
            log_limited(nodes->log, &nodes->log_limit, LOG_LEVEL_ERROR,
                        "the journal keeps Sparkplug births until they can be saved: %s",
                        error.message);
    }
    return nodes->unsaved_from > 0 ? nodes->unsaved_from : UINT64_MAX;
}
