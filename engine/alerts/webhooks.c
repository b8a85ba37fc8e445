#include "engine/alerts/webhooks.h"

#include "engine/alerts/call.h"

enum {
    CALLS_MAX = 64,
    /* Alerts that come together make one message, and chats take about one a second. */
    GATHER_MS = 250,
    PAUSE_MS = 2000,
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
    bool is_wanted;
    bool is_gathering;
    struct hook_call call;
    struct buffer numbers; /* of the notifications in the call */
    UT_hash_handle hh;
};

static void end_call(struct webhooks *webhooks, struct endpoint *endpoint) {
    if (endpoint->call.request) {
        (void)curl_multi_remove_handle(webhooks->transfers, endpoint->call.request);
        webhooks->calls--;
    }
    call_free(&endpoint->call);
    buffer_free(&endpoint->numbers);
    endpoint->is_gathering = false;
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

/* Those that have failed leave half of the calls to the others. */
static bool may_call(const struct webhooks *webhooks, const struct endpoint *endpoint,
                     int64_t now) {
    return !endpoint->call.request && now >= endpoint->due &&
           webhooks->calls < (endpoint->retry_ms > 0 ? CALLS_MAX / 2 : CALLS_MAX);
}

static void offer(struct webhooks *webhooks, const struct notification *notification,
                  const struct rule *rule, int64_t now) {
    struct endpoint *endpoint = open_endpoint(webhooks, rule->endpoint, now);
    if (!endpoint)
        return;
    endpoint->is_wanted = true;
    bool ok = true;
    if (may_call(webhooks, endpoint, now)) {
        endpoint->is_gathering = true;
        ok = call_open(&endpoint->call, rule);
        webhooks->calls += endpoint->call.request != NULL;
    }
    if (endpoint->is_gathering && endpoint->call.count < CALL_CHANGES_MAX &&
        !(ok && call_add(&endpoint->call, rule, &notification->change) &&
          buffer_append(&endpoint->numbers, &notification->number, sizeof notification->number))) {
        end_call(webhooks, endpoint);
        endpoint->due = now + FIRST_RETRY_MS;
    }
}

static void gather(struct webhooks *webhooks, int64_t now) {
    struct alerts *alerts = webhooks->alerts;
    alerts_lock(alerts);
    for (struct notification *notification = alerts->notifications.list, *next;
         notification && notification->number <= alerts->notifications.released;
         notification = next) {
        next = notification->hh.next;
        if (!(notification->channels & CHANNEL_WEBHOOK))
            continue;
        const struct rule *rule = rule_index_rule(alerts->table.rules, notification->change.alert);
        bool is_wanted = rule && rule->webhook;
        if (is_wanted && alerts->table.now - notification->made < GIVE_UP_MS) {
            offer(webhooks, notification, rule, now);
            continue;
        }
        counter_add(alerts->counters, COUNTER_ALERTS_DROPPED, is_wanted);
        alerts_settle(alerts, notification->number, CHANNEL_WEBHOOK);
    }
    alerts_unlock(alerts);
}

/* Returns when some endpoint is next due. */
static int64_t begin_calls(struct webhooks *webhooks) {
    int64_t now = clock_steady_ms();
    int64_t next_due = now + IDLE_MS;
    gather(webhooks, now);
    for (struct endpoint *endpoint = webhooks->endpoints, *next; endpoint; endpoint = next) {
        next = endpoint->hh.next;
        if (endpoint->is_gathering &&
            !(call_finish(&endpoint->call) &&
              curl_easy_setopt(endpoint->call.request, CURLOPT_PRIVATE, endpoint) == CURLE_OK &&
              curl_multi_add_handle(webhooks->transfers, endpoint->call.request) == CURLM_OK))
            end_call(webhooks, endpoint);
        bool is_idle = !endpoint->call.request && !endpoint->is_wanted && now >= endpoint->due;
        endpoint->is_gathering = endpoint->is_wanted = false;
        if (is_idle) {
            HASH_DELETE(hh, webhooks->endpoints, endpoint);
            free(endpoint);
        } else if (!endpoint->call.request) {
            next_due = MIN_OF(next_due, endpoint->due);
        }
    }
    return next_due;
}

static void conclude(struct webhooks *webhooks, struct endpoint *endpoint, CURLcode code) {
    struct alerts *alerts = webhooks->alerts;
    const uint64_t *numbers = (const uint64_t *)(const void *)endpoint->numbers.data;
    struct error error;
    bool is_taken = call_judge(&endpoint->call, code, &error);
    alerts_lock(alerts);
    for (size_t i = 0; i < endpoint->numbers.size / sizeof *numbers; i++) {
        const struct notification *notification =
            notifications_find(&alerts->notifications, numbers[i]);
        if (!notification)
            continue;
        (void)json_object_set_new(
            alerts->deliveries, notification->change.alert,
            json_pack("[Is*]", (json_int_t)alerts->table.now, is_taken ? NULL : error.message));
        if (is_taken)
            alerts_settle(alerts, numbers[i], CHANNEL_WEBHOOK);
        else if (i == 0)
            log_limited(alerts->log, &webhooks->limit, LOG_LEVEL_WARNING,
                        "the webhook of the alert %s fails, and is tried again: %s",
                        notification->change.alert, error.message);
    }
    alerts_unlock(alerts);
    event_raise(&alerts->work_to_share);
    counter_add(alerts->counters, COUNTER_WEBHOOK_FAILURES, !is_taken);
    endpoint->retry_ms =
        is_taken ? 0 : MIN_OF(MAX_OF(2 * endpoint->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    endpoint->due = clock_steady_ms() + (is_taken ? PAUSE_MS : endpoint->retry_ms);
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
