#include "engine/alerts/notifications.h"

#include "base/text.h"

#include <stdlib.h>

static const char *copy_text(char **at, const char *text, size_t size) {
    char *copy = *at;
    text_format(copy, size, "%s", text ? text : "");
    *at += size;
    return text ? copy : NULL;
}

struct notification *notifications_add(struct notifications *notifications, uint64_t number,
                                       const struct alert_change *change, unsigned channels,
                                       int64_t made) {
    const char *text = change->value.text;
    const size_t sizes[] = {strlen(change->alert) + 1, strlen(change->device) + 1,
                            (text ? strnlen(text, SHOWN_TEXT_MAX) : 0) + 1,
                            (change->field ? strlen(change->field) : 0) + 1,
                            (change->reason ? strlen(change->reason) : 0) + 1};
    size_t size =
        sizeof(struct notification) + sizes[0] + sizes[1] + sizes[2] + sizes[3] + sizes[4];
    struct notification *notification = malloc(size);
    if (!notification)
        return NULL;
    *notification =
        (struct notification){.number = number, channels, (unsigned)size, made, .change = *change};
    char *at = notification->texts;
    notification->change.alert = copy_text(&at, change->alert, sizes[0]);
    notification->change.device = copy_text(&at, change->device, sizes[1]);
    notification->change.value.text = copy_text(&at, text, sizes[2]);
    notification->change.field = copy_text(&at, change->field, sizes[3]);
    notification->change.reason = copy_text(&at, change->reason, sizes[4]);
    HASH_ADD(hh, notifications->list, number, sizeof number, notification);
    if (!HASH_WAS_ADDED(notification)) {
        free(notification);
        return NULL;
    }
    notifications->memory += size;
    notifications->last_number = MAX_OF(notifications->last_number, number);
    notifications->webhook_count += (channels & CHANNEL_WEBHOOK) != 0;
    return notification;
}

struct notification *notifications_find(const struct notifications *notifications,
                                        uint64_t number) {
    struct notification *notification;
    HASH_FIND(hh, notifications->list, &number, sizeof number, notification);
    return notification;
}

struct notification *notifications_next(const struct notifications *notifications,
                                        enum channel channel, uint64_t *cursor) {
    if (*cursor >= notifications->released)
        return NULL;
    struct notification *notification = notifications_find(notifications, *cursor + 1);
    /* Gaps are rare: the cursor stands just before a notification, unless that was withdrawn. */
    notification = notification ? notification : notifications->list;
    while (notification && (notification->number <= *cursor || !(notification->channels & channel)))
        notification = notification->hh.next;
    bool is_released = notification && notification->number <= notifications->released;
    *cursor = is_released ? notification->number - 1 : notifications->released;
    return is_released ? notification : NULL;
}

void notifications_label(struct notifications *notifications, struct notification *notification,
                         const struct device_labels *labels) {
    if (notification->labels || !(labels->name[0] || labels->place[0] || labels->unit[0]) ||
        !(notification->labels = malloc(sizeof *labels)))
        return;
    *notification->labels = *labels;
    notification->size += sizeof *labels;
    notifications->memory += sizeof *labels;
}

bool notifications_retire(struct notifications *notifications, const bson_t *rule,
                          const struct log *log) {
    return (notifications->retired ||
            (notifications->retired = rule_index_create(&(struct buffer){0}, log))) &&
           rule_index_add(notifications->retired, rule, log);
}

static void free_notification(struct notification *notification) {
    free(notification->labels);
    free(notification);
}

void notifications_settle(struct notifications *notifications, struct notification *notification,
                          unsigned channels) {
    notifications->webhook_count -= (notification->channels & channels & CHANNEL_WEBHOOK) != 0;
    notification->channels &= ~channels;
    if (notification->channels != 0)
        return;
    notifications->memory -= notification->size;
    HASH_DELETE(hh, notifications->list, notification);
    free_notification(notification);
}

void notifications_free(struct notifications *notifications) {
    HASH_DESTROY(notifications->list, free_notification);
    rule_index_destroy(notifications->retired);
}
