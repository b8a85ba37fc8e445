#include "engine/memory/presence.h"

#include "base/hash.h"
#include "base/thread.h"
#include "engine/memory/topics.h"
#include "schema/values/marker.h"

struct watched {
    struct heap_node node; /* first; its key may be earlier than the deadline, never later */
    uint64_t deadline;
    bool announced;
    bool is_off;      /* and then not in the heap */
    bool is_recalled; /* as off, though it may have been heard since the start */
    UT_hash_handle hh;
    char id[];
};

static struct watched *find(const struct presence *presence, const char *device) {
    struct watched *watched;
    HASH_FIND_STR(presence->by_id, device, watched);
    return watched;
}

static bool is_crowded(const struct presence *presence) {
    return presence->memory + presence->changed.size > presence->memory_limit;
}

static bool announce(struct presence *presence, const char *device, const char *status) {
    return !presence->outbox ||
           (!outbox_is_full(presence->outbox) &&
            outbox_post(presence->outbox,
                        (struct outgoing){TOPIC_STATUS, status, strlen(status), 1, true}, device));
}

static bool note_change(struct presence *presence, enum presence_change change,
                        const char *device) {
    size_t size = strlen(device) + 1;
    return buffer_reserve(&presence->changed, 1 + size) &&
           buffer_append(&presence->changed, &(uint8_t){(uint8_t)change}, 1) &&
           buffer_append(&presence->changed, device, size);
}

static struct watched *add(struct presence *presence, const char *device) {
    size_t length = strlen(device);
    struct watched *watched = is_crowded(presence) ? NULL : calloc(1, sizeof *watched + length + 1);
    if (!watched)
        return NULL;
    memcpy(watched->id, device, length);
    HASH_ADD_KEYPTR(hh, presence->by_id, watched->id, length, watched);
    if (!HASH_WAS_ADDED(watched)) {
        free(watched);
        return NULL;
    }
    presence->memory += sizeof *watched + length;
    return watched;
}

static struct watched *watch(struct presence *presence, const char *device, uint64_t deadline) {
    struct watched *watched = heap_reserve(&presence->deadlines, presence->deadlines.count + 1)
                                  ? add(presence, device)
                                  : NULL;
    if (watched) {
        watched->node.key = watched->deadline = deadline;
        heap_push(&presence->deadlines, &watched->node);
    }
    return watched;
}

static void unwatch(struct presence *presence, struct watched *watched) {
    if (watched->is_off)
        presence->off_count--;
    else
        heap_remove(&presence->deadlines, &watched->node);
    HASH_DELETE(hh, presence->by_id, watched);
    presence->memory -= sizeof *watched + strlen(watched->id);
    free(watched);
}

/* Anyone can say that some device is off, so those get no more than half of the memory. */
static bool has_room_for_off(const struct presence *presence) {
    return presence->off_count * (sizeof(struct watched) + DEVICE_ID_MAX / 4) <
           presence->memory_limit / 2;
}

static void turn_off(struct presence *presence, struct watched *watched) {
    heap_remove(&presence->deadlines, &watched->node);
    watched->is_off = true;
    presence->off_count++;
}

static struct watched *add_as_off(struct presence *presence, const char *device) {
    struct watched *watched = has_room_for_off(presence) ? add(presence, device) : NULL;
    if (watched) {
        watched->is_off = true;
        presence->off_count++;
    }
    return watched;
}

static void note_heard(struct presence *presence, const char *device, int64_t interval_ms,
                       int64_t at_ms, bool is_declared) {
    uint64_t deadline = (uint64_t)(at_ms + MISSED_INTERVALS * interval_ms);
    struct watched *watched = find(presence, device);
    bool was_off = watched && watched->is_off;
    if (was_off) {
        unwatch(presence, watched);
        watched = NULL;
    }
    /* Without memory, the next write of its position says the same. */
    if (was_off || (is_declared && !watched && !is_crowded(presence)))
        (void)note_change(presence, PRESENCE_BACK, device);
    if (interval_ms == 0 && was_off)
        (void)announce(presence, device, "on");
    if (interval_ms > 0 && (watched || (watched = watch(presence, device, deadline)))) {
        watched->deadline = MAX_OF(watched->deadline, deadline);
        watched->announced = watched->announced || announce(presence, device, "on");
    }
}

static void note_off(struct presence *presence, const char *device) {
    struct watched *watched = find(presence, device);
    if (watched && watched->is_off && !watched->is_recalled)
        return;
    if (watched && !watched->is_off)
        turn_off(presence, watched);
    if (!watched && !(watched = add_as_off(presence, device)))
        return;
    watched->is_recalled = false;
    if (note_change(presence, PRESENCE_SAID_OFF, device))
        (void)announce(presence, device, "off");
}

void presence_declare(struct presence *presence, const char *device, struct presence_word word) {
    mutex_lock(&presence->lock);
    size_t before = presence->changed.size;
    if (word.is_on)
        note_heard(presence, device, word.interval_ms, word.arrival_ms, true);
    else
        note_off(presence, device);
    if (presence->changed.size > before && presence->waiting_from == 0)
        presence->waiting_from = word.position;
    mutex_unlock(&presence->lock);
}

uint64_t presence_oldest_position(struct presence *presence) {
    mutex_lock(&presence->lock);
    uint64_t position = presence->sending_from ? presence->sending_from : presence->waiting_from;
    mutex_unlock(&presence->lock);
    return position ? position : UINT64_MAX;
}

void presence_recall_off(struct presence *presence, const char *device) {
    mutex_lock(&presence->lock);
    struct watched *watched = find(presence, device) ? NULL : add_as_off(presence, device);
    if (watched)
        watched->is_recalled = true;
    mutex_unlock(&presence->lock);
}

void presence_expect(struct presence *presence, const char *device, int64_t interval_ms,
                     int64_t now_ms) {
    mutex_lock(&presence->lock);
    if (!find(presence, device))
        (void)watch(presence, device, (uint64_t)(now_ms + MISSED_INTERVALS * interval_ms));
    mutex_unlock(&presence->lock);
}

void presence_forget(struct presence *presence, const char *device) {
    mutex_lock(&presence->lock);
    struct watched *watched = find(presence, device);
    if (watched)
        unwatch(presence, watched);
    (void)announce(presence, device, "on");
    mutex_unlock(&presence->lock);
}

static void pass_time(void *context, int64_t now_ms, int64_t taking_since_ms) {
    (void)taking_since_ms;
    struct presence *presence = context;
    mutex_lock(&presence->lock);
    for (struct watched *watched; presence->by_id &&
                                  (watched = (struct watched *)heap_top(&presence->deadlines)) &&
                                  watched->node.key < (uint64_t)now_ms;) {
        bool missed = watched->deadline < (uint64_t)now_ms;
        if (missed && !(announce(presence, watched->id, "off") &&
                        note_change(presence, PRESENCE_TIMED_OUT, watched->id)))
            break;
        /* One that is remembered as off is written as on the moment that it is back. */
        if (missed) {
            (has_room_for_off(presence) ? turn_off : unwatch)(presence, watched);
        } else {
            heap_remove(&presence->deadlines, &watched->node);
            watched->node.key = watched->deadline;
            heap_push(&presence->deadlines, &watched->node);
        }
    }
    mutex_unlock(&presence->lock);
}

static bool still_holds(const struct presence *presence, const char *entry) {
    const struct watched *watched = find(presence, entry + 1);
    if (*entry == PRESENCE_TIMED_OUT)
        return !watched || watched->is_off;
    return (watched && watched->is_off && !watched->is_recalled) == (*entry == PRESENCE_SAID_OFF);
}

bool presence_has_changes(struct presence *presence) {
    mutex_lock(&presence->lock);
    bool has_changes = presence->changed.size > 0;
    mutex_unlock(&presence->lock);
    return has_changes;
}

size_t presence_take_changes(struct presence *presence, size_t most, struct buffer *changes) {
    size_t count = 0;
    size_t at = 0;
    mutex_lock(&presence->lock);
    for (size_t size; count < most && at < presence->changed.size; at += size) {
        const char *entry = (const char *)presence->changed.data + at;
        size = strlen(entry) + 1;
        if (!still_holds(presence, entry))
            continue;
        if (!buffer_append(changes, entry, size))
            break;
        count++;
    }
    buffer_drop_front(&presence->changed, at);
    if (presence->changed.size == 0) {
        presence->sending_from = presence->waiting_from;
        presence->waiting_from = 0;
    }
    mutex_unlock(&presence->lock);
    return count;
}

void presence_confirm(struct presence *presence) {
    mutex_lock(&presence->lock);
    presence->sending_from = 0;
    mutex_unlock(&presence->lock);
}

void presence_put_back(struct presence *presence, const struct buffer *changes) {
    mutex_lock(&presence->lock);
    /* Without memory, they keep their status until their next change. */
    bool kept = buffer_append(&presence->changed, changes->data, changes->size);
    (void)kept;
    presence->waiting_from =
        presence->sending_from ? presence->sending_from : presence->waiting_from;
    presence->sending_from = 0;
    mutex_unlock(&presence->lock);
}

bool presence_is_on(struct presence *presence, const char *device, int64_t interval_ms) {
    mutex_lock(&presence->lock);
    const struct watched *watched = find(presence, device);
    bool on = watched ? !watched->is_off || watched->is_recalled
                      : interval_ms == 0 || is_crowded(presence);
    mutex_unlock(&presence->lock);
    return on;
}

static void hear(void *context, const struct heard_point *heard) {
    struct presence *presence = context;
    const struct point *point = heard->point;
    if (point->type->interval_ms == 0 && presence->off_count == 0)
        return;
    mutex_lock(&presence->lock);
    note_heard(presence, point->device, point->type->interval_ms, heard->arrival_ms, false);
    mutex_unlock(&presence->lock);
}

struct observer presence_observer(struct presence *presence) {
    return (struct observer){presence, hear, pass_time};
}

void presence_free(struct presence *presence) {
    HASH_DESTROY(presence->by_id, free);
    heap_free(&presence->deadlines);
    buffer_free(&presence->changed);
}
