#include "base/file.h"
#include "cli/registry/registry.h"

#include <string.h>

static const struct flag FLAGS[] = {
    YES_FLAG, {"dry-run", NULL, "Only say what the removals would delete."}, {NULL}};

static enum exit_code apply(struct mongo_link *link, const struct invocation *invocation,
                            struct error *error) {
    const char *path = invocation->operands[0];
    struct buffer text = {0};
    struct changes changes = {0};
    json_t *root = NULL;
    bool valid = file_read(operand_path(path), 16 * MIB, &text, error) &&
                 (((root = changes_parse_json((const char *)text.data, text.size, error)) &&
                   changes_read(&changes, root, error)) ||
                  FAIL_AT(error, "%s", path));
    enum exit_code code =
        valid ? registry_apply(link, invocation, &changes, true, error) : EXIT_USAGE;
    if (code == EXIT_DONE && !flag_text(invocation, "dry-run"))
        printf("Changes made: %zu\n", changes.count);
    changes_free(&changes);
    json_decref(root);
    buffer_free(&text);
    return code;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    if (invocation->operand_count == 1)
        return with_database(invocation, apply, error);
    error_set(error, "name one file, or - for standard input");
    return EXIT_USAGE;
}

const struct command COMMAND_APPLY = {
    .name = "apply",
    .summary = "make many changes to users, gateways, devices and alerts, all or none",
    .operands = "FILE",
    .example = "ringstore apply changes.json",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
