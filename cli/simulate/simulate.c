#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/broker.h"
#include "cli/common/terminal.h"
#include "cli/simulate/camera.h"
#include "cli/simulate/fleet.h"
#include "schema/media/wrapping.h"
#include "schema/values/json_text.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

/* Mosquitto drops QoS 2 messages beyond max_inflight_messages, which is 20 by default. */
enum { QOS_2_IN_FLIGHT_MAX = 20 };
enum { IN_FLIGHT_MAX = 96, BURST_MAX = 32, STALL_MS = 30000 };

// clang-format off
static const struct flag FLAGS[] = {
    {"devices", "NUMBER", "The size of the fleet.", "10"},
    {"kind", "KIND", "weather, tracker, mixed for both, or camera, which needs a media type.", "mixed"},
    {"rate", "NUMBER", "Messages a second in all; 0 for as many as the broker takes. "
                       "The default is one for each device."},
    {"qos", "0|1|2", "The quality of service.", "1"},
    {"count", "NUMBER", "Stop after this many messages."},
    {"duration", "TIME", "Stop after this long. With neither, it runs until Ctrl-C."},
    {"step", "TIME", "Make history: a device's readings are this far apart and end now. "
                     "It needs --count."},
    {"head-start", "TIME", "Begin this long ago, catch up at once, and then go on at the rate."},
    {"topic", "TEMPLATE", "Where to publish; it may use {device} and {kind}.",
     "devices/{device}/data"},
    {"seed", "NUMBER", "The same seed gives the same fleet.", "1"},
    {NULL},
};
// clang-format on

struct simulation {
    double rate;
    int64_t devices, qos, count, duration_ms, step_ms, head_start_ms, seed;
    int kind;
    const char *topic;

    struct fleet_device *fleet;
    struct broker broker;
    int64_t history_start_ms;
    int64_t sent;
    int64_t done; /* acknowledged, or written at QoS 0 */
};

static bool read_flags(struct simulation *simulation, const struct invocation *invocation,
                       struct error *error) {
    *simulation = (struct simulation){.rate = -1,
                                      .count = INT64_MAX,
                                      .duration_ms = INT64_MAX,
                                      .topic = flag_text(invocation, "topic")};
    if (!flag_integer(invocation, "devices", 1, 10000000, &simulation->devices, error) ||
        !flag_choice(invocation, "kind", FLEET_KINDS, &simulation->kind, error) ||
        !flag_integer(invocation, "qos", 0, 2, &simulation->qos, error) ||
        !flag_integer(invocation, "count", 1, INT64_MAX, &simulation->count, error) ||
        !flag_duration(invocation, "duration", &simulation->duration_ms, error) ||
        !flag_duration(invocation, "step", &simulation->step_ms, error) ||
        !flag_duration(invocation, "head-start", &simulation->head_start_ms, error) ||
        !flag_integer(invocation, "seed", 0, INT64_MAX, &simulation->seed, error))
        return false;
    const char *rate = flag_text(invocation, "rate");
    if (rate &&
        !(parse_real(rate, &simulation->rate) && simulation->rate >= 0 && simulation->rate <= 1e7))
        return FAIL(error, "--rate: \"%s\" is not a number from 0 to 10000000", rate);
    if (!strstr(simulation->topic, "{device}") || strpbrk(simulation->topic, "+#") ||
        strlen(simulation->topic) > 200)
        return FAIL(error, "--topic must hold {device}, no + or #, and at most 200 bytes");
    if (simulation->rate < 0)
        simulation->rate = simulation->step_ms > 0 ? 0 : (double)simulation->devices;
    if (simulation->head_start_ms > 0 && (simulation->rate == 0 || simulation->step_ms > 0 ||
                                          simulation->head_start_ms > clock_wall_ms()))
        return FAIL(error, "--head-start needs a rate above 0, no --step, and a start after 1970");
    int64_t steps = (simulation->count - 1) / simulation->devices;
    if (simulation->step_ms > 0 && steps > clock_wall_ms() / simulation->step_ms)
        return FAIL(error,
                    "--step needs a --count, small enough for the history to start after 1970");
    simulation->history_start_ms = clock_wall_ms() / SECOND_MS * SECOND_MS -
                                   steps * simulation->step_ms - simulation->head_start_ms;
    return true;
}

static void make_topic(const char *template, const char *kind, int64_t number, char *out,
                       size_t size) {
    for (size_t length = 0; *template;) {
        size_t plain = strcspn(template + 1, "{") + 1;
        if (strncmp(template, "{device}", 8) == 0) {
            length += text_format(out + length, size - length, "%s-%04" PRId64, kind, number + 1);
            template += 8;
        } else if (strncmp(template, "{kind}", 6) == 0) {
            length += text_format(out + length, size - length, "%s", kind);
            template += 6;
        } else {
            length += text_format(out + length, size - length, "%.*s", (int)plain, template);
            template += plain;
        }
    }
}

/* A bare picture has no time, so one of the past goes into JSON. */
static bool take_picture(const struct fleet_device *device, int64_t time_ms, bool is_past,
                         struct buffer *payload) {
    if (!is_past)
        return camera_draw(device->random, time_ms, payload);
    struct buffer png = {0};
    char opening[64];
    text_format(opening, sizeof opening, "{\"ts\":%" PRId64 ",\"image\":\"", time_ms);
    bool ok = camera_draw(device->random, time_ms, &png) && json_text_raw(payload, opening) &&
              base64_append(payload, png.data, png.size) && json_text_raw(payload, "\"}");
    buffer_free(&png);
    return ok;
}

static int64_t next_time(const struct simulation *simulation) {
    if (simulation->step_ms > 0)
        return simulation->history_start_ms +
               simulation->sent / simulation->devices * simulation->step_ms;
    return simulation->head_start_ms > 0
               ? simulation->history_start_ms +
                     (int64_t)((double)simulation->sent * SECOND_MS / simulation->rate)
               : clock_wall_ms();
}

static bool publish_next(struct simulation *simulation, struct error *error) {
    int64_t number = simulation->sent % simulation->devices;
    struct fleet_device *device = &simulation->fleet[number];
    int64_t time_ms = next_time(simulation);
    char topic[512];
    char payload[256];
    make_topic(simulation->topic, FLEET_KINDS[device->kind], number, topic, sizeof topic);
    struct buffer picture = {0};
    bool is_camera = device->kind == FLEET_CAMERA;
    bool ok = !is_camera ||
              take_picture(device, time_ms, simulation->step_ms + simulation->head_start_ms > 0,
                           &picture) ||
              FAIL_MEMORY(error);
    size_t size =
        is_camera ? picture.size : fleet_device_read(device, time_ms, payload, sizeof payload);
    simulation->sent++;
    ok = ok && broker_check(&simulation->broker,
                            mosquitto_publish(simulation->broker.client, NULL, topic, (int)size,
                                              is_camera ? (char *)picture.data : payload,
                                              (int)simulation->qos, false),
                            error);
    buffer_free(&picture);
    return ok;
}

/* One TCP segment for many messages leaves more of the processor to the broker. */
static bool publish_burst(struct simulation *simulation, int64_t count, struct error *error) {
    int socket = mosquitto_socket(simulation->broker.client);
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int));
    bool ok = true;
    while (ok && count-- > 0)
        ok = publish_next(simulation, error);
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
    return ok;
}

/* A broker without set_tcp_nodelay holds its next acks until TCP has acknowledged the last. */
static bool wait_for_acks(struct simulation *simulation, struct error *error) {
    (void)setsockopt(mosquitto_socket(simulation->broker.client), IPPROTO_TCP, TCP_QUICKACK,
                     &(int){1}, sizeof(int));
    return broker_poll(&simulation->broker, 1, error);
}

static void note_done(struct mosquitto *client, void *broker, int id) {
    (void)client, (void)id;
    ((struct simulation *)((struct broker *)broker)->context)->done++;
}

static int64_t messages_due(const struct simulation *simulation, int64_t elapsed_ms) {
    int64_t due = simulation->rate > 0
                      ? 1 + (int64_t)((double)elapsed_ms * simulation->rate / SECOND_MS)
                      : INT64_MAX;
    return MIN_OF(MIN_OF(due, simulation->count) - simulation->sent, BURST_MAX);
}

static bool publish_all(struct simulation *simulation, struct error *error) {
    struct progress progress = {0};
    int64_t start = clock_steady_ms();
    int64_t last_advance = start;
    bool ok = true;
    while (ok && simulation->done < simulation->count) {
        int64_t now = clock_steady_ms();
        int64_t done_before = simulation->done;
        if (interrupt_came() || now - start >= simulation->duration_ms)
            simulation->count = simulation->sent;
        int64_t due = messages_due(simulation, now - start + simulation->head_start_ms);
        bool sends = due > 0 && simulation->sent - simulation->done + due <= IN_FLIGHT_MAX;
        ok = sends ? publish_burst(simulation, due, error) &&
                         broker_poll(&simulation->broker, 0, error)
                   : wait_for_acks(simulation, error);
        if (simulation->done > done_before || simulation->done == simulation->sent)
            last_advance = now;
        if (ok && now - last_advance > STALL_MS)
            ok = FAIL(error, "the broker at %s has stopped taking messages",
                      simulation->broker.address);
        progress_show(&progress, "%" PRId64 " messages published", simulation->done);
    }
    progress_clear(&progress);
    double seconds = (double)MAX_OF(clock_steady_ms() - start, 1) / SECOND_MS;
    printf("Published %" PRId64 " messages of %" PRId64 " devices in %.2f s: %.0f a second.\n",
           simulation->done, simulation->devices, seconds, (double)simulation->done / seconds);
    return ok;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    struct simulation simulation;
    if (!read_flags(&simulation, invocation, error))
        return EXIT_USAGE;
    if (!(simulation.fleet = calloc((size_t)simulation.devices, sizeof *simulation.fleet))) {
        (void)FAIL_MEMORY(error);
        return EXIT_PROBLEM;
    }
    for (int64_t number = 0; number < simulation.devices; number++)
        fleet_device_init(&simulation.fleet[number], (enum fleet_kind)simulation.kind,
                          (uint64_t)simulation.seed, number);
    simulation.broker.context = &simulation;
    simulation.broker.in_flight_max = simulation.qos == 2 ? QOS_2_IN_FLIGHT_MAX : IN_FLIGHT_MAX;
    enum exit_code code = broker_connect(&simulation.broker, invocation, error);
    if (code == EXIT_DONE) {
        mosquitto_publish_callback_set(simulation.broker.client, note_done);
        code = interrupt_catch(error) && publish_all(&simulation, error) ? EXIT_DONE
                                                                         : EXIT_UNREACHABLE;
    }
    broker_close(&simulation.broker);
    free(simulation.fleet);
    return code;
}

const struct command COMMAND_SIMULATE = {
    .name = "simulate",
    .summary = "publish the readings of invented weather stations, trackers or cameras",
    .example = "ringstore simulate --devices 1000 --rate 5000 --duration 1m",
    .flags = {FLAGS, BROKER_FLAGS},
    .run = run,
};
