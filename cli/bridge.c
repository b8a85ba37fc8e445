#include "base/interrupt.h"
#include "base/text.h"
#include "bridge/filters.h"
#include "bridge/reconnect.h"
#include "cli/common/broker.h"
#include "cli/common/terminal.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

// clang-format off
static const struct flag FLAGS[] = {
    {"config", "FILE", "A file of these settings, a line each, as in `journal_dir /srv/journal`. "
     "Variables such as RINGSTORE_JOURNAL_DIR beat the file, and flags beat both.", NULL, 'c'},
    {"topic", "FILTER", "Take only these topics, to split a broker between bridges. It may be "
     "repeated. Without it, the bridge takes all that its types need.", NULL, 't', .repeats = true},
    {"client-id", "TEXT", "Names the session on the broker. Without it, one is drawn and kept "
     "beside the journal.", NULL, 'i'},
    {"protocol-version", "CHOICE", "5, 3.1.1, or auto to try 5 first.", "auto", 'V'},
    {"session-expiry", "TIME", "How long an MQTT 5 broker queues for an absent bridge.", "30d"},
    {"report-interval", "TIME", "How often changed counters are published. With 0 there are none, "
     "and the broker's own are not watched.", "1s"},
    {NULL},
};
// clang-format on

static bool check_client_id(const char *id, struct error *error) {
    return !id ||
           (id[0] && strlen(id) <= CLIENT_ID_MAX && !strpbrk(id, "/+#") &&
            mosquitto_validate_utf8(id, (int)strlen(id)) == MOSQ_ERR_SUCCESS) ||
           FAIL(error, "--client-id takes up to %d bytes of text without / + or #", CLIENT_ID_MAX);
}

static bool read_flags(struct subscriber *subscriber, const struct invocation *invocation,
                       int *version, struct error *error) {
    const char *topics = flag_text(invocation, "topic");
    if (invocation->options.on_invalid == ON_INVALID_DENY)
        return FAIL(error, "on_invalid deny needs the plugin: a subscriber cannot refuse a message "
                           "for the others; leave the option out");
    if (topics && !(subscriber->topics = filters_parse(topics, error)))
        return FAIL_AT(error, "--topic");
    /* A mistake in these is found now, not tried again for ever. */
    struct broker trial = {0};
    bool usable = broker_prepare(&trial, &subscriber->settings, NULL, error);
    broker_close(&trial);
    return usable && check_client_id(flag_text(invocation, "client-id"), error) &&
           flag_choice(invocation, "protocol-version",
                       (const char *const[]){"auto", "5", "3.1.1", NULL}, version, error) &&
           flag_duration(invocation, "session-expiry", &subscriber->session_expiry_ms, error) &&
           flag_duration(invocation, "report-interval", &subscriber->report_interval_ms, error);
}

static bool check_topics(const struct subscriber *subscriber, struct error *error) {
    if (json_array_size(subscriber->topics) == 0)
        return true;
    json_t *needed = filters_for_types(engine_types(subscriber->engine));
    bool ok = needed || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < json_array_size(subscriber->topics); i++) {
        const char *filter = json_string_value(json_array_get(subscriber->topics, i));
        ok = filters_match(needed, filter) ||
             FAIL(error,
                  "--topic: no type takes anything on %s; add a preset or a types file that does",
                  filter);
    }
    json_decref(needed);
    return ok;
}

static bool catch_signals(struct error *error) {
    return interrupt_catch(error) && (signal(SIGHUP, SIG_IGN) != SIG_ERR ||
                                      FAIL_SYSTEM(error, errno, "cannot catch signals"));
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    const struct options *options = &invocation->options;
    struct subscriber subscriber = {broker_settings_of(invocation), &TERMINAL_LOG};
    int version = VERSION_AUTO;
    /* Held to the end: the library's clean-up reaches into OpenSSL, which the writers use too. */
    bool ok =
        (mosquitto_lib_init() == MOSQ_ERR_SUCCESS || FAIL(error, "cannot start libmosquitto")) &&
        read_flags(&subscriber, invocation, &version, error) && catch_signals(error) &&
        (subscriber.engine = engine_start(options, INPUT_SUBSCRIPTION, &TERMINAL_LOG, error)) &&
        check_topics(&subscriber, error) &&
        session_load(&subscriber.session, options->journal_dir, flag_text(invocation, "client-id"),
                     &TERMINAL_LOG, error);
    if (ok) {
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO,
                  "version %s stores in the database %s; the journal is in %s", RINGSTORE_VERSION,
                  options->database, options->journal_dir);
        if (subscriber.topics)
            engine_share_requests(subscriber.engine);
        stay_connected(&subscriber, (enum mqtt_version)version);
    }
    session_free(&subscriber.session);
    json_decref(subscriber.topics);
    /* Exit handlers would pull the libraries from under a thread that still waits for MongoDB. */
    if (subscriber.engine && !engine_stop(subscriber.engine) && ok)
        _Exit(EXIT_DONE);
    return ok ? EXIT_DONE : EXIT_USAGE;
}

const struct command COMMAND_BRIDGE = {
    .name = "bridge",
    .summary = "store what is published on any broker, as its client",
    .example = "ringstore bridge --broker mqtt://localhost:1883 --journal-dir journal",
    .flags = {BROKER_FLAGS, FLAGS},
    .is_service = true,
    .run = run,
};
