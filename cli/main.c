#include "cli/commands.h"
#include "cli/common/configuration.h"
#include "cli/common/terminal.h"
#include "engine/mongo/mongo.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* Before the driver is started, which prints a warning if it finds another process's file. */
__attribute__((section(".preinit_array"),
               used)) static void (*const FIRST)(void) = mongo_unlink_counters;

static void print_usage(FILE *out) {
    fputs("Usage: ringstore COMMAND [FLAG...]\n\nKeeps what devices publish over MQTT in MongoDB, "
          "a bounded ring for each device.\n\n",
          out);
    for (size_t i = 0; COMMANDS[i]; i++)
        fprintf(out, "  %-10s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("\n`ringstore COMMAND --help` says more, and `ringstore --version` gives the version.\n"
          "Exit codes: 0 done, 1 a problem was found, 2 wrong usage, 3 a server cannot be used.\n",
          out);
}

static enum exit_code run(const struct command *command, char **arguments) {
    struct invocation invocation;
    struct error error = {""};
    enum exit_code code = EXIT_DONE;
    if (!invocation_parse(&invocation, command, arguments, &error) ||
        !(invocation.wants_help || configuration_finish(&invocation, &error)))
        code = EXIT_USAGE;
    else if (invocation.wants_help)
        command_print_help(command);
    else
        code = command->run(&invocation, &error);
    invocation_free(&invocation);
    if (code != EXIT_DONE && error.message[0])
        log_write(&TERMINAL_LOG, LOG_LEVEL_ERROR, "%s", error.message);
    return code;
}

static enum exit_code dispatch(char **arguments) {
    const char *word = arguments[0];
    if (!word) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; COMMANDS[i]; i++)
        if (strcmp(word, COMMANDS[i]->name) == 0)
            return run(COMMANDS[i], arguments + 1);
    if (strcmp(word, "--version") == 0) {
        puts("ringstore " RINGSTORE_VERSION);
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
               strcmp(word, "help") == 0) {
        print_usage(stdout);
    } else {
        log_write(&TERMINAL_LOG, LOG_LEVEL_ERROR, "unknown command \"%s\"; see `ringstore --help`",
                  word);
        return EXIT_USAGE;
    }
    return EXIT_DONE;
}

int main(int count, char **arguments) {
    /* A closed connection or pipe must be an error that we can report. */
    if (count < 1 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return EXIT_USAGE;
    mongo_skip_closing();
    enum exit_code code = dispatch(arguments + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == EXIT_DONE) {
        log_write(&TERMINAL_LOG, LOG_LEVEL_ERROR, "the output could not be written in full");
        code = EXIT_PROBLEM;
    }
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    /* The libraries' destructors would free what the driver's threads still use. */
    _exit((int)code);
}
