#include "bridge/copies.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "bridge/filters.h"

#include <string.h>

enum { COPIED_FOR = 0, FIRST_SLOT = 1, SLOTS = 16384, SLOT_WORDS = 2, COUNT_SHIFT = 32 };

#define SEVERAL_IDS UINT32_MAX

bool copies_follow(struct copies *copies, const json_t *wanted, const struct folder *folder,
                   const char *client_id, struct error *error) {
    json_decref(copies->filters);
    if (!(copies->filters = filters_overlapping(wanted)))
        return FAIL_MEMORY(error);
    copies->filters_hash = 1;
    for (size_t i = 0; i < json_array_size(copies->filters); i++) {
        const char *filter = json_string_value(json_array_get(copies->filters, i));
        copies->filters_hash += XXH3_64bits(filter, strlen(filter));
    }
    text_format(copies->probe_topic, sizeof copies->probe_topic, TOPIC_BRIDGE "%s/probe",
                client_id);
    return !copies_are_possible(copies) || copies->counter_file.count > 0 ||
           counter_file_open(&copies->counter_file, folder, "copies",
                             FIRST_SLOT + SLOTS * SLOT_WORDS, error);
}

bool copies_are_possible(const struct copies *copies) {
    return json_array_size(copies->filters) > 0;
}

bool copies_send_probe(struct copies *copies, struct broker *broker, outbox_receiver *publish,
                       void *context, struct error *error) {
    char topic[sizeof copies->probe_topic + 8];
    for (const char *wildcard = "+#"; *wildcard; wildcard++) {
        text_format(topic, sizeof topic, "%s/%c", copies->probe_topic, *wildcard);
        if (!broker_check(broker, mosquitto_subscribe(broker->client, NULL, topic, 1), error))
            return false;
    }
    copies->probe = MAX_OF(copies->probe + 1, (uint64_t)clock_wall_ms());
    copies->probe_arrivals = 0;
    /* Both filters match the first topic. The second, which one matches, ends the count. */
    for (const char *const *level = (const char *const[]){"both", "one/end", NULL}; *level;
         level++) {
        text_format(topic, sizeof topic, "%s/%s", copies->probe_topic, *level);
        /* Without an answer, nothing counts as a copy. */
        (void)publish(context, &(struct outgoing){topic, &copies->probe, sizeof copies->probe, 1});
    }
    return true;
}

bool copies_take_probe(struct copies *copies, const struct mosquitto_message *message) {
    const char *level =
        copies_are_possible(copies) ? text_after(message->topic, copies->probe_topic) : NULL;
    if (!level || message->payloadlen != sizeof copies->probe ||
        memcmp(message->payload, &copies->probe, sizeof copies->probe) != 0)
        return level != NULL;
    if (strcmp(level, "/both") == 0)
        copies->probe_arrivals++;
    else
        counter_file_put(&copies->counter_file, COPIED_FOR,
                         copies->probe_arrivals > 1 ? copies->filters_hash : 0);
    return true;
}

/* 0 if the message names no subscription. */
static uint32_t identifier_of(const mosquitto_property *properties) {
    uint32_t id = 0;
    const mosquitto_property *first =
        mosquitto_property_read_varint(properties, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, &id, false);
    return first && mosquitto_property_read_varint(first, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, NULL,
                                                   true)
               ? SEVERAL_IDS
               : id;
}

bool copies_recognise(const struct copies *copies, const struct mosquitto_message *message,
                      const mosquitto_property *properties, bool is_replayed_twice,
                      struct sighting *sighting) {
    *sighting = (struct sighting){0};
    size_t matches = filters_matching(copies->filters, message->topic);
    if (matches < 2)
        return false;
    uint64_t topic_hash = XXH3_64bits(message->topic, strlen(message->topic));
    sighting->at = FIRST_SLOT + (size_t)(topic_hash % SLOTS) * SLOT_WORDS;
    sighting->hash =
        XXH3_64bits_withSeed(message->payload, (size_t)message->payloadlen, topic_hash);
    uint64_t state = counter_file_get(&copies->counter_file, sighting->at + 1);
    uint32_t id = identifier_of(properties);
    uint32_t first_id = (uint32_t)state;
    bool is_for_another =
        id ? first_id && id != first_id && id != SEVERAL_IDS
           : is_replayed_twice ||
                 counter_file_get(&copies->counter_file, COPIED_FOR) == copies->filters_hash;
    bool is_copy = is_for_another && state >> COUNT_SHIFT < matches &&
                   counter_file_get(&copies->counter_file, sighting->at) == sighting->hash;
    sighting->state = (is_copy ? state : id) + (UINT64_C(1) << COUNT_SHIFT);
    return is_copy;
}

void copies_remember(struct copies *copies, const struct sighting *sighting) {
    if (sighting->at == 0)
        return;
    counter_file_put(&copies->counter_file, sighting->at + 1, sighting->state);
    counter_file_put(&copies->counter_file, sighting->at, sighting->hash);
}

void copies_close(struct copies *copies) {
    counter_file_close(&copies->counter_file);
    json_decref(copies->filters);
}
