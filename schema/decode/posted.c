#include "schema/decode/posted.h"

#include <string.h>

#include "base/text.h"

void posted_topic_for_lines(const char *precision, char topic[POSTED_TOPIC_SIZE]) {
    text_format(topic, POSTED_TOPIC_SIZE, POSTED_LINES "%s", precision);
}

void posted_topic_for_payload(const char *device, const char *type, char topic[POSTED_TOPIC_SIZE]) {
    text_format(topic, POSTED_TOPIC_SIZE, POSTED_PAYLOAD "%s#%s", device, type);
}

bool posted_payload_names(const struct message *message, char device[DEVICE_ID_MAX + 1],
                          const char **type) {
    const char *id = text_after(message->topic, POSTED_PAYLOAD);
    const char *end = id ? strchr(id, '#') : NULL;
    if (!end || end == id || end - id > DEVICE_ID_MAX)
        return false;
    *(char *)mempcpy(device, id, (size_t)(end - id)) = '\0';
    *type = end + 1;
    return true;
}
