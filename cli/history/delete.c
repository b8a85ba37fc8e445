#include "cli/common/database.h"
#include "cli/common/rewriting.h"
#include "cli/common/terminal.h"
#include "engine/admin/rewrite/order.h"
#include "schema/time/timestamp.h"

#include <inttypes.h>

static bool print_plan(struct mongo_link *link, struct rewrite *task, struct error *error) {
    char from[TIMESTAMP_TEXT_SIZE];
    char to[TIMESTAMP_TEXT_SIZE];
    if (!rewriting_preview(link, task, error))
        return false;
    timestamp_format(task->erasure->from, from);
    timestamp_format(task->erasure->to, to);
    if (!task->counts.matches_nothing)
        printf("%s: from %s to before %s%s.\n", task->device, from, to,
               task->erasure->fields ? ", only those fields" : "");
    return true;
}

static void print_outcome(const struct rewrite *task, bool is_dry) {
    char loss[LOSS_TEXT_SIZE];
    loss_format(task->counts.loss, loss);
    if (task->counts.matches_nothing)
        puts("Nothing matches, so nothing is deleted.");
    else if (!is_dry)
        printf("Deleted %s%s. The ring holds %" PRId64 ".\n",
               task->erasure->fields ? "those fields from " : "", loss, task->counts.kept);
}

static enum exit_code delete_points(struct mongo_link *link, const struct invocation *invocation,
                                    struct error *error) {
    struct order order = {rewrite_of(invocation->operands[0])};
    struct rewrite *task = &order.task;
    json_t *json = rewriting_read_flags(
        invocation, (const char *const[]){"from", "to", "zone", "fields", NULL});
    bool is_dry = flag_text(invocation, "dry-run");
    enum exit_code code =
        order_read_deletion(&order, json, error)
            ? rewriting_conclude((is_dry || rewriting_recover(link, task, &(bool){false}, error)) &&
                                     print_plan(link, task, error) &&
                                     rewriting_run(link, invocation, task, 1, &(size_t){0}, error),
                                 error)
            : EXIT_USAGE;
    if (code == EXIT_DONE)
        print_outcome(task, is_dry);
    order_free(&order);
    json_decref(json);
    return code;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    if (invocation->operand_count == 1)
        return with_database(invocation, delete_points, error);
    error_set(error, "name one device");
    return EXIT_USAGE;
}

static const struct flag FLAGS[] = {
    {"from", "TIME", "From this time on: 2025-05-17, 2025-05-17T13:00Z, -1h, today or now."},
    {"to", "TIME", "Before this time."},
    {"zone", "NAME", "The zone of times that give none; UTC if left out."},
    {"fields", "A,B", "Only these fields of the points.", .repeats = true},
    {"dry-run", NULL, "Only say what it would delete."},
    {"yes", NULL, "Do not ask first.", NULL, 'y'},
    {NULL},
};

const struct command COMMAND_DELETE = {
    .name = "delete",
    .summary = "delete a span of time from a device's history",
    .operands = "DEVICE",
    .example = "ringstore delete d1 --from 2025-05-17T13:00Z --to 2025-05-17T15:00Z --fields temp",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
