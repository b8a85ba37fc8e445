#include "base/counters.h"

#include "base/text.h"

#include <inttypes.h>

// clang-format off
const struct counter_info COUNTER_INFO[COUNTER_COUNT] = {
    [COUNTER_DATABASE] = {"database", UNIT_DATABASE_STATE,
        "connecting, up, or down while MongoDB does not take writes"},
    [COUNTER_RECEIVED] = {"received", UNIT_COUNT, "messages written to the journal"},
    [COUNTER_STORED] = {"stored", UNIT_COUNT, "points that MongoDB has confirmed in pages"},
    [COUNTER_IGNORED] = {"ignored", UNIT_COUNT, "messages that held no reading"},
    [COUNTER_REJECTED] = {"rejected", UNIT_COUNT, "messages kept in rejects, with their cause"},
    [COUNTER_REJECTS_EVICTED] = {"rejects_evicted", UNIT_COUNT, "rejects deleted to make room, of the senders that had most"},
    [COUNTER_FIELDS_REJECTED] = {"fields_rejected", UNIT_COUNT,
        "bad values left out of messages that were otherwise stored"},
    [COUNTER_SET_ASIDE] = {"set_aside", UNIT_COUNT,
        "messages sent to rejects because the process kept dying at them"},
    [COUNTER_REPEATS] = {"repeats", UNIT_COUNT, "points not stored because they already were"},
    [COUNTER_DROPPED] = {"dropped", UNIT_COUNT, "messages lost because the journal was full"},
    [COUNTER_REFUSED] = {"refused", UNIT_COUNT,
        "messages left unacknowledged because the journal was full"},
    [COUNTER_FILES_STORED] = {"files_stored", UNIT_COUNT,
        "pictures and other files that MongoDB has confirmed"},
    [COUNTER_FILES_RECLAIMED] = {"files_reclaimed", UNIT_COUNT,
        "files removed because no point refers to them any more"},
    [COUNTER_UPLOADS_EXPIRED] = {"uploads_expired", UNIT_COUNT,
        "files given up because not all of their parts came"},
    [COUNTER_PAGE_WRITES] = {"page_writes", UNIT_COUNT, "page writes, full or partial"},
    [COUNTER_LOGGED] = {"logged", UNIT_COUNT, "points written to the log"},
    [COUNTER_TAKEN_OVER] = {"taken_over", UNIT_COUNT, "stored points that came from another broker's log"},
    [COUNTER_REGISTRY_WRITES] = {"registry_writes", UNIT_COUNT, "writes to devices"},
    [COUNTER_CONFLICTS] = {"conflicts", UNIT_COUNT,
        "page writes checked again, after a failure or another broker's write"},
    [COUNTER_QUERIES] = {"queries", UNIT_COUNT, "requests received"},
    [COUNTER_QUERIES_REFUSED] = {"queries_refused", UNIT_COUNT,
        "requests answered busy because the queue was full"},
    [COUNTER_UNPUBLISHED] = {"unpublished", UNIT_COUNT,
        "live points and replies left out because the broker did not take them"},
    [COUNTER_ALERTS_FIRED] = {"alerts_fired", UNIT_COUNT, "alerts published as firing"},
    [COUNTER_ALERTS_RESOLVED] = {"alerts_resolved", UNIT_COUNT, "alerts published as resolved"},
    [COUNTER_ALERTS_DROPPED] = {"alerts_dropped", UNIT_COUNT,
        "alerts not raised or not delivered, for want of memory or after a day of retries"},
    [COUNTER_WEBHOOK_FAILURES] = {"webhook_failures", UNIT_COUNT, "calls of webhooks that failed"},
    [COUNTER_BACKLOG_BYTES] = {"backlog_bytes", UNIT_BYTES,
        "journal from the oldest unflushed message on; 0 when all is stored"},
    [COUNTER_OLDEST_UNFLUSHED_MS] = {"oldest_unflushed_ms", UNIT_MS,
        "age of the oldest point not yet in a page"},
    [COUNTER_JOURNAL_BYTES] = {"journal_bytes", UNIT_BYTES, "disk taken, out of journal_max"},
    [COUNTER_DAMAGED_BYTES] = {"damaged_bytes", UNIT_BYTES, "journal that could not be read"},
    [COUNTER_MEMORY_BYTES] = {"memory_bytes", UNIT_BYTES, "memory taken by devices and points"},
    [COUNTER_DEVICES_ACTIVE] = {"devices_active", UNIT_COUNT, "devices held in memory"},
    [COUNTER_ALERTS_FIRING] = {"alerts_firing", UNIT_COUNT, "alerts of this broker that are firing now"},
    [COUNTER_WEBHOOKS_WAITING] = {"webhooks_waiting", UNIT_COUNT, "alerts that their webhook has yet to take"},
};
// clang-format on

void counter_format(enum counter counter, int64_t value, char *out, size_t size) {
    static const char *const STATES[] = {"connecting", "up", "down"};
    if (COUNTER_INFO[counter].unit == UNIT_DATABASE_STATE)
        text_format(out, size, "%s", STATES[value]);
    else
        text_format(out, size, "%" PRId64, value);
}

json_t *counters_describe(const struct counters *counters) {
    json_t *all = json_object();
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        char state[16];
        int64_t value = counter_get(counters, counter);
        counter_format(counter, value, state, sizeof state);
        if (json_object_set_new(all, COUNTER_INFO[counter].name,
                                counter == COUNTER_DATABASE ? json_string(state)
                                                            : json_integer(value)) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

void counters_print_markdown(FILE *out) {
    fputs("| Counter | Meaning |\n|---|---|\n", out);
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        fprintf(out, "| `%s` | %s |\n", COUNTER_INFO[i].name, COUNTER_INFO[i].help);
}
