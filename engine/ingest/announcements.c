#include "engine/ingest/announcements.h"

#include "base/hash.h"
#include "schema/decode/availability.h"
#include "schema/sparkplug/address.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

struct announcer {
    struct announcement *announcements;
    UT_hash_handle hh;
    char id[];
};

struct announcement {
    struct announcer *announcer;
    struct announcement *prev, *next;
    UT_hash_handle hh;
    char topic[];
};

static void drop_if_idle(struct announcements *announcements, struct announcer *announcer) {
    if (!announcer || announcer->announcements)
        return;
    HASH_DELETE(hh, announcements->by_client, announcer);
    announcements->memory -= sizeof *announcer + strlen(announcer->id);
    free(announcer);
}

static void forget(struct announcements *announcements, struct announcement *announcement) {
    DL_DELETE(announcement->announcer->announcements, announcement);
    assert(announcements->by_topic);
    HASH_DELETE(hh, announcements->by_topic, announcement);
    announcements->memory -= sizeof *announcement + strlen(announcement->topic);
    free(announcement);
}

static struct announcer *find_announcer(struct announcements *announcements, const char *id) {
    struct announcer *announcer;
    size_t length = strlen(id);
    HASH_FIND(hh, announcements->by_client, id, length, announcer);
    if (announcer || !(announcer = calloc(1, sizeof *announcer + length + 1)))
        return announcer;
    memcpy(announcer->id, id, length);
    HASH_ADD_KEYPTR(hh, announcements->by_client, announcer->id, length, announcer);
    if (!HASH_WAS_ADDED(announcer)) {
        free(announcer);
        return NULL;
    }
    announcements->memory += sizeof *announcer + length;
    return announcer;
}

static void add(struct announcements *announcements, const struct message *message) {
    size_t length = strlen(message->topic);
    struct announcer *announcer = find_announcer(announcements, message->client_id);
    struct announcement *added = announcer ? calloc(1, sizeof *added + length + 1) : NULL;
    if (added) {
        added->announcer = announcer;
        memcpy(added->topic, message->topic, length);
        HASH_ADD_KEYPTR(hh, announcements->by_topic, added->topic, length, added);
    }
    if (added && HASH_WAS_ADDED(added)) {
        DL_APPEND(announcer->announcements, added);
        announcements->memory += sizeof *added + length;
    } else {
        free(added);
        drop_if_idle(announcements, announcer);
    }
}

static bool is_node_birth(const struct route *route, const char *topic) {
    struct sparkplug_address address;
    return route->type->format->syntax == SYNTAX_SPARKPLUG &&
           sparkplug_address_parse(topic, &address) && address.verb == SPARKPLUG_BIRTH &&
           !address.device;
}

void announcements_follow(struct announcements *announcements, const struct route *route,
                          const struct message *message) {
    if (!route->tells_availability && !is_node_birth(route, message->topic))
        return;
    struct announcement *earlier;
    HASH_FIND_STR(announcements->by_topic, message->topic, earlier);
    if (earlier) {
        struct announcer *announcer = earlier->announcer;
        forget(announcements, earlier);
        drop_if_idle(announcements, announcer);
    }
    if (message->client_id[0] && announcements->memory < announcements->memory_limit &&
        (!route->tells_availability ||
         availability_read(message->payload, message->payload_size) == AVAILABILITY_ON))
        add(announcements, message);
}

void announcements_end(struct announcements *announcements, const char *client_id,
                       void (*visit)(void *context, const char *topic), void *context) {
    struct announcer *announcer;
    HASH_FIND_STR(announcements->by_client, client_id, announcer);
    for (struct announcement *one = announcer ? announcer->announcements : NULL, *next; one;
         one = next) {
        next = one->next;
        visit(context, one->topic);
        forget(announcements, one);
    }
    drop_if_idle(announcements, announcer);
}

void announcements_free(struct announcements *announcements) {
    HASH_DESTROY(announcements->by_topic, free);
    HASH_DESTROY(announcements->by_client, free);
}
