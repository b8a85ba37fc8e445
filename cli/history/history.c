#include "cli/history/history.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/common/terminal.h"
#include "engine/memory/topics.h"
#include "engine/query/query.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    REPLY_TIMEOUT_MS = 25000,
    BUSY_PAUSE_MS = 500,
    BUSY_TRIES = 20,
    POLL_MS = 100,
    SUBSCRIPTION_REFUSED = 0x80
};

static bool ask_database(struct history *history, const char *device, const char *request,
                         struct error *error) {
    struct query_sources sources = {
        .link = history->link, .memory = 4 * MIB, .deadline = INT64_MAX};
    struct buffer text = {0};
    struct error cause;
    if (query_answer(&sources, device, request, strlen(request), &text, &cause))
        history->reply = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    buffer_free(&text);
    if (!history->reply)
        return FAIL_MEMORY(error);
    /* There is no memory to fall back on here, so a partial answer is only a damaged one. */
    return !json_object_get(history->reply, "partial") ||
           json_object_get(history->reply, "warnings") ||
           FAIL(error, "%s",
                cause.message[0] ? cause.message : "a page cannot be read; run `ringstore verify`");
}

static void note_subscription(struct mosquitto *client, void *broker, int id, int count,
                              const int *granted) {
    (void)client, (void)id;
    struct history *history = ((struct broker *)broker)->context;
    history->subscribed = true;
    if (count < 1 || granted[0] >= SUBSCRIPTION_REFUSED)
        history->reply = json_pack("{s{ssss}}", "error", "code", "denied", "message",
                                   "this user may not read the device's reply topic");
}

static void note_reply(struct mosquitto *client, void *broker,
                       const struct mosquitto_message *message) {
    (void)client;
    struct history *history = ((struct broker *)broker)->context;
    json_t *reply =
        message->payload && !history->reply
            ? json_loadb(message->payload, (size_t)message->payloadlen, JSON_ALLOW_NUL, NULL)
            : NULL;
    if (json_equal(json_object_get(reply, "id"), history->awaited_id))
        history->reply = reply;
    else
        json_decref(reply);
}

static bool ask_broker(struct history *history, const char *device, const char *request,
                       struct error *error) {
    struct broker *broker = &history->broker;
    char topic[DEVICE_ID_MAX + 64];
    text_format(topic, sizeof topic, TOPIC_REPLY "%s", device);
    mosquitto_subscribe_callback_set(broker->client, note_subscription);
    mosquitto_message_callback_set(broker->client, note_reply);
    /* The broker handles a client's packets in order, so there is no need to wait in between. */
    bool ok = history->subscribed ||
              broker_check(broker, mosquitto_subscribe(broker->client, NULL, topic, 1), error);
    text_format(topic, sizeof topic, TOPIC_GET "%s", device);
    ok = ok && broker_check(broker,
                            mosquitto_publish(broker->client, NULL, topic, (int)strlen(request),
                                              request, 1, false),
                            error);
    for (int64_t deadline = clock_steady_ms() + REPLY_TIMEOUT_MS; ok && !history->reply;)
        ok = clock_steady_ms() < deadline
                 ? broker_poll(broker, POLL_MS, error)
                 : FAIL(error,
                        "no reply from the broker at %s; is ringstore running there, and may this "
                        "user write %s and read its reply topic?",
                        broker->address, topic);
    return ok;
}

static bool ask_once(struct history *history, const char *device, json_t *request,
                     struct error *error) {
    uint64_t random;
    char id[32];
    if (getentropy(&random, sizeof random) != 0)
        return FAIL_SYSTEM(error, errno, "cannot make a request id");
    text_format(id, sizeof id, "%016" PRIx64, random);
    history->awaited_id = json_string(id);
    char *text = json_object_set_new(request, "id", history->awaited_id) == 0
                     ? json_dumps(request, JSON_COMPACT)
                     : NULL;
    bool ok = text ? (history->link ? ask_database : ask_broker)(history, device, text, error)
                   : FAIL_MEMORY(error);
    history->awaited_id = NULL;
    free(text);
    return ok;
}

enum exit_code history_ask(struct history *history, const char *device, json_t *request,
                           json_t **reply, struct error *error) {
    *reply = NULL;
    for (int tries = 1;; tries++) {
        bool answered = ask_once(history, device, request, error);
        json_t *answer = history->reply;
        const char *code = "";
        const char *message = "";
        history->reply = NULL;
        if (answered &&
            json_unpack(answer, "{s{ssss}}", "error", "code", &code, "message", &message) != 0) {
            history->partial = history->partial || json_object_get(answer, "partial");
            const char *warning =
                json_string_value(json_array_get(json_object_get(answer, "warnings"), 0));
            if (warning)
                error_set(&history->warning, "%s", warning);
            *reply = answer;
            return EXIT_DONE;
        }
        bool again = strcmp(code, "busy") == 0 && tries < BUSY_TRIES;
        enum exit_code result = strcmp(code, "bad_request") == 0 ? EXIT_USAGE : EXIT_UNREACHABLE;
        if (strcmp(code, "unknown_device") == 0 || strcmp(code, "unknown_file") == 0 ||
            strcmp(code, "internal") == 0)
            result = EXIT_PROBLEM;
        if (answered)
            error_set(error, "%s: %s", device, message);
        json_decref(answer);
        if (!again || !history_pause(history, BUSY_PAUSE_MS, error))
            return result;
    }
}

bool history_pause(struct history *history, int64_t ms, struct error *error) {
    int64_t end = clock_steady_ms() + ms;
    if (history->link)
        interrupt_sleep(ms);
    while (clock_steady_ms() < end && !interrupt_came())
        if (!broker_poll(&history->broker, POLL_MS, error))
            return interrupt_came();
    return true;
}

enum exit_code with_database_or_broker(const struct invocation *invocation, database_task *task,
                                       struct error *error) {
    const struct options *options = &invocation->options;
    if (!options_is_given(options, "mongodb_uri") && !options->mongodb_uri_file &&
        !options_is_given(options, "database"))
        return task(NULL, invocation, error);
    if (!flag_is_given(invocation, "broker"))
        return with_database(invocation, task, error);
    error_set(error, "ask either --broker or --mongodb-uri, not both");
    return EXIT_USAGE;
}

enum exit_code history_open(struct history *history, const struct invocation *invocation,
                            struct error *error) {
    history->broker.context = history;
    return history->link ? EXIT_DONE : broker_connect(&history->broker, invocation, error);
}
