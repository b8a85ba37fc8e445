#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/common/broker.h"
#include "cli/common/terminal.h"
#include "cli/infer/draft.h"
#include "cli/infer/patterns.h"
#include "engine/memory/topics.h"

#include <inttypes.h>

enum { TOPICS_MAX = 2000, SAMPLES_MAX = 50, KEPT_SIZE_MAX = 32 * 1024 * 1024 };

static const struct flag FLAGS[] = {
    {"for", "TIME", "How long to listen. Ctrl-C ends it sooner.", "10s"},
    {"count", "N", "Stop after so many messages."},
    {NULL},
};

struct listener {
    json_t *samples;
    size_t size;
    int64_t heard;
    bool out_of_memory;
};

static void keep(struct mosquitto *client, void *broker, const struct mosquitto_message *message) {
    (void)client;
    struct listener *listener = ((struct broker *)broker)->context;
    if (message->payloadlen == 0 || text_after(message->topic, TOPIC_ROOT))
        return;
    listener->heard++;
    json_t *earlier = json_object_get(listener->samples, message->topic);
    if (listener->size > KEPT_SIZE_MAX ||
        (earlier ? json_array_size(earlier) == SAMPLES_MAX
                 : json_object_size(listener->samples) == TOPICS_MAX))
        return;
    json_t *payload = json_stringn_nocheck(message->payload, (size_t)message->payloadlen);
    listener->size += (size_t)message->payloadlen;
    listener->out_of_memory =
        listener->out_of_memory || !group_add(listener->samples, message->topic, payload);
    json_decref(payload);
}

static bool overhear(struct broker *broker, const char *filter, int64_t duration_ms, int64_t count,
                     struct error *error) {
    const struct listener *listener = broker->context;
    struct progress progress = {0};
    mosquitto_message_callback_set(broker->client, keep);
    bool ok = interrupt_catch(error) &&
              broker_check(broker, mosquitto_subscribe(broker->client, NULL, filter, 0), error);
    for (int64_t end = clock_steady_ms() + duration_ms;
         ok && listener->heard < count && clock_steady_ms() < end && !interrupt_came();) {
        progress_show(&progress, "Heard %" PRId64 " messages on %zu topics", listener->heard,
                      json_object_size(listener->samples));
        ok = broker_poll(broker, 100, error) || interrupt_came();
    }
    progress_clear(&progress);
    return ok;
}

static enum exit_code print_draft(const struct listener *listener, const char *filter,
                                  struct error *error) {
    json_t *types = listener->out_of_memory ? NULL : draft_types(listener->samples, filter);
    size_t count = json_array_size(types);
    json_t *file = json_pack("{so}", "types", types);
    enum exit_code code = EXIT_PROBLEM;
    if (!file)
        code = exit_out_of_memory(error);
    else if (listener->heard == 0)
        error_set(error,
                  "nothing was published on %s; listen longer with --for, and check that this user "
                  "may read there",
                  filter);
    else if (count == 0)
        error_set(
            error,
            "none of the %" PRId64
            " messages is in a format that can be recognised; a binary layout must be declared",
            listener->heard);
    else if (json_dumpf(file, stdout, JSON_INDENT(2)) != 0 || puts("") < 0)
        error_set(error, "the output could not be written in full");
    else
        code = EXIT_DONE;
    json_decref(file);
    return code;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    const char *filter = invocation->operand_count > 0 ? invocation->operands[0] : "#";
    int64_t duration_ms = 0;
    int64_t count = INT64_MAX;
    if (invocation->operand_count > 1 || mosquitto_sub_topic_check(filter) != MOSQ_ERR_SUCCESS) {
        error_set(error, "name one topic filter, such as 'sensors/#'");
        return EXIT_USAGE;
    }
    if (!flag_duration(invocation, "for", &duration_ms, error) ||
        !flag_integer(invocation, "count", 1, INT64_MAX, &count, error))
        return EXIT_USAGE;
    struct listener listener = {json_object()};
    struct broker broker = {.context = &listener};
    enum exit_code code = broker_connect(&broker, invocation, error);
    if (code == EXIT_DONE)
        code = overhear(&broker, filter, duration_ms, count, error)
                   ? print_draft(&listener, filter, error)
                   : EXIT_UNREACHABLE;
    broker_close(&broker);
    json_decref(listener.samples);
    return code;
}

const struct command COMMAND_INFER = {
    .name = "infer",
    .summary = "listen to topics for a while, and print a types file to start from",
    .operands = "[TOPIC]",
    .example = "ringstore infer 'sensors/#' --for 1m > types.json",
    .flags = {FLAGS, BROKER_FLAGS},
    .run = run,
};
