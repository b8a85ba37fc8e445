#include "cli/registry/alert_actions.h"

#include "base/text.h"
#include "cli/registry/alert_flags.h"
#include "cli/registry/registry.h"
#include "engine/admin/alerts/settings.h"
#include "engine/admin/alerts/trial.h"
#include "engine/alerts/delivery/call.h"
#include "engine/alerts/listing.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

static const char *operand(const struct invocation *invocation, size_t index) {
    return index < invocation->operand_count ? invocation->operands[index] : NULL;
}

static bool find_rule(struct mongo_link *link, const char *name, bson_t **record,
                      struct error *error) {
    return mongo_find_one(link, COLLECTION_ALERTS, BCON_NEW("_id", BCON_UTF8(name)), NULL, record,
                          error);
}

/* For a table, in which all keys would be too wide. */
static bool add_summary(void *records, const bson_t *record, struct error *error) {
    struct rule rule;
    struct error flaw;
    char condition[RULE_TEXT_SIZE];
    char scope[DEVICE_ID_MAX + TAGS_SIZE + 32] = "all";
    char tags[TAGS_SIZE];
    bool is_valid = rule_read(&rule, record, &flaw);
    if (is_valid)
        rule_spell(&rule, NULL, "", condition);
    if (rule.scope_name)
        text_format(scope, sizeof scope, "%s %s", SCOPE_KEYS[rule.scope], rule.scope_name);
    tags_read(tags, record, "tags");
    tags_spell(tags);
    if (tags[0])
        text_format(scope + strlen(scope), sizeof scope - strlen(scope), " with %s", tags);
    json_t *shown = record_describe(RECORD_ALERT, record);
    const char *url = json_string_value(json_object_get(shown, "webhook"));
    /* The rest of it is often a secret. */
    const char *host = url && strstr(url, "//") ? strstr(url, "//") + 2 : "";
    json_t *summary =
        json_pack("{sossssss%soso}", "id", record_value(record, "_id"), "devices", scope,
                  "condition", is_valid ? condition : flaw.message, "webhook", host,
                  strcspn(host, "/?#"), "last_call", record_value(record, "delivery.time"),
                  "last_error", record_value(record, "delivery.error"));
    json_decref(shown);
    return records_add(records, summary, error);
}

enum exit_code alert_list(struct mongo_link *link, const struct invocation *invocation,
                          struct error *error) {
    struct records records;
    if (operand(invocation, 1) || strcasecmp(flag_text(invocation, "format"), "table") != 0)
        return registry_list(link, invocation, RECORD_ALERT, error);
    if (!records_open(&records, invocation, COLLECTION_ALERTS, error))
        return EXIT_USAGE;
    bool ok =
        mongo_find(link, COLLECTION_ALERTS, bson_new(),
                   BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}"), add_summary, &records, error);
    return records_close(&records, exit_code_of(ok, error), error);
}

/* Takes the list over. */
static enum exit_code print_changes(struct records *records, json_t *list, bool ok,
                                    struct error *error) {
    if (records->printer.format == PRINT_TABLE)
        records->printer.list_name = "alerts to show";
    ok = ok && registry_print(records, list, error);
    json_decref(list);
    return records_close(records, exit_code_of(ok, error), error);
}

enum exit_code alert_listing(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    bool is_history = strcasecmp(operand(invocation, 0), "history") == 0;
    struct alert_listing_search search = {is_history, flag_text(invocation, "device"),
                                          operand(invocation, 1),
                                          .limit = is_history ? ALERT_LISTING_DEFAULT : INT32_MAX};
    struct records records;
    if (!flag_integer(invocation, "limit", 1, INT32_MAX, &search.limit, error) ||
        !records_open(&records, invocation, is_history ? "history" : "firing", error))
        return EXIT_USAGE;
    json_t *list = json_array();
    return print_changes(&records, list, alert_listing_read(NULL, link, &search, list, error),
                         error);
}

/* The stored rule of this name, if there is one, as the flags would change it. */
static enum exit_code draft_rule(struct mongo_link *link, const struct invocation *invocation,
                                 bson_t **draft, struct error *error) {
    const char *name = operand(invocation, 1) ? operand(invocation, 1) : "trial";
    json_t *fields = alert_fields(invocation, error);
    struct changes changes = {0};
    bson_t *record = NULL;
    enum exit_code code = EXIT_DONE;
    if (!fields || !changes_read_one(&changes, (struct change){CHANGE_EDIT, RECORD_ALERT, name},
                                     fields, error))
        code = EXIT_USAGE;
    else if (operand(invocation, 1) && !find_rule(link, name, &record, error))
        code = EXIT_UNREACHABLE;
    if (code == EXIT_DONE) {
        alert_settings_drop_field(record, changes.list->set, changes.list->unset);
        *draft = alert_settings_merge(name, record, changes.list->set, changes.list->unset);
    }
    if (code == EXIT_DONE && !rule_read(&(struct rule){0}, *draft, error)) {
        if (!record && operand(invocation, 1))
            error_prefix(error, "no alert is called %s", name);
        code = EXIT_USAGE;
    }
    bson_destroy(record);
    changes_free(&changes);
    json_decref(fields);
    return code;
}

static enum exit_code try_draft(struct mongo_link *link, const struct invocation *invocation,
                                const bson_t *draft, const struct request *span,
                                struct error *error) {
    const char *device =
        operand(invocation, 2) ? operand(invocation, 2) : document_text(draft, "device");
    struct records records;
    struct answer answer;
    if (!(device || FAIL(error, "say for which device, with --device")) ||
        !records_open(&records, invocation, "changes", error))
        return EXIT_USAGE;
    json_t *list = json_array();
    bool ok = (alert_try(&(struct query_sources){link, .memory = 4 * MIB, .deadline = NO_DEADLINE},
                         draft, device, span, list, &answer, error) ||
               FAIL_AT(error, "%s", device));
    if (ok && answer.partial && !answer.is_advised) {
        *error = answer.cause;
        ok = false;
    }
    if (ok)
        registry_print_warnings(&answer.warnings);
    return print_changes(&records, list, ok, error);
}

enum exit_code alert_trial(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    const char *from = flag_text(invocation, "from");
    json_t *root = json_pack("{ssss*ss*}", "from", from ? from : "0001-01-01", "to",
                             flag_text(invocation, "to"), "zone", invocation->options.zone);
    struct request span;
    bson_t *draft = NULL;
    enum exit_code code = request_from_json(&span, root, clock_wall_ms(), error)
                              ? draft_rule(link, invocation, &draft, error)
                              : EXIT_USAGE;
    if (code == EXIT_DONE)
        code = try_draft(link, invocation, draft, &span, error);
    bson_destroy(draft);
    request_free(&span);
    json_decref(root);
    return code;
}

static bool send_sample(const struct rule *rule, const struct options *options,
                        struct error *error) {
    struct hook_call call = {.message.console_url = options->console_url};
    struct call_result result;
    /* Alertmanager would keep one that is firing for good. */
    bool is_firing = !rule->destination.form.item;
    struct alert_change sample = {rule->name, "test-device", (uint64_t)clock_wall_ms(), is_firing,
                                  clock_wall_ms()};
    bool ok =
        call_set_up(error) && ((json_text_raw(&call.message.lines, "This is only a test.") &&
                                alert_message_add(&call.message, rule, &sample, NULL) &&
                                call_open(&call, &rule->destination, options->webhook_ca_file)) ||
                               FAIL_MEMORY(error));
    if (ok)
        call_judge(&call, curl_easy_perform(call.request), &result);
    ok = ok && (result.outcome == CALL_TAKEN ||
                FAIL(error, "the webhook fails: %s", result.account.message));
    call_free(&call);
    return ok;
}

enum exit_code alert_test(struct mongo_link *link, const struct invocation *invocation,
                          struct error *error) {
    const char *name = operand(invocation, 1);
    struct rule rule;
    bson_t *record;
    if (!find_rule(link, name, &record, error))
        return EXIT_UNREACHABLE;
    bool ok = (record || FAIL(error, "no alert is called %s", name)) &&
              rule_read(&rule, record, error) &&
              (rule.destination.url ||
               FAIL(error, "%s has no webhook; give it one with --webhook", name)) &&
              send_sample(&rule, &invocation->options, error);
    if (ok)
        printf("The webhook of %s has taken a sample.\n", name);
    bson_destroy(record);
    return ok ? EXIT_DONE : EXIT_PROBLEM;
}
