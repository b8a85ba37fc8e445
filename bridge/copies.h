/* Recognises the copies that a broker sends of one message when several subscriptions match it.
 *
 * A copy equals the last message on its topic, but so does a reading that a device repeats. With
 * subscription identifiers, a copy is the one that names another subscription. Without them, a
 * probe finds out whether this broker sends copies at all, and they are then counted off.
 *
 * The file `copies` beside the journal has, in u64: the hash of the filters for which the broker
 * sends copies, or 0; then for each slot the hash of its last message, and the number of times that
 * it came (the high half) with the identifier that it first had. */
#pragma once

#include "bridge/client.h"
#include "bridge/session.h"
#include "engine/journal/counter_file.h"
#include "engine/memory/outbox.h"
#include "engine/memory/topics.h"

/* Start from all zeros. */
struct copies {
    struct counter_file counter_file;
    json_t *filters; /* that overlap */
    uint64_t filters_hash;
    char probe_topic[sizeof TOPIC_BRIDGE + CLIENT_ID_MAX + sizeof "/probe"];
    uint64_t probe; /* its payload */
    int probe_arrivals;
};

/* What to remember of a message once it is dealt with. */
struct sighting {
    size_t at; /* 0 for nothing */
    uint64_t hash;
    uint64_t state;
};

MUST_USE bool copies_follow(struct copies *copies, const json_t *wanted,
                            const struct folder *folder, const char *client_id,
                            struct error *error);
bool copies_are_possible(const struct copies *copies);

/* Subscribes twice to a topic of the bridge's own, and publishes there. */
MUST_USE bool copies_send_probe(struct copies *copies, struct broker *broker,
                                outbox_receiver *publish, void *context, struct error *error);
/* False for any other message. */
bool copies_take_probe(struct copies *copies, const struct mosquitto_message *message);

/* `is_replayed_twice`: it is a retained message, which each new subscription brings. */
bool copies_recognise(const struct copies *copies, const struct mosquitto_message *message,
                      const mosquitto_property *properties, bool is_replayed_twice,
                      struct sighting *sighting);
void copies_remember(struct copies *copies, const struct sighting *sighting);
void copies_close(struct copies *copies);
