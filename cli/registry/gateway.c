#include "cli/common/records.h"
#include "cli/registry/registry.h"

static const struct flag FLAGS[] = {
    {"owner", "USER", "The user who may see its devices. For list: only this user's gateways."},
    RECORDS_FORMAT_FLAG,
    {NULL},
};

static enum exit_code change(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return registry_change(link, invocation, RECORD_GATEWAY, registry_fields(invocation, error),
                           error);
}

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    return registry_list(link, invocation, RECORD_GATEWAY, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    enum { LIST, SHOW };
    int action = invocation_action(
        invocation, (const char *[]){"list", "show", "add", "change", "remove", NULL});
    if (action >= 0 && invocation->operand_count == (action == LIST ? 1U : 2U))
        return with_database(invocation, action <= SHOW ? list : change, error);
    error_set(error,
              "use `gateway list`, or `gateway show`, `add`, `change` or `remove` and an id");
    return EXIT_USAGE;
}

const struct command COMMAND_GATEWAY = {
    .name = "gateway",
    .summary = "list, add, change or remove gateways, and give them an owner",
    .operands = "list | show ID | add ID | change ID | remove ID",
    .example = "ringstore gateway add north --owner alice",
    .flags = {FLAGS, SITED_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
