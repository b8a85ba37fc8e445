#include "plugin/sys_topics.h"

#include "base/text.h"
#include "plugin/publish.h"

#include <string.h>

static bool publish(enum counter counter, int64_t value) {
    char topic[64];
    char text[32];
    text_format(topic, sizeof topic, COUNTER_TOPIC_PREFIX "%s", COUNTER_INFO[counter].name);
    counter_format(counter, value, text, sizeof text);
    return publish_to_subscribers(&(struct outgoing){topic, text, strlen(text), 0, true});
}

static void update(struct sys_topics *topics, enum counter counter, const int64_t *values) {
    if (!topics->published[counter] || topics->values[counter] != values[counter])
        topics->published[counter] = publish(counter, values[counter]);
    topics->values[counter] = values[counter];
}

/* Whoever sees `received` change has the backlog that goes with it. And whoever sees the backlog
 * gone has the counts of what became of it. */
void sys_topics_publish(struct sys_topics *topics, const struct counters *counters) {
    int64_t values[COUNTER_COUNT];
    for (int counter = COUNTER_COUNT - 1; counter >= 0; counter--)
        values[counter] = counter_get(counters, (enum counter)counter);
    for (int counter = COUNTER_COUNT - 1; counter > COUNTER_RECEIVED; counter--)
        if (counter != COUNTER_BACKLOG_BYTES)
            update(topics, (enum counter)counter, values);
    update(topics, COUNTER_BACKLOG_BYTES, values);
    for (int counter = COUNTER_RECEIVED; counter >= 0; counter--)
        update(topics, (enum counter)counter, values);
}
