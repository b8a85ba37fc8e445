#include "cli/common/database.h"
#include "engine/mongo/setup.h"
#include "engine/store/registry/id_ranges.h"

static enum exit_code set_up(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    struct id_ranges ranges;
    bool valid = id_ranges_parse(&ranges, invocation->options.id_ranges, error);
    size_t collections = ranges.count;
    id_ranges_free(&ranges);
    bool sharded;
    if (!valid)
        return EXIT_USAGE;
    if (!setup_database(link, collections, &sharded, error))
        return EXIT_UNREACHABLE;
    printf("The database %s is ready, with %zu %s page collection%s.\n",
           invocation->options.database, collections, sharded ? "sharded" : "unsharded",
           collections == 1 ? "" : "s");
    return EXIT_DONE;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    return with_database(invocation, set_up, error);
}

const struct command COMMAND_INIT = {
    .name = "init",
    .summary = "create the collections and indexes, and shard the pages",
    .example = "ringstore init --mongodb-uri mongodb://admin:secret@mongos1",
    .options = (const char *const[]){DATABASE_OPTIONS, "id_ranges", NULL},
    .run = run,
};
