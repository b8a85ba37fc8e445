#include "engine/store/registry/audit.h"
#include "cli/common/database.h"
#include "cli/common/records.h"
#include "cli/registry/registry.h"

static const struct flag FLAGS[] = {
    {"last", "N", "How many, newest first.", "20"},
    RECORDS_FORMAT_FLAG,
    {NULL},
};

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    struct records records;
    int64_t last = 0;
    if (!flag_integer(invocation, "last", 1, INT32_MAX, &last, error) ||
        !records_open(&records, invocation, "audit", error))
        return EXIT_USAGE;
    json_t *entries = json_array();
    bool ok = audit_find(link, invocation->operand_count > 0 ? invocation->operands[0] : NULL, last,
                         entries, error) &&
              registry_print(&records, entries, error);
    json_decref(entries);
    return records_close(&records, ok ? EXIT_DONE : EXIT_UNREACHABLE, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    if (invocation->operand_count <= 1)
        return with_database(invocation, list, error);
    error_set(error, "name one id, or none for all");
    return EXIT_USAGE;
}

const struct command COMMAND_AUDIT = {
    .name = "audit",
    .summary = "show who changed or deleted what, when, and how much",
    .operands = "[ID]",
    .example = "ringstore audit d1 --last 5",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
