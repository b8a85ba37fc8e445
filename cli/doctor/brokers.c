#include "engine/store/registry/brokers.h"
#include "cli/doctor/checks.h"
#include "engine/store/log/feeds.h"

#include <inttypes.h>

static const char *text_of(json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static int64_t number_of(json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void check_broker(struct findings *findings, json_t *broker) {
    const char *name = text_of(broker, "name");
    const char *state = text_of(broker, "state");
    int64_t waiting = number_of(broker, "log_bytes");
    if (strcmp(state, "gone") == 0 || strcmp(state, "silent") == 0)
        finding_warning(findings, "brokers",
                        waiting > 0 ? "start it or another broker, which then stores its log"
                                    : "start it, or see `ringstore broker forget`",
                        "%s is %s since %s, with %" PRId64 " bytes of log that pages may lack",
                        name, state, text_of(broker, "seen"), waiting);
    else if (json_is_true(json_object_get(broker, "late")))
        finding_warning(findings, "brokers", "see that broker's log",
                        "%s is %s, and has points that MongoDB should have by now", name, state);
    else
        finding_fine("brokers", "%s is %s, with a backlog of %" PRId64 " bytes", name, state,
                     number_of(broker, "backlog_bytes"));
}

void doctor_check_brokers(struct findings *findings, struct mongo_link *link) {
    json_t *brokers = json_array();
    json_t *feeds = json_array();
    struct error error;
    if (!brokers_describe(link, 0, brokers, &error) || !feeds_describe(link, feeds, &error))
        finding_warning(findings, "brokers", "try again", "%s", error.message);
    for (size_t i = 0; i < json_array_size(brokers); i++)
        check_broker(findings, json_array_get(brokers, i));
    for (size_t i = 0; i < json_array_size(feeds); i++) {
        json_t *feed = json_array_get(feeds, i);
        if (strcmp(text_of(feed, "state"), "lost") == 0)
            finding_warning(findings, "feeds", "remove it with `ringstore feed NAME --remove`",
                            "%s has fallen further behind than log_max", text_of(feed, "feed"));
        else
            finding_fine("feeds", "%s is %" PRId64 " bytes behind", text_of(feed, "feed"),
                         number_of(feed, "behind_bytes"));
    }
    json_decref(feeds);
    json_decref(brokers);
}
