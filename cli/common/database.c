#include "cli/common/database.h"

#include "engine/mongo/setup.h"

enum exit_code with_database(const struct invocation *invocation, database_task *task,
                             struct error *error) {
    struct mongo_link link = {
        .mongo = mongo_open(invocation->options.mongodb_uri, invocation->options.database, error)};
    if (!link.mongo) {
        error_prefix(error, "--mongodb-uri");
        return EXIT_USAGE;
    }
    enum exit_code code = setup_read_version(&link, &(int64_t){0}, error)
                              ? task(&link, invocation, error)
                              : EXIT_UNREACHABLE;
    if (code == EXIT_UNREACHABLE)
        error_prefix(error, "MongoDB");
    mongo_link_close(&link);
    mongo_close(link.mongo);
    return code;
}
