#include "cli/history/history.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "engine/query/reading/sources.h"

enum { BUSY_PAUSE_MS = 500, BUSY_TRIES = 20, POLL_MS = 100, CACHE_SIZE = 64 * 1024 * 1024 };

static bool ask_database(struct history *history, const char *device, json_t *request,
                         struct collected *page, struct error *error) {
    /* Many devices are read together by way of a cache. Without memory for one, each is read alone.
     */
    struct query_sources sources =
        sources_for_command(history->link, device ? NULL : cache_create(CACHE_SIZE));
    sources.is_for_file = history->is_for_file;

    sources.log_patience_ms = history->has_asked ? 0 : LOG_PATIENCE_MS;
    history->has_asked = true;
    bool ok = collect_answer(&sources, device, request, page, error);
    cache_destroy(sources.cache);
    if (!ok)
        return device && FAIL_AT(error, "%s", device);
    /* There is no memory to fall back on here, so a partial answer is only a damaged one. */
    const struct answer *answer = &page->answer;
    if (!answer->partial || answer->is_advised)
        return true;
    json_decref(page->items);
    return FAIL_AS(error, ERROR_UNAVAILABLE, "%s",
                   answer->cause.message[0] ? answer->cause.message
                                            : "a page cannot be read; run `ringstore verify`");
}

static bool may_ask_again(struct history *history, int tries, struct error *error) {
    return error->code == ERROR_BUSY && tries < BUSY_TRIES &&
           history_pause(history, BUSY_PAUSE_MS, error);
}

bool history_ask(struct history *history, const char *device, json_t *request,
                 struct collected *page, struct error *error) {
    for (int tries = 1;
         !(history->link ? ask_database(history, device, request, page, error)
                         : remote_ask(&history->remote, device, request, page, error));
         tries++)
        if (!may_ask_again(history, tries, error))
            return false;
    history->partial = history->partial || page->answer.partial;
    return true;
}

bool history_fetch(struct history *history, struct file_piece *piece, struct error *error) {
    if (history->link)
        return media_fetch(history->link, NULL, piece, error) ||
               FAIL_AT(error, "%s", piece->device);
    for (int tries = 1; !remote_fetch(&history->remote, piece, error); tries++)
        if (!may_ask_again(history, tries, error))
            return false;
    return true;
}

bool history_pause(struct history *history, int64_t ms, struct error *error) {
    int64_t end = clock_steady_ms() + ms;
    if (history->link)
        interrupt_sleep(ms);
    while (clock_steady_ms() < end && !interrupt_came())
        if (!broker_poll(&history->remote.broker, POLL_MS, error))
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
    history->remote.broker.context = &history->remote;
    return history->link ? EXIT_DONE : broker_connect(&history->remote.broker, invocation, error);
}
