#include "cli/history/remote.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/memory/topics.h"
#include "engine/serve/json/describe.h"
#include "engine/serve/json/wire.h"
#include "schema/media/wrapping.h"
#include "schema/values/json_text.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { REPLY_TIMEOUT_MS = 25000, POLL_MS = 100, SUBSCRIPTION_REFUSED = 0x80 };

static void note_subscription(struct mosquitto *client, void *broker, int id, int count,
                              const int *granted) {
    (void)client, (void)id;
    struct remote *remote = ((struct broker *)broker)->context;
    remote->subscribed = true;
    if (count < 1 || granted[0] >= SUBSCRIPTION_REFUSED)
        remote->reply = json_pack("{s{ssss}}", "error", "code", "denied", "message",
                                  "this user may not read the reply topic");
}

static void note_reply(struct mosquitto *client, void *broker,
                       const struct mosquitto_message *message) {
    (void)client;
    struct remote *remote = ((struct broker *)broker)->context;
    json_t *reply =
        message->payload && !remote->reply
            ? json_text_parse(message->payload, (size_t)message->payloadlen, JSON_ALLOW_NUL, NULL)
            : NULL;
    if (json_equal(json_object_get(reply, "id"), remote->awaited_id))
        remote->reply = reply;
    else
        json_decref(reply);
}

static bool exchange(struct remote *remote, const char *device, const char *request,
                     struct error *error) {
    struct broker *broker = &remote->broker;
    char topic[DEVICE_ID_MAX + 64];
    if (!remote->name[0])
        text_format(remote->name, sizeof remote->name, "%s", json_string_value(remote->awaited_id));
    text_format(topic, sizeof topic, "%s%s", device ? TOPIC_REPLY : TOPIC_FLEET_REPLY,
                device ? device : remote->name);
    mosquitto_subscribe_callback_set(broker->client, note_subscription);
    mosquitto_message_callback_set(broker->client, note_reply);
    /* The broker handles a client's packets in order, so there is no need to wait in between. */
    bool ok = remote->subscribed ||
              broker_check(broker, mosquitto_subscribe(broker->client, NULL, topic, 1), error);
    text_format(topic, sizeof topic, "%s%s", device ? TOPIC_GET : TOPIC_FLEET_GET,
                device ? device : remote->name);
    ok = ok && broker_check(broker,
                            mosquitto_publish(broker->client, NULL, topic, (int)strlen(request),
                                              request, 1, false),
                            error);
    for (int64_t deadline = clock_steady_ms() + REPLY_TIMEOUT_MS; ok && !remote->reply;)
        ok = clock_steady_ms() < deadline
                 ? broker_poll(broker, POLL_MS, error)
                 : FAIL_AS(
                       error, ERROR_UNAVAILABLE,
                       "no reply from the broker at %s; is ringstore running there, and may this "
                       "user write %s and read its reply topic? If a bridge there loses its "
                       "connection at each request, set its max_packet_size",
                       broker->address, topic);
    return ok;
}

/* A new reference to a reply that is not an error, or NULL. */
static json_t *ask(struct remote *remote, const char *device, json_t *request,
                   struct error *error) {
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0) {
        error_set_system(error, errno, "cannot make a request id");
        return NULL;
    }
    remote->awaited_id = json_sprintf("%016" PRIx64, random);
    char *text = json_object_set_new(request, "id", remote->awaited_id) == 0
                     ? json_dumps(request, JSON_COMPACT)
                     : NULL;
    bool ok = text ? exchange(remote, device, text, error) : FAIL_MEMORY(error);
    free(text);
    json_t *reply = remote->reply;
    remote->awaited_id = remote->reply = NULL;
    const char *code;
    const char *message;
    if (ok && json_unpack(reply, "{s{ssss}}", "error", "code", &code, "message", &message) != 0)
        return reply;
    if (ok)
        error_set_as(error, wire_code_of(code), "%s%s%s", device ? device : "", device ? ": " : "",
                     message);
    json_decref(reply);
    return NULL;
}

static void copy_text(json_t *value, char *out, size_t size) {
    text_format(out, size, "%s", json_is_string(value) ? json_string_value(value) : "");
}

/* Sets the kind, if the object has items. */
static json_t *items_in(json_t *object, enum answer_kind *kind) {
    for (enum answer_kind known = ANSWER_POINTS; known <= ANSWER_VISITS; known++)
        if (json_object_get(object, ANSWER_KEYS[known]))
            return json_object_get(object, ANSWER_KEYS[*kind = known]);
    return NULL;
}

bool remote_ask(struct remote *remote, const char *device, json_t *request, struct collected *page,
                struct error *error) {
    json_t *reply = ask(remote, device, request, error);
    if (!reply)
        return false;
    json_t *distance = json_object_get(reply, "distance");
    json_t *devices =
        json_object_get(reply, json_object_get(request, "group_by") ? "groups" : "devices");
    json_t *warnings = json_object_get(reply, "warnings");
    const char *resolution = json_string_value(json_object_get(reply, "resolution"));
    struct answer *answer = &page->answer;
    answer_reset(answer, ANSWER_POINTS, json_integer_value(json_object_get(reply, "end")));
    answer->ring = json_integer_value(json_object_get(reply, "ring"));
    answer->distance = json_is_number(distance) ? json_number_value(distance) : -1;
    if (resolution && !keep_parse(resolution, &answer->resolution))
        answer->resolution = 0;
    answer->partial = json_object_get(reply, "partial") != NULL;
    copy_text(json_object_get(reply, "next"), answer->next, sizeof answer->next);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            warnings_add(&answer->warnings, "%s", json_string_value(json_array_get(warnings, i)));
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(devices); i++) {
        json_t *entry = json_array_get(devices, i);
        ok = json_object_set(entry, "items", items_in(entry, &answer->kind)) == 0 ||
             FAIL(error, "the reply cannot be read");
    }
    page->is_by_device = devices != NULL;
    page->items = ok ? json_incref(devices ? devices : items_in(reply, &answer->kind)) : NULL;
    json_decref(reply);
    return ok;
}

bool remote_fetch(struct remote *remote, struct file_piece *piece, struct error *error) {
    char id[FILE_ID_LENGTH + 1];
    file_id_format(&piece->id, id);
    json_t *request = json_pack("{sssIsI}", "media", id, "offset", (json_int_t)piece->offset,
                                "length", (json_int_t)piece->length);
    json_t *reply = ask(remote, piece->device, request, error);
    json_decref(request);
    struct bytes data;
    struct buffer room = {0};
    piece->bytes.size = 0;
    piece->facts.size = json_integer_value(json_object_get(reply, "size"));
    copy_text(json_object_get(reply, "sha256"), piece->facts.sha256, sizeof piece->facts.sha256);
    bool ok = reply &&
              (json_unpack(reply, "{ss%}", "data", &data.data, &data.size) == 0 ||
               FAIL(error, "the reply holds no file")) &&
              wrapping_strip(&(struct wrapping){true}, &data, true, &room, error) &&
              (buffer_append(&piece->bytes, data.data, data.size) || FAIL_MEMORY(error));
    buffer_free(&room);
    json_decref(reply);
    return ok;
}
