#include "cli/common/broker.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <mqtt_protocol.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { KEEPALIVE_S = 60, CONNECT_TIMEOUT_MS = 10000 };

// clang-format off
const struct flag BROKER_FLAGS[] = {
    {"broker", "URL", "mqtt://host:port, or mqtts:// for TLS.", "mqtt://127.0.0.1:1883"},
    {"username", "NAME", "The user to log in as.", NULL, 'u'},
    {"password", "TEXT", "Its password; RINGSTORE_PASSWORD keeps it out of sight.", NULL, 'P'},
    {"cafile", "FILE", "The certificates to trust, instead of the system's."},
    {"capath", "FOLDER", "The same, as a folder."},
    {"cert", "FILE", "A client certificate."},
    {"key", "FILE", "Its private key."},
    {"insecure", NULL, "Do not check the broker's host name against its certificate."},
    {NULL},
};
// clang-format on

struct endpoint {
    char host[256];
    int64_t port;
    bool tls;
};

static bool parse_url(const char *url, struct endpoint *endpoint, struct error *error) {
    if (strchr(url, '@'))
        return FAIL(error, "--broker takes no user or password; use --username and --password");
    endpoint->tls = strncasecmp(url, "mqtts://", 8) == 0;
    endpoint->port = endpoint->tls ? 8883 : 1883;
    const char *host =
        endpoint->tls || strncasecmp(url, "mqtt://", 7) == 0 ? strstr(url, "//") + 2 : url;
    bool bracketed = host[0] == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":/");
    text_format(endpoint->host, sizeof endpoint->host, "%.*s", (int)length, host + bracketed);
    const char *rest = host + bracketed + length;
    rest += rest[0] == ']';
    if (rest[0] == ':') {
        char port[8];
        text_format(port, sizeof port, "%.*s", (int)strcspn(rest + 1, "/"), rest + 1);
        if (!parse_integer(port, &endpoint->port))
            endpoint->port = 0;
    }
    if (length == 0 || endpoint->port < 1 || endpoint->port > UINT16_MAX)
        return FAIL(error, "--broker: \"%s\" is not like mqtt://host:1883 or mqtts://host:8883",
                    url);
    return true;
}

static bool apply_security(struct mosquitto *client, const struct invocation *invocation, bool tls,
                           struct error *error) {
    const char *password = flag_text(invocation, "password");
    const char *username = flag_text(invocation, "username");
    if (username && mosquitto_username_pw_set(client, username,
                                              password ? password : getenv("RINGSTORE_PASSWORD")) !=
                        MOSQ_ERR_SUCCESS)
        return FAIL(error, "--username is not valid");
    const char *cafile = flag_text(invocation, "cafile");
    const char *capath = flag_text(invocation, "capath");
    const char *cert = flag_text(invocation, "cert");
    if (!tls && !cafile && !capath && !cert)
        return true;
    for (const char *const *name = (const char *const[]){"cafile", "cert", "key", NULL}; *name;
         name++) {
        const char *path = flag_text(invocation, *name);
        if (path && access(path, R_OK) != 0)
            return FAIL_SYSTEM(error, errno, "--%s: cannot read %s", *name, path);
    }
    if (mosquitto_tls_set(client, cafile, cafile || capath ? capath : "/etc/ssl/certs", cert,
                          flag_text(invocation, "key"), NULL) != MOSQ_ERR_SUCCESS ||
        mosquitto_tls_insecure_set(client, flag_text(invocation, "insecure") != NULL) !=
            MOSQ_ERR_SUCCESS)
        return FAIL(error, "--cert and --key go together");
    return true;
}

static void note_connack(struct mosquitto *client, void *broker, int code) {
    (void)client;
    ((struct broker *)broker)->connack = code;
}

bool broker_check(const struct broker *broker, int result, struct error *error) {
    if (result == MOSQ_ERR_SUCCESS)
        return true;
    if (broker->connack > 0)
        return FAIL(error, "the broker at %s: %s", broker->address,
                    (broker->connack < MQTT_RC_UNSPECIFIED
                         ? mosquitto_connack_string
                         : mosquitto_reason_string)(broker->connack));
    if (result == MOSQ_ERR_ERRNO)
        return FAIL_SYSTEM(error, errno, "the broker at %s", broker->address);
    return FAIL(error, "the broker at %s: %s", broker->address, mosquitto_strerror(result));
}

bool broker_poll(struct broker *broker, int timeout_ms, struct error *error) {
    return broker_check(broker, mosquitto_loop(broker->client, timeout_ms, 1), error);
}

enum exit_code broker_prepare(struct broker *broker, const struct invocation *invocation,
                              const char *session_id, struct error *error) {
    struct endpoint endpoint;
    broker->connack = -1;
    if (!parse_url(flag_text(invocation, "broker"), &endpoint, error))
        return EXIT_USAGE;
    text_format(broker->host, sizeof broker->host, "%s", endpoint.host);
    broker->port = (int)endpoint.port;
    text_format(broker->address, sizeof broker->address, "%s:%d", endpoint.host,
                (int)endpoint.port);
    if (mosquitto_lib_init() != MOSQ_ERR_SUCCESS ||
        !(broker->client = mosquitto_new(session_id, !session_id, broker))) {
        error_set_system(error, errno, "cannot make an MQTT client");
        return EXIT_PROBLEM;
    }
    return apply_security(broker->client, invocation, endpoint.tls, error) &&
                   broker_check(
                       broker, mosquitto_int_option(broker->client, MOSQ_OPT_TCP_NODELAY, 1), error)
               ? EXIT_DONE
               : EXIT_USAGE;
}

enum exit_code broker_connect(struct broker *broker, const struct invocation *invocation,
                              struct error *error) {
    enum exit_code code = broker_prepare(broker, invocation, NULL, error);
    if (code != EXIT_DONE)
        return code;
    mosquitto_connect_callback_set(broker->client, note_connack);
    bool ok =
        (broker->in_flight_max == 0 ||
         broker_check(
             broker,
             mosquitto_int_option(broker->client, MOSQ_OPT_SEND_MAXIMUM, broker->in_flight_max),
             error)) &&
        broker_check(broker,
                     mosquitto_connect(broker->client, broker->host, broker->port, KEEPALIVE_S),
                     error);
    for (int64_t deadline = clock_steady_ms() + CONNECT_TIMEOUT_MS; ok && broker->connack != 0;)
        ok = clock_steady_ms() < deadline
                 ? broker_poll(broker, 100, error)
                 : FAIL(error, "the broker at %s does not answer", broker->address);
    return ok ? EXIT_DONE : EXIT_UNREACHABLE;
}

void broker_close(struct broker *broker) {
    if (!broker->client)
        return;
    /* It fails when the connection is gone already. */
    (void)mosquitto_disconnect(broker->client);
    mosquitto_destroy(broker->client);
    (void)mosquitto_lib_cleanup();
    broker->client = NULL;
}
