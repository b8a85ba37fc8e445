#include "bridge/journal/echoes.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "bridge/journal/words.h"

enum { TOPICS_MAX = 1 << 16, EDGES_MAX = 1 << 12, PROBES = 8, BURST_GAP_MS = 5000 };

struct edge {
    uint64_t client;
    uint32_t connection;
    int64_t burst_ends;
};

struct echoes {
    struct words topics;
    uint32_t connections;
    struct edge edges[EDGES_MAX];
    uint32_t done_in[TOPICS_MAX]; /* the connection from which no further echo is due */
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

static void expect_no_echo(struct echoes *echoes, struct edge *edge, size_t slot) {
    echoes->done_in[slot] = edge->connection;
    if (clock_coarse_ms() < edge->burst_ends)
        edge->burst_ends = clock_coarse_ms() + BURST_GAP_MS;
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
        (struct edge){client, ++(*echoes)->connections, clock_coarse_ms() + BURST_GAP_MS};
}

void echoes_close(struct echoes *echoes) {
    if (echoes)
        words_close(&echoes->topics);
    free(echoes);
}

bool echoes_recognise(struct echoes *echoes, const struct message *message) {
    struct edge *edge = echoes ? sender_of(echoes, message) : NULL;
    size_t slot;
    if (!edge || clock_coarse_ms() >= edge->burst_ends ||
        !find_topic(echoes, hash_of(message->topic), &slot) ||
        echoes->done_in[slot] == edge->connection ||
        words_get(&echoes->topics, 2 * slot + 1) !=
            XXH3_64bits(message->payload, message->payload_size))
        return false;
    expect_no_echo(echoes, edge, slot);
    return true;
}

void echoes_note_journalled(struct echoes *echoes, const struct message *message) {
    struct edge *edge = echoes ? sender_of(echoes, message) : NULL;
    if (!edge)
        return;
    uint64_t topic = hash_of(message->topic);
    size_t slot;
    if (!find_topic(echoes, topic, &slot)) {
        words_put(&echoes->topics, 2 * slot, topic);
        expect_no_echo(echoes, edge, slot);
    }
    words_put(&echoes->topics, 2 * slot + 1, XXH3_64bits(message->payload, message->payload_size));
}
