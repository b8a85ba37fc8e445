#include "engine/journal/retained_duplicates.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/journal/counter_file.h"

enum { TOPICS_MAX = 1 << 16, EDGES_MAX = 1 << 12, PROBES = 8 };

/* A burst lasts this long after the last topic that was new in it: for a topic's first message, and
 * for its further ones, which are more likely to be readings. */
enum { FIRST_COPY_MS = 5000, FURTHER_COPY_MS = 1000 };

struct edge {
    uint64_t client;
    uint32_t connection;
    int64_t first_copies_end;
    int64_t further_copies_end;
};

struct topic_state {
    uint32_t connection; /* in which it last came */
    uint64_t overtaken;  /* the payload that the queue may still hold copies of, or 0 */
};

struct retained_duplicates {
    struct counter_file topics;
    uint32_t connections;
    struct edge edges[EDGES_MAX];
    struct topic_state states[TOPICS_MAX];
};

static uint64_t hash_of(const char *text) {
    return XXH3_64bits(text, strlen(text)) | UINT64_C(1) << 63;
}

/* Its own, or else the one that has been connected longest. */
static struct edge *edge_for(struct retained_duplicates *duplicates, uint64_t client) {
    struct edge *chosen = &duplicates->edges[client % EDGES_MAX];
    for (size_t i = 0; i < PROBES && chosen->client != client; i++) {
        struct edge *edge = &duplicates->edges[(client + i) % EDGES_MAX];
        if (edge->client == client || edge->connection < chosen->connection)
            chosen = edge;
    }
    return chosen;
}

/* NULL for a client that has not announced itself. */
static struct edge *sender_of(struct retained_duplicates *duplicates,
                              const struct message *message) {
    uint64_t client = hash_of(message->client_id);
    struct edge *edge = edge_for(duplicates, client);
    return edge->client == client ? edge : NULL;
}

/* Finds the topic's slot, or else the one that it should get. */
static bool find_topic(const struct retained_duplicates *duplicates, uint64_t topic, size_t *slot) {
    for (size_t i = 0; i < PROBES; i++) {
        *slot = (topic + i) % TOPICS_MAX;
        uint64_t held = counter_file_get(&duplicates->topics, 2 * *slot);
        if (held == topic || held == 0)
            return held == topic;
    }
    return false;
}

static uint64_t payload_hash(const struct message *message) {
    return XXH3_64bits(message->payload, message->payload_size);
}

static void note_topic(struct edge *edge, struct topic_state *state, uint64_t before) {
    int64_t now = clock_coarse_ms();
    bool is_first = state->connection != edge->connection;
    *state = (struct topic_state){edge->connection, is_first ? before : 0};
    if (is_first && now < edge->first_copies_end)
        edge->first_copies_end = now + FIRST_COPY_MS;
    if (is_first && now < edge->further_copies_end)
        edge->further_copies_end = now + FURTHER_COPY_MS;
}

static struct retained_duplicates *open_duplicates(const struct folder *folder,
                                                   const struct log *log) {
    struct error error;
    struct retained_duplicates *duplicates = calloc(1, sizeof *duplicates);
    if (duplicates
            ? counter_file_open(&duplicates->topics, folder, "retained", 2 * TOPICS_MAX, &error)
            : FAIL_MEMORY(&error))
        return duplicates;
    log_write(log, LOG_LEVEL_WARNING, "retained messages that are sent again are stored again: %s",
              error.message);
    free(duplicates);
    return NULL;
}

void retained_duplicates_note_announcement(struct retained_duplicates **duplicates,
                                           const struct folder *folder,
                                           const struct message *message, const struct log *log) {
    if (!text_after(message->topic, "$SYS/broker/connection/") || message->payload_size != 1 ||
        message->payload[0] != '1' ||
        !(*duplicates || (*duplicates = open_duplicates(folder, log))))
        return;
    uint64_t client = hash_of(message->client_id);
    *edge_for(*duplicates, client) =
        (struct edge){client, ++(*duplicates)->connections, clock_coarse_ms() + FIRST_COPY_MS,
                      clock_coarse_ms() + FURTHER_COPY_MS};
}

void retained_duplicates_close(struct retained_duplicates *duplicates) {
    if (duplicates)
        counter_file_close(&duplicates->topics);
    free(duplicates);
}

bool retained_duplicates_recognise(struct retained_duplicates *duplicates,
                                   const struct message *message) {
    struct edge *edge = duplicates ? sender_of(duplicates, message) : NULL;
    size_t slot;
    if (!edge || !find_topic(duplicates, hash_of(message->topic), &slot))
        return false;
    struct topic_state *state = &duplicates->states[slot];
    bool is_first = state->connection != edge->connection;
    if (clock_coarse_ms() >= (is_first ? edge->first_copies_end : edge->further_copies_end))
        return false;
    uint64_t payload = payload_hash(message);
    if (payload != counter_file_get(&duplicates->topics, 2 * slot + 1))
        return !is_first && payload == state->overtaken;
    note_topic(edge, state, 0);
    return true;
}

void retained_duplicates_note_journalled(struct retained_duplicates *duplicates,
                                         const struct message *message) {
    struct edge *edge = duplicates ? sender_of(duplicates, message) : NULL;
    if (!edge)
        return;
    uint64_t topic = hash_of(message->topic);
    size_t slot;
    bool is_known = find_topic(duplicates, topic, &slot);
    note_topic(edge, &duplicates->states[slot],
               is_known ? counter_file_get(&duplicates->topics, 2 * slot + 1) : 0);
    if (!is_known)
        counter_file_put(&duplicates->topics, 2 * slot, topic);
    counter_file_put(&duplicates->topics, 2 * slot + 1, payload_hash(message));
}
