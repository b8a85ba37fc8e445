#include "engine/sparkplug/births.h"

#include <stdlib.h>
#include <string.h>

static struct sender *find_in(struct sender *table, const char *name) {
    struct sender *found;
    HASH_FIND_STR(table, name, found);
    return found;
}

struct sender *births_find_sender(const struct births *births, const char *node,
                                  const char *device) {
    struct sender *found = find_in(births->nodes, node);
    return found && device ? find_in(found->devices, device) : found;
}

static struct sender *add_to(struct births *births, struct sender **table, const char *name) {
    struct sender *sender = find_in(*table, name);
    size_t length = strlen(name);
    if (sender || births->memory >= births->memory_limit ||
        !(sender = calloc(1, sizeof *sender + length + 1)))
        return sender;
    memcpy(sender->name, name, length);
    sender->is_unsaved = true;
    bool is_first = !*table;
    mutex_lock(&births->lock);
    HASH_ADD_KEYPTR(hh, *table, sender->name, length, sender);
    mutex_unlock(&births->lock);
    if (!HASH_WAS_ADDED(sender)) {
        free(sender);
        return NULL;
    }
    births->memory +=
        sizeof *sender + length +
        (is_first ? sizeof(UT_hash_table) + HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket) : 0);
    return sender;
}

struct sender *births_add_sender(struct births *births, const char *node, const char *device) {
    struct sender *sender = add_to(births, &births->nodes, node);
    return sender && device ? add_to(births, &sender->devices, device) : sender;
}

static bool is_after(const struct births *births, struct message_stamp a, struct message_stamp b) {
    return births->goes_by_time && a.time_ms != b.time_ms ? a.time_ms > b.time_ms
                                                          : a.position > b.position;
}

static const struct birth_version *
version_at(const struct births *births, const struct sender *sender, struct message_stamp stamp) {
    size_t high;
    const struct birth_version *versions = sender_versions(sender, &high);
    for (size_t low = 0; low < high;) {
        size_t middle = (low + high) / 2;
        const struct birth_version *version = &versions[middle];
        if (is_after(births,
                     births->goes_by_time && version->awaited.position ? version->awaited
                                                                       : version->born,
                     stamp))
            high = middle;
        else
            low = middle + 1;
    }
    return high > 0 ? &versions[high - 1] : NULL;
}

const struct birth_version *births_find(const struct births *births,
                                        const struct sparkplug_address *address,
                                        struct message_stamp stamp) {
    const struct sender *node = find_in(births->nodes, address->node);
    const struct birth_version *of_node = version_at(births, node, stamp);
    if (!node || !address->device)
        return of_node && of_node->is_death ? NULL : of_node;
    const struct birth_version *own =
        version_at(births, find_in(node->devices, address->device), stamp);
    return own && of_node && is_after(births, of_node->born, own->born) ? NULL : own;
}

bool birth_has_table(const struct birth *birth, const uint8_t *table, size_t size) {
    size_t own_size;
    const uint8_t *own = birth_table(birth, &own_size);
    return own_size == size && (size == 0 || memcmp(own, table, size) == 0);
}

bool births_add(struct births *births, struct sender *sender, struct birth_version version,
                const uint8_t *table, size_t size) {
    size_t count;
    struct birth_version *versions = sender_versions(sender, &count);
    struct birth *before = count > 0 ? versions[count - 1].birth : NULL;
    /* A little beyond the limit, those that cost no table still go in. */
    bool has_room = births->memory < births->memory_limit ||
                    births->memory - births->memory_limit < births->memory_limit / 4;
    if (!has_room && !before)
        return false;
    version.birth = has_room && birth_has_table(before, table, size) ? before : NULL;
    if (!version.birth && size > 0 && births->memory + size < births->memory_limit)
        version.birth = birth_create(table, size);
    mutex_lock(&births->lock);
    size_t capacity = sender->versions.capacity;
    bool is_added = buffer_append(&sender->versions, &version, sizeof version);
    births->unstored += is_added && version.state == VERSION_UNSTORED;
    mutex_unlock(&births->lock);
    births->superseded += is_added && count > 0;
    sender->is_unsaved = true;
    births->memory += sender->versions.capacity - capacity;
    if (version.birth != before && is_added)
        births->memory += birth_memory(version.birth);
    else if (version.birth != before)
        free(version.birth);
    return is_added && (version.birth || size == 0);
}

bool births_visit(const struct births *births, sender_visitor *visit, void *context) {
    bool ok = true;
    for (struct sender *node = births->nodes; ok && node; node = node->hh.next) {
        ok = visit(context, node->name, node, true);
        for (struct sender *device = node->devices; ok && device; device = device->hh.next)
            ok = visit(context, node->name, device, false);
    }
    return ok;
}

struct forgetting {
    struct births *births;
    uint64_t released;
};

static bool forget_versions(void *context, const char *node, struct sender *sender, bool is_node) {
    (void)node, (void)is_node;
    const struct forgetting *forgetting = context;
    struct births *births = forgetting->births;
    size_t count;
    struct birth_version *versions = sender_versions(sender, &count);
    size_t gone = 0;
    for (; gone + 1 < count && versions[gone].state == VERSION_STORED &&
           versions[gone + 1].born.position < forgetting->released;
         gone++) {
        if (versions[gone].birth != versions[gone + 1].birth) {
            births->memory -= birth_memory(versions[gone].birth);
            free(versions[gone].birth);
        }
    }
    if (gone > 0) {
        births->superseded -= gone;
        sender->is_unsaved = true;
        births->memory -= sender->versions.capacity;
        buffer_drop_front(&sender->versions, gone * sizeof *versions);
        births->memory += sender->versions.capacity;
    }
    return true;
}

void births_forget(struct births *births, uint64_t released) {
    if (births->superseded == 0)
        return;
    mutex_lock(&births->lock);
    (void)births_visit(births, forget_versions, &(struct forgetting){births, released});
    mutex_unlock(&births->lock);
}

static void free_sender(struct sender *sender) {
    size_t count;
    struct birth_version *versions = sender_versions(sender, &count);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || versions[i].birth != versions[i + 1].birth)
            free(versions[i].birth);
    HASH_DESTROY(sender->devices, free_sender);
    buffer_free(&sender->versions);
    free(sender);
}

void births_free(struct births *births) {
    HASH_DESTROY(births->nodes, free_sender);
}
