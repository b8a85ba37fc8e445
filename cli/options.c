#include "base/counters.h"
#include "cli/common/command.h"

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    (void)error;
    if (flag_text(invocation, "counters"))
        counters_print_markdown(stdout);
    else
        options_print_markdown(stdout);
    return EXIT_DONE;
}

static const struct flag FLAGS[] = {{"counters", NULL, "List the counters instead."}, {NULL}};

const struct command COMMAND_OPTIONS = {
    .name = "options",
    .summary = "list the options, each of which is plugin_opt_NAME in mosquitto.conf",
    .example = "ringstore options | grep journal",
    .flags = {FLAGS},
    .run = run,
};
