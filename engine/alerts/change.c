#include "engine/alerts/change.h"

#include "base/text.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <inttypes.h>
#include <math.h>

void shown_append(bson_t *document, const char *key, struct shown value) {
    if (value.kind == SIGN_NUMBER)
        BCON_APPEND(document, key, BCON_DOUBLE(value.number));
    else if (value.kind == SIGN_BOOLEAN)
        BCON_APPEND(document, key, BCON_BOOL(value.number != 0));
    else if (value.kind == SIGN_TEXT && value.text)
        BCON_APPEND(document, key, BCON_UTF8(value.text));
    else
        BCON_APPEND(document, key, BCON_NULL);
}

struct shown shown_read(const bson_t *document, const char *key) {
    bson_iter_t value;
    struct sign sign =
        bson_iter_init_find(&value, document, key) ? sign_of(&value) : (struct sign){SIGN_NONE};
    return (struct shown){sign.kind, sign.number, document_text(document, key)};
}

void change_append(bson_t *document, const struct alert_change *change) {
    BCON_APPEND(document, "alert", BCON_UTF8(change->alert), "device", BCON_UTF8(change->device),
                "episode", BCON_INT64((int64_t)change->episode), "time",
                BCON_DATE_TIME(change->time));
    shown_append(document, "value", change->value);
    if (change->field)
        BCON_APPEND(document, "field", BCON_UTF8(change->field));
    if (change->reason)
        BCON_APPEND(document, "reason", BCON_UTF8(change->reason));
    if (change->reminder > 0)
        BCON_APPEND(document, "reminder", BCON_INT64(change->reminder));
}

bool change_read(struct alert_change *change, const bson_t *document) {
    const char *state = document_text(document, "state");
    *change = (struct alert_change){.alert = document_text(document, "alert"),
                                    .device = document_text(document, "device"),
                                    .episode = (uint64_t)document_integer(document, "episode", 0),
                                    .is_firing = state && strcmp(state, "firing") == 0,
                                    .time = document_integer(document, "time", 0),
                                    .value = shown_read(document, "value"),
                                    .field = document_text(document, "field"),
                                    .reason = document_text(document, "reason"),
                                    .reminder = document_integer(document, "reminder", 0)};
    return state && change->alert && change->device;
}

void change_id(const struct alert_change *change, char id[CHANGE_ID_SIZE]) {
    size_t length =
        text_format(id, CHANGE_ID_SIZE, "%016" PRIx64 "-%s", change->episode, change_state(change));
    if (change->reminder > 0)
        text_format(id + length, CHANGE_ID_SIZE - length, "-%" PRId64, change->reminder);
}

json_t *shown_describe(struct shown value) {
    if (value.kind == SIGN_BOOLEAN)
        return json_boolean(value.number != 0);
    if (value.kind != SIGN_NUMBER)
        return json_string(value.text);
    return fabs(value.number) < 0x1p53 && value.number == trunc(value.number)
               ? json_integer((json_int_t)value.number)
               : json_real(value.number);
}

json_t *change_describe(const struct alert_change *change) {
    char id[CHANGE_ID_SIZE];
    change_id(change, id);
    return json_pack("{sssssssssoso?ss*ss*so*}", "id", id, "alert", change->alert, "device",
                     change->device, "state", change_state(change), "time",
                     json_from_time(change->time), "value", shown_describe(change->value), "field",
                     change->field, "reason", change->reason, "reminder",
                     change->reminder > 0 ? json_integer(change->reminder) : NULL);
}
