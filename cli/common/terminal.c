#include "cli/common/terminal.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_line(void *context, enum log_level level, const char *line) {
    (void)context, (void)level;
    fprintf(stderr, "ringstore: %s\n", line);
}

const struct log TERMINAL_LOG = {print_line, NULL};

void progress_show(struct progress *progress, const char *format, ...) {
    int64_t now = clock_steady_ms();
    if (progress->due == 0)
        progress->due = now + SECOND_MS;
    if (now < progress->due)
        return;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(line, sizeof line, format, arguments);
    va_end(arguments);
    progress->shown = isatty(STDERR_FILENO);
    progress->due = now + (progress->shown ? SECOND_MS / 4 : 5 * SECOND_MS);
    fprintf(stderr, progress->shown ? "\r%s\033[K" : "%s\n", line);
}

static void show_step(void *progress, const char *step, int64_t done) {
    progress_show(progress, "%s: %" PRId64, step, done);
}

struct progress_sink progress_sink_of(struct progress *progress) {
    return (struct progress_sink){show_step, progress};
}

void progress_clear(struct progress *progress) {
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

bool terminal_confirm(struct error *error) {
    char answer[16] = "";
    if (fflush(stdout) == 0 && isatty(STDIN_FILENO)) {
        fputs("Go on? [y/N] ", stderr);
        if (fgets(answer, sizeof answer, stdin) && (answer[0] == 'y' || answer[0] == 'Y'))
            return true;
    }
    return FAIL_AS(error, ERROR_UNCONFIRMED, "nothing was changed; --yes confirms without asking");
}

struct actor terminal_actor(void) {
    static char name[LOGIN_NAME_MAX + HOST_NAME_MAX + 2];
    char host[HOST_NAME_MAX + 1] = "";
    const struct passwd *user = getpwuid(getuid());
    const char *behind_sudo = getuid() == 0 ? getenv("SUDO_USER") : NULL;
    /* An empty name is all that a failure costs. */
    (void)gethostname(host, sizeof host - 1);
    if (behind_sudo || user)
        text_format(name, sizeof name, "%s@%s", behind_sudo ? behind_sudo : user->pw_name, host);
    else
        text_format(name, sizeof name, "%u@%s", (unsigned)getuid(), host);
    return (struct actor){.name = name, .via = "command"};
}

bool terminal_is_attended(void) {
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}
