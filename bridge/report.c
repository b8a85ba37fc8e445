#include "bridge/report.h"

#include "base/units.h"

#include <inttypes.h>

int64_t report_note_drops(struct session *session, const char *count) {
    int64_t now;
    int64_t before = session->dropped;
    if (!count || !parse_integer(count, &now) || now < 0 || now == before)
        return 0;
    session->dropped = now;
    session_save(session);
    /* A lower count is that of a restarted broker. */
    int64_t more = before < 0 ? 0 : now - (now > before ? before : 0);
    if (more > 0)
        log_write(session->log, LOG_LEVEL_WARNING,
                  "the broker has dropped %" PRId64
                  " messages for slow or absent subscribers, perhaps for this "
                  "bridge; in Mosquitto, raise max_queued_messages",
                  more);
    return more;
}

char *report_format(const struct counters *counters, int64_t broker_dropped) {
    json_t *report = counters_describe(counters);
    char *text =
        json_object_set_new(report, REPORT_BROKER_DROPPED, json_integer(broker_dropped)) == 0
            ? json_dumps(report, JSON_COMPACT)
            : NULL;
    json_decref(report);
    return text;
}
