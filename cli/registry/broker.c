#include "cli/common/database.h"
#include "cli/common/records.h"
#include "cli/registry/registry.h"
#include "engine/store/registry/brokers.h"

static const struct flag FLAGS[] = {
    RECORDS_FORMAT_FLAG,
    {NULL},
};

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    struct records records;
    if (!records_open(&records, invocation, "brokers", error))
        return EXIT_USAGE;
    json_t *brokers = json_array();
    bool ok = brokers_describe(link, 0, brokers, error) && registry_print(&records, brokers, error);
    json_decref(brokers);
    return records_close(&records, exit_code_of(ok, error), error);
}

static enum exit_code forget(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    return exit_code_of(broker_forget(link, invocation->operands[1], error), error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    int action = invocation_action(invocation, (const char *const[]){"list", "forget", NULL});
    if (action >= 0 && invocation->operand_count == (size_t)action + 1)
        return with_database(invocation, action == 0 ? list : forget, error);
    error_set(error, "give `list`, or `forget` and a broker's id");
    return EXIT_USAGE;
}

const struct command COMMAND_BROKER = {
    .name = "broker",
    .summary = "list the brokers of a database with their backlog, or forget one that is gone",
    .operands = "list | forget ID",
    .example = "ringstore broker list",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
