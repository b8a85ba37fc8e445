#include "engine/alerts/delivery/webhooks.h"

#include "base/hash.h"
#include "engine/alerts/delivery/call.h"
#include <string.h>
#include <sys/resource.h>

enum {
    CALLS_MAX = 1024,
    /* The broker needs the rest of the process's files. */
    FILES_FOR_A_CALL = 4,
    /* For the names of a device, which come from MongoDB. */
    LABELS_PATIENCE_MS = 3000,
    /* Alerts that come together make one message, and chats take about one a second. */
    GATHER_MS = 250,
    PAUSE_MS = 2000,
    BUSY_PAUSE_MS = 1000,
    FIRST_RETRY_MS = 1000,
    POLL_MS = 50,
    IDLE_MS = 60000,
};

#define LONGEST_RETRY_MS MINUTE_MS
#define GIVE_UP_MS DAY_MS

struct endpoint {
    uint64_t key;
    int64_t due; /* steady time */
    int64_t retry_ms;
    uint64_t server;    /* a hash of its host and port */
    size_t changes_max; /* after a message was refused; else 0 */
    bool is_wanted;
    bool has_more;                       /* than its message holds */
    bool is_active;                      /* it has one of the calls */
    const struct destination *gathering; /* only under the lock */
    struct hook_call call;
    struct buffer numbers; /* of the notifications in the call */
    UT_hash_handle hh;
};

static void end_call(struct webhooks *webhooks, struct endpoint *endpoint) {
    if (endpoint->call.request)
        (void)curl_multi_remove_handle(webhooks->transfers, endpoint->call.request);
    int64_t *calls =
        endpoint->is_active ? int_map_at(&webhooks->calls_by_server, endpoint->server) : NULL;
    if (calls)
        --*calls;
    webhooks->calls -= endpoint->is_active;
    if (webhooks->calls == 0)
        int_map_free(&webhooks->calls_by_server);
    call_free(&endpoint->call);
    buffer_free(&endpoint->numbers);
    endpoint->gathering = NULL;
    endpoint->is_active = false;
}

static struct endpoint *open_endpoint(struct webhooks *webhooks, uint64_t key, int64_t now) {
    struct endpoint *endpoint;
    HASH_FIND(hh, webhooks->endpoints, &key, sizeof key, endpoint);
    if (endpoint || !(endpoint = malloc(sizeof *endpoint)))
        return endpoint;
    *endpoint = (struct endpoint){key, now + GATHER_MS};
    HASH_ADD(hh, webhooks->endpoints, key, sizeof key, endpoint);
    if (HASH_WAS_ADDED(endpoint))
        return endpoint;
    free(endpoint);
    return NULL;
}

static uint64_t server_of(const char *url) {
    const char *host = strstr(url, "//");
    host = host ? host + 2 : url;
    size_t length = strcspn(host, "/?#");
    const char *login_end = memrchr(host, '@', length);
    const char *start = login_end ? login_end + 1 : host;
    return XXH3_64bits(start, (size_t)(host + length - start));
}

/* Those that have failed leave half of the calls to the others, and one server an eighth. */
static bool begin_call(struct webhooks *webhooks, struct endpoint *endpoint,
                       const struct destination *destination, int64_t now) {
    size_t most = webhooks->calls_max;
    if (endpoint->is_active || now < endpoint->due ||
        webhooks->calls >= (endpoint->retry_ms > 0 ? most / 2 : most))
        return false;
    endpoint->server = server_of(destination->url);
    int64_t *calls = int_map_at(&webhooks->calls_by_server, endpoint->server);
    if (!calls || (size_t)*calls >= most - most / 8)
        return false;
    ++*calls;
    webhooks->calls++;
    endpoint->gathering = destination;
    endpoint->has_more = false;
    endpoint->call.message.console_url = webhooks->console_url;
    return endpoint->is_active = true;
}

static void offer(struct webhooks *webhooks, const struct notification *notification,
                  const struct rule *rule, int64_t now) {
    const struct destination *destination = &rule->destination;
    struct endpoint *endpoint = open_endpoint(webhooks, destination->key, now);
    if (!endpoint)
        return;
    endpoint->is_wanted = true;
    if (!endpoint->gathering && !begin_call(webhooks, endpoint, destination, now))
        return;
    if (endpoint->call.message.count >=
        (endpoint->changes_max ? endpoint->changes_max : destination->form.changes_max)) {
        endpoint->has_more = true;
    } else if (!alert_message_add(&endpoint->call.message, rule, &notification->change,
                                  notification->labels) ||
               !buffer_append(&endpoint->numbers, &notification->number,
                              sizeof notification->number)) {
        end_call(webhooks, endpoint);
        endpoint->due = now + FIRST_RETRY_MS;
    }
}

static const struct rule *rule_of(const struct alerts *alerts,
                                  const struct notification *notification) {
    const struct rule_index *retired = alerts->notifications.retired;
    const struct rule *rule = rule_index_rule(alerts->table.rules, notification->change.alert);
    return rule || !retired ? rule : rule_index_rule(retired, notification->change.alert);
}

static bool awaits_labels(struct alerts *alerts, const struct notification *notification) {
    return notification->number > alerts->labelled && atomic_load(&alerts->hold_ms) > 0 &&
           llabs(alerts->table.now - notification->made) < LABELS_PATIENCE_MS;
}

/* Returns whether it has seen all that is released. */
static bool gather(struct webhooks *webhooks, int64_t now) {
    struct alerts *alerts = webhooks->alerts;
    for (struct notification *notification = alerts->notifications.list, *next;
         notification && notification->number <= alerts->notifications.released;
         notification = next) {
        next = notification->hh.next;
        if (!(notification->channels & CHANNEL_WEBHOOK))
            continue;
        if (awaits_labels(alerts, notification))
            return false;
        const struct rule *rule = rule_of(alerts, notification);
        bool is_wanted = rule && rule->destination.url;
        if (is_wanted && alerts->table.now - notification->made < GIVE_UP_MS) {
            offer(webhooks, notification, rule, now);
            continue;
        }
        counter_add(alerts->counters, COUNTER_ALERTS_DROPPED, is_wanted);
        alerts_settle(alerts, notification->number, CHANNEL_WEBHOOK);
    }
    return true;
}

/* Their secrets leave the disk too. */
static void forget_retired(struct alerts *alerts) {
    if (!alerts->notifications.retired || alerts->notifications.webhook_count > 0)
        return;
    rule_index_destroy(alerts->notifications.retired);
    alerts->notifications.retired = NULL;
    state_log_start_anew(&alerts->state_log);
}

/* Returns when some endpoint is next due. */
static int64_t begin_calls(struct webhooks *webhooks) {
    int64_t now = clock_steady_ms();
    alerts_lock(webhooks->alerts);
    int64_t next_due = gather(webhooks, now) ? now + IDLE_MS : now;
    for (struct endpoint *endpoint = webhooks->endpoints, *next; endpoint; endpoint = next) {
        next = endpoint->hh.next;
        if (endpoint->gathering &&
            !(call_open(&endpoint->call, endpoint->gathering, webhooks->ca_file) &&
              curl_easy_setopt(endpoint->call.request, CURLOPT_PRIVATE, endpoint) == CURLE_OK &&
              curl_multi_add_handle(webhooks->transfers, endpoint->call.request) == CURLM_OK))
            end_call(webhooks, endpoint);
        bool is_idle = !endpoint->is_active && !endpoint->is_wanted && now >= endpoint->due;
        endpoint->gathering = NULL;
        endpoint->is_wanted = false;
        if (is_idle) {
            HASH_DELETE(hh, webhooks->endpoints, endpoint);
            free(endpoint);
        } else if (!endpoint->is_active) {
            next_due = MIN_OF(next_due, endpoint->due);
        }
    }
    forget_retired(webhooks->alerts);
    alerts_unlock(webhooks->alerts);
    return next_due;
}

static void schedule(struct endpoint *endpoint, const struct call_result *result) {
    size_t count = endpoint->call.message.count;
    int64_t pause_ms = endpoint->has_more ? BUSY_PAUSE_MS : PAUSE_MS;
    if (result->outcome == CALL_FAILED)
        pause_ms = MIN_OF(MAX_OF(2 * endpoint->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    endpoint->retry_ms = result->outcome == CALL_FAILED ? pause_ms : 0;
    if (result->outcome == CALL_REFUSED && count > 1) {
        endpoint->changes_max = count / 2;
        pause_ms = GATHER_MS;
    } else if (result->outcome == CALL_REFUSED) {
        /* So it was this change, and not their number. */
        endpoint->changes_max = 0;
    }
    endpoint->due = clock_steady_ms() + MAX_OF(pause_ms, result->retry_after_ms);
}

static void conclude(struct webhooks *webhooks, struct endpoint *endpoint, CURLcode code) {
    struct alerts *alerts = webhooks->alerts;
    const uint64_t *numbers = (const uint64_t *)(const void *)endpoint->numbers.data;
    struct call_result result;
    call_judge(&endpoint->call, code, &result);
    bool is_taken = result.outcome == CALL_TAKEN;
    bool is_given_up = result.outcome == CALL_TO_NOWHERE ||
                       (result.outcome == CALL_REFUSED && endpoint->call.message.count == 1);
    alerts_lock(alerts);
    for (size_t i = 0; i < endpoint->numbers.size / sizeof *numbers; i++) {
        const struct notification *notification =
            notifications_find(&alerts->notifications, numbers[i]);
        if (!notification)
            continue;
        (void)json_object_set_new(alerts->deliveries, notification->change.alert,
                                  json_pack("[Is*]", (json_int_t)alerts->table.now,
                                            is_taken ? NULL : result.account.message));
        if (!is_taken && i == 0)
            log_limited(alerts->log, &webhooks->limit, LOG_LEVEL_WARNING,
                        "the webhook of the alert %s fails, and %s: %s", notification->change.alert,
                        is_given_up ? "the message is dropped" : "is tried again",
                        result.cause.message);
        counter_add(alerts->counters, COUNTER_ALERTS_DROPPED, is_given_up);
        if (is_taken || is_given_up)
            alerts_settle(alerts, numbers[i], CHANNEL_WEBHOOK);
    }
    alerts_unlock(alerts);
    event_raise(&alerts->work_to_share);
    counter_add(alerts->counters, COUNTER_WEBHOOK_FAILURES, !is_taken);
    schedule(endpoint, &result);
    end_call(webhooks, endpoint);
}

/* Returns whether some call has ended. A failure of the library shows as a call's timeout. */
static bool go_on_calling(struct webhooks *webhooks) {
    int count;
    bool has_ended = false;
    (void)curl_multi_poll(webhooks->transfers, NULL, 0, POLL_MS, NULL);
    (void)curl_multi_perform(webhooks->transfers, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(webhooks->transfers, &count));) {
        char *endpoint = NULL;
        if (curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &endpoint) == CURLE_OK)
            conclude(webhooks, (struct endpoint *)(void *)endpoint, message->data.result);
        has_ended = true;
    }
    return has_ended;
}

static uint64_t news_of(struct alerts *alerts) {
    mutex_lock(&alerts->lock);
    uint64_t news = alerts->notifications.released + atomic_load(&alerts->rules_count);
    mutex_unlock(&alerts->lock);
    return news;
}

static void *run(void *argument) {
    struct webhooks *webhooks = argument;
    uint64_t seen = 0;
    int64_t due = 0;
    int64_t looked_at = 0;
    int64_t pause_ms;
    do {
        uint64_t news = news_of(webhooks->alerts);
        if ((webhooks->calls > 0 && go_on_calling(webhooks)) || news != seen)
            due = 0;
        seen = news;
        /* Each look goes through all that waits. */
        due = MAX_OF(due, looked_at + GATHER_MS);
        if (clock_steady_ms() >= due) {
            looked_at = clock_steady_ms();
            due = begin_calls(webhooks);
        }
        pause_ms = webhooks->calls > 0 ? 0 : MAX_OF(due - clock_steady_ms(), 1);
    } while (event_wait(&webhooks->alerts->work_for_webhooks, pause_ms));
    for (struct endpoint *endpoint = webhooks->endpoints; endpoint; endpoint = endpoint->hh.next)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's lists */
        end_call(webhooks, endpoint);
    HASH_DESTROY(webhooks->endpoints, free);
    return NULL;
}

bool webhooks_open(struct webhooks *webhooks, struct error *error) {
    struct rlimit files = {.rlim_cur = CALLS_MAX};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    webhooks->calls_max = (size_t)MAX_OF(MIN_OF(files.rlim_cur / FILES_FOR_A_CALL, CALLS_MAX), 2);
    return call_set_up(error) && ((webhooks->transfers = curl_multi_init()) || FAIL_MEMORY(error));
}

bool webhooks_start(struct webhooks *webhooks, struct error *error) {
    return thread_start(&webhooks->thread, "rs-webhooks", run, webhooks, error);
}

void webhooks_stop(struct webhooks *webhooks) {
    if (webhooks->thread.started)
        event_close(&webhooks->alerts->work_for_webhooks);
    thread_join(&webhooks->thread);
    if (webhooks->transfers)
        (void)curl_multi_cleanup(webhooks->transfers);
}
