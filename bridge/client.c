#include "bridge/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { KEEPALIVE_S = 60, CONNECT_TIMEOUT_MS = 10000, ALPN_MAX = 200 };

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

static bool is_readable(const char *flag, const char *path, struct error *error) {
    return !path || access(path, R_OK) == 0 ||
           FAIL_SYSTEM(error, errno, "--%s: cannot read %s", flag, path);
}

static bool apply_security(struct mosquitto *client, const struct broker_settings *settings,
                           bool tls, struct error *error) {
    const char *password = settings->password;
    const char *username = settings->username;
    if (username && mosquitto_username_pw_set(client, username,
                                              password ? password : getenv("RINGSTORE_PASSWORD")) !=
                        MOSQ_ERR_SUCCESS)
        return FAIL(error, "--username is not valid");
    const char *cafile = settings->cafile;
    const char *capath = settings->capath;
    if (!tls && !cafile && !capath && !settings->cert && !settings->alpn)
        return true;
    if (settings->alpn && (!settings->alpn[0] || strlen(settings->alpn) > ALPN_MAX))
        return FAIL(error, "--alpn takes one name of up to %d bytes", ALPN_MAX);
    if (!is_readable("cafile", cafile, error) || !is_readable("cert", settings->cert, error) ||
        !is_readable("key", settings->key, error))
        return false;
    if (mosquitto_tls_set(client, cafile, cafile || capath ? capath : "/etc/ssl/certs",
                          settings->cert, settings->key, NULL) != MOSQ_ERR_SUCCESS ||
        mosquitto_tls_insecure_set(client, settings->is_insecure) != MOSQ_ERR_SUCCESS)
        return FAIL(error, "--cert and --key go together");
    return !settings->alpn ||
           mosquitto_string_option(client, MOSQ_OPT_TLS_ALPN, settings->alpn) == MOSQ_ERR_SUCCESS ||
           FAIL_MEMORY(error);
}

bool broker_is_aws(const struct broker_settings *settings) {
    return strcasestr(settings->url, ".amazonaws.com") ||
           (settings->alpn && text_after(settings->alpn, "x-amzn-"));
}

static void note_connack(struct mosquitto *client, void *broker, int code) {
    (void)client;
    ((struct broker *)broker)->connack = code;
}

bool broker_check(const struct broker *broker, int result, struct error *error) {
    if (result == MOSQ_ERR_SUCCESS)
        return true;
    if (broker->connack > 0)
        error_set(error, "the broker at %s: %s", broker->address,
                  (broker->connack < MQTT_RC_UNSPECIFIED
                       ? mosquitto_connack_string
                       : mosquitto_reason_string)(broker->connack));
    else if (result == MOSQ_ERR_ERRNO)
        error_set_system(error, errno, "the broker at %s", broker->address);
    else
        error_set(error, "the broker at %s: %s", broker->address, mosquitto_strerror(result));
    error->code = ERROR_UNAVAILABLE;
    return false;
}

bool broker_poll(struct broker *broker, int timeout_ms, struct error *error) {
    /* By default, Mosquitto holds a small packet back until TCP has acknowledged the one before,
     * which Linux delays by 40 ms. If this fails, a reply only comes that much later. */
    (void)setsockopt(mosquitto_socket(broker->client), IPPROTO_TCP, TCP_QUICKACK, &(int){1},
                     sizeof(int));
    return broker_check(broker, mosquitto_loop(broker->client, timeout_ms, 1), error);
}

bool broker_prepare(struct broker *broker, const struct broker_settings *settings,
                    const char *session_id, struct error *error) {
    struct endpoint endpoint;
    broker->connack = -1;
    if (!parse_url(settings->url, &endpoint, error))
        return false;
    text_format(broker->host, sizeof broker->host, "%s", endpoint.host);
    broker->port = (int)endpoint.port;
    text_format(broker->address, sizeof broker->address, "%s:%d", endpoint.host,
                (int)endpoint.port);
    if (mosquitto_lib_init() != MOSQ_ERR_SUCCESS ||
        !(broker->client = mosquitto_new(session_id, !session_id, broker)))
        return FAIL_SYSTEM(error, errno, "cannot make an MQTT client");
    return apply_security(broker->client, settings, endpoint.tls, error) &&
           broker_check(broker, mosquitto_int_option(broker->client, MOSQ_OPT_TCP_NODELAY, 1),
                        error);
}

bool broker_dial(struct broker *broker, struct error *error) {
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
                 : FAIL_AS(error, ERROR_UNAVAILABLE, "the broker at %s does not answer",
                           broker->address);
    return ok;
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
