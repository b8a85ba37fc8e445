#include "engine/memory/outbox.h"

#include "base/thread.h"

#include <string.h>
#include <unistd.h>

/* An entry is a struct outgoing, the topic with its NUL, and the payload. */
bool outbox_post(struct outbox *outbox, struct outgoing message, const char *device) {
    struct buffer *queue = &outbox->queue;
    size_t prefix_size = strlen(message.topic);
    size_t device_size = strlen(device) + 1;
    mutex_lock(&outbox->lock);
    bool ok = buffer_reserve(queue, sizeof message + prefix_size + device_size + message.size) &&
              buffer_append(queue, &message, sizeof message) &&
              buffer_append(queue, message.topic, prefix_size) &&
              buffer_append(queue, device, device_size) &&
              buffer_append(queue, message.payload, message.size);
    atomic_store(&outbox->size, queue->size);
    atomic_fetch_add(&outbox->posted, ok);
    mutex_unlock(&outbox->lock);
    return ok;
}

bool outbox_is_full(const struct outbox *outbox) {
    return atomic_load(&outbox->size) >= outbox->limit;
}

void outbox_hurry(struct outbox *outbox) {
    enum { PAUSE_MIN_US = 100, PAUSE_MAX_US = 400 };
    for (unsigned pause = PAUSE_MIN_US;
         outbox->wake && pause <= PAUSE_MAX_US && atomic_load(&outbox->size) > 0; pause *= 2) {
        outbox->wake(outbox->wake_context);
        (void)usleep(pause);
    }
}

int64_t outbox_deliver(struct outbox *outbox, outbox_receiver *receive, void *context) {
    if (atomic_load_explicit(&outbox->size, memory_order_relaxed) == 0)
        return 0;
    mutex_lock(&outbox->lock);
    struct buffer queue = outbox->queue;
    outbox->queue = (struct buffer){0};
    atomic_store(&outbox->size, 0);
    mutex_unlock(&outbox->lock);
    int64_t lost = 0;
    for (size_t at = 0; at < queue.size;) {
        struct outgoing message;
        memcpy(&message, queue.data + at, sizeof message);
        message.topic = (const char *)queue.data + at + sizeof message;
        at += sizeof message + strlen(message.topic) + 1;
        message.payload = queue.data + at;
        at += message.size;
        lost += !receive(context, &message);
        outbox->delivered++;
    }
    buffer_free(&queue);
    return lost;
}
