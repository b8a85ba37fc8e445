#include "cli/common/database.h"
#include "cli/registry/alert_actions.h"
#include "cli/registry/alert_flags.h"
#include "cli/registry/registry.h"

// clang-format off
static const struct flag READING_FLAGS[] = {
    {"from", "TIME", "For try: from this time on, such as -7d or 2025-05-17."},
    {"to", "TIME", "For try: before this time."},
    {"limit", "N", "For firing and history: print no more than this many."},
    RECORDS_FORMAT_FLAG,
    {NULL},
};
// clang-format on

static enum exit_code change(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return registry_change(link, invocation, RECORD_ALERT, alert_fields(invocation, error), error);
}

#define CONDITION_FLAGS                                                                            \
    "gateway type field above below equals clear silent outside for webhook header description "   \
    "if-version inside problem repeat service body mail-to mail-from"

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    static const char *const NAMES[] = {"list",   "show",    "add", "change", "remove",
                                        "firing", "history", "try", "test",   NULL};
    static const struct {
        database_task *task;
        size_t least; /* operands */
        size_t most;
        const char *refused;
    } ACTIONS[] = {
        {alert_list, 1, 1, CONDITION_FLAGS " device from to limit"},
        {alert_list, 2, 2, CONDITION_FLAGS " device from to limit"},
        {change, 2, 2, "from to limit"},
        {change, 2, 2, "from to limit"},
        {change, 2, 2, "from to limit"},
        {alert_listing, 1, 2, CONDITION_FLAGS " from to"},
        {alert_listing, 1, 2, CONDITION_FLAGS " from to"},
        {alert_trial, 1, 3, "limit if-version"},
        {alert_test, 2, 2, CONDITION_FLAGS " device from to limit"},
    };
    int action = invocation_action(invocation, NAMES);
    if (action < 0 || invocation->operand_count < ACTIONS[action].least ||
        invocation->operand_count > ACTIONS[action].most) {
        error_set(error,
                  "use `alert list`, `firing` or `history`, or `alert show`, `add`, `change`, "
                  "`remove`, `try` or `test` and a name");
        return EXIT_USAGE;
    }
    return flags_are_absent(invocation, ACTIONS[action].refused, error)
               ? with_database(invocation, ACTIONS[action].task, error)
               : EXIT_USAGE;
}

const struct command COMMAND_ALERT = {
    .name = "alert",
    .summary = "be told when a value passes a limit, or a device falls silent or leaves",
    .operands = "list | show NAME | add NAME | change NAME | remove NAME | firing [NAME] | "
                "history [NAME] | try [NAME] [DEVICE] | test NAME",
    .example = "ringstore alert add freezer --device f1 --field temp --above -15 --for 10m",
    .flags = {RULE_FLAGS, READING_FLAGS},
    .options =
        (const char *const[]){DATABASE_OPTIONS, "zone", "console_url", "webhook_ca_file", NULL},
    .run = run,
};
