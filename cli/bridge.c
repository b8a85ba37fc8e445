#include "base/interrupt.h"
#include "cli/common/bridging.h"
#include "cli/common/broker.h"
#include "cli/common/terminal.h"

#include <errno.h>
#include <signal.h>

static bool catch_signals(struct error *error) {
    return interrupt_catch(error) && (signal(SIGHUP, SIG_IGN) != SIG_ERR ||
                                      FAIL_SYSTEM(error, errno, "cannot catch signals"));
}

/* The library holds a message twice, so a quarter of memory_max takes half of it. */
static size_t largest_packet(const struct options *options) {
    enum { HEADERS_MAX = 128 * 1024 };
    int64_t size = MAX_OF(options->memory_max / 4, 2 * options->max_payload);
    if (options_is_given(options, "max_file"))
        size = MAX_OF(size, options->max_file + HEADERS_MAX);
    return (size_t)MIN_OF(size, 256 * MIB);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    const struct options *options = &invocation->options;
    struct subscriber subscriber = {0};
    int version = VERSION_AUTO;
    /* Held to the end: the library's clean-up reaches into OpenSSL, which the writers use too. */
    bool ok =
        (mosquitto_lib_init() == MOSQ_ERR_SUCCESS || FAIL(error, "cannot start libmosquitto")) &&
        bridging_read_flags(&subscriber, invocation, &version, error) && catch_signals(error) &&
        (subscriber.engine = engine_start(options, INPUT_SUBSCRIPTION, &TERMINAL_LOG, error)) &&
        bridging_check_topics(&subscriber, engine_types(subscriber.engine), error) &&
        session_load(&subscriber.session, engine_state(subscriber.engine),
                     flag_text(invocation, "client-id"), &TERMINAL_LOG, error);
    if (ok) {
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO,
                  "version %s stores in the database %s; the journal is in %s", RINGSTORE_VERSION,
                  options->database, options->journal_dir);
        subscriber.incoming_max = largest_packet(options);
        if (subscriber.topics)
            engine_share_requests(subscriber.engine);
        subscriber.drops =
            (struct drops){&subscriber.session, subscriber.report_interval_ms > 0 &&
                                                    !broker_is_aws(&subscriber.settings)};
        stay_connected(&subscriber, (enum mqtt_version)version);
    }
    copies_close(&subscriber.copies);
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
    .flags = {BROKER_FLAGS, BRIDGE_FLAGS},
    .is_service = true,
    .run = run,
};
