#include "engine/journal/echoes.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/journal/words.h"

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

struct echoes {
    struct words topics;
    uint32_t connections;
    struct edge edges[EDGES_MAX];
    struct topic_state states[TOPICS_MAX];
};

static uint64_t hash_of(const char *text) {
    return XXH3_64bits(text, strlen(text)) | UINT64_C(1) << 63;
}

/* Its own, or else the one that has been connected longest. */
static struct edge *edge_for(struct echoes *echoes, uint64_t client) {
    struct edge *chosen = &echoes->edges[client % EDGES_MAX];
    for (size_t i = 0; i < PROBES && chosen->client != client; i++) {
        struct edge *edge = &echoes->edges[(client + i) % EDGES_MAX];
        if (edge->client == client || edge->connection < chosen->connection)
            chosen = edge;
    }
    return chosen;
}

/* NULL for a client that has not announced itself. */
static struct edge *sender_of(struct echoes *echoes, const struct message *message) {
    uint64_t client = hash_of(message->client_id);
    struct edge *edge = edge_for(echoes, client);
    return edge->client == client ? edge : NULL;
}

/* Finds the topic's slot, or else the one that it should get. */
static bool find_topic(const struct echoes *echoes, uint64_t topic, size_t *slot) {
    for (size_t i = 0; i < PROBES; i++) {
        *slot = (topic + i) % TOPICS_MAX;
        uint64_t held = words_get(&echoes->topics, 2 * *slot);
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

static struct echoes *open_echoes(const struct folder *folder, const struct log *log) {
    struct error error;
    struct echoes *echoes = calloc(1, sizeof *echoes);
    if (echoes ? words_open(&echoes->topics, folder, "retained", 2 * TOPICS_MAX, &error)
               : FAIL_MEMORY(&error))
        return echoes;
    log_write(log, LOG_LEVEL_WARNING, "retained messages that are sent again are stored again: %s",
              error.message);
    free(echoes);
    return NULL;
}

void echoes_note_announcement(struct echoes **echoes, const struct folder *folder,
                              const struct message *message, const struct log *log) {
    if (!text_after(message->topic, "$SYS/broker/connection/") || message->payload_size != 1 ||
        message->payload[0] != '1' || !(*echoes || (*echoes = open_echoes(folder, log))))
        return;
    uint64_t client = hash_of(message->client_id);
    *edge_for(*echoes, client) =
        (struct edge){client, ++(*echoes)->connections, clock_coarse_ms() + FIRST_COPY_MS,
                      clock_coarse_ms() + FURTHER_COPY_MS};
}

void echoes_close(struct echoes *echoes) {
    if (echoes)
        words_close(&echoes->topics);
    free(echoes);
}

bool echoes_recognise(struct echoes *echoes, const struct message *message) {
    struct edge *edge = echoes ? sender_of(echoes, message) : NULL;
    size_t slot;
    if (!edge || !find_topic(echoes, hash_of(message->topic), &slot))
        return false;
    struct topic_state *state = &echoes->states[slot];
    bool is_first = state->connection != edge->connection;
    if (clock_coarse_ms() >= (is_first ? edge->first_copies_end : edge->further_copies_end))
        return false;
    uint64_t payload = payload_hash(message);
    if (payload != words_get(&echoes->topics, 2 * slot + 1))
        return !is_first && payload == state->overtaken;
    note_topic(edge, state, 0);
    return true;
}

void echoes_note_journalled(struct echoes *echoes, const struct message *message) {
    struct edge *edge = echoes ? sender_of(echoes, message) : NULL;
    if (!edge)
        return;
    uint64_t topic = hash_of(message->topic);
    size_t slot;
    bool is_known = find_topic(echoes, topic, &slot);
    note_topic(edge, &echoes->states[slot],
               is_known ? words_get(&echoes->topics, 2 * slot + 1) : 0);
    if (!is_known)
        words_put(&echoes->topics, 2 * slot, topic);
    words_put(&echoes->topics, 2 * slot + 1, payload_hash(message));
}
