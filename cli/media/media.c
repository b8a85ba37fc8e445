#include "base/text.h"
#include "cli/common/storing.h"
#include "cli/common/terminal.h"
#include "cli/history/history.h"
#include "cli/media/actions.h"
#include "engine/admin/sweep.h"
#include "schema/decode/identity.h"

#include <inttypes.h>
#include <sys/stat.h>

// clang-format off
static const struct flag FLAGS[] = {
    {"offset", "N", "For get: start at this byte."},
    {"length", "N", "For get: no more than this many bytes."},
    {"from", "TIME", "For export: from this time on, as in 2025-05-17 or -1h."},
    {"to", "TIME", "For export: before this time."},
    {"field", "NAME", "For put: the field, if it is not the type's first for files, or image."},
    {"file-times", NULL, "For put: date each point by its file's last change, instead of now. "
                         "Files that are stored already are then left out."},
    OVERFLOW_FLAG,
    {"topic", "TOPIC", "For put: publish the files on this topic of the device, through --broker.",
     NULL, 't'},
    {NULL},
};
// clang-format on

static bool show_device(void *progress, const char *device) {
    progress_show(progress, "Sweeping %s", device);
    return true;
}

static enum exit_code sweep(struct mongo_link *link, const struct invocation *invocation,
                            struct error *error) {
    struct progress progress = {0};
    struct sweep sweep = {link, .goes_on = show_device, .context = &progress};
    bool ok = invocation->operand_count > 1 ? sweep_device(&sweep, invocation->operands[1], error)
                                            : sweep_all(&sweep, error);
    progress_clear(&progress);
    if (ok)
        printf("Files reclaimed: %" PRId64 "\n", sweep.orphans);
    return ok ? EXIT_DONE : EXIT_UNREACHABLE;
}

static enum exit_code put(const struct invocation *invocation, struct error *error) {
    struct stat status;
    if (stat(invocation->operands[1], &status) == 0 && S_ISREG(status.st_mode) &&
        strchr(invocation->operands[1], '.')) {
        error_set(error, "%s is a file; name the device first", invocation->operands[1]);
        return EXIT_USAGE;
    }
    if (flag_is_given(invocation, "topic"))
        return flags_are_absent(invocation, "field file-times mongodb-uri database", error)
                   ? media_publish(invocation, error)
                   : EXIT_USAGE;
    if (!flag_is_given(invocation, "broker"))
        return with_database(invocation, media_put, error);
    error_set(error, "--broker needs --topic, the topic on which the device sends its files");
    return EXIT_USAGE;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    enum { GET, EXPORT, PUT, SWEEP };
    size_t count = invocation->operand_count;
    int action =
        invocation_action(invocation, (const char *[]){"get", "export", "put", "sweep", NULL});
    if (action < 0 || (action == SWEEP ? count > 2 : count < 3 || (count > 3 && action != PUT))) {
        error_set(error, "use `media get DEVICE ID`, `media put DEVICE FILE...`, "
                         "`media export DEVICE FOLDER` or `media sweep [DEVICE]`");
        return EXIT_USAGE;
    }
    if (count > 1 && !device_id_check(invocation->operands[1], error))
        return EXIT_USAGE;
    static const char *const UNUSED[] = {[GET] = "from to field file-times topic",
                                         [EXPORT] = "offset length field file-times topic",
                                         [PUT] = "offset length from to",
                                         [SWEEP] =
                                             "offset length from to field file-times topic broker"};
    if (!flags_are_absent(invocation, UNUSED[action], error))
        return EXIT_USAGE;
    if (action == SWEEP)
        return with_database(invocation, sweep, error);
    if (action == PUT)
        return put(invocation, error);
    return with_database_or_broker(invocation, action == GET ? media_get : media_export, error);
}

const struct command COMMAND_MEDIA = {
    .name = "media",
    .summary = "get, put or export a device's pictures and other files",
    .operands = "get DEVICE ID | put DEVICE FILE... | export DEVICE FOLDER | sweep [DEVICE]",
    .example = "ringstore media export cam1 pictures --from -1d",
    .flags = {FLAGS, BROKER_FLAGS},
    .options = (const char *const[]){STORING_OPTIONS, "max_file", NULL},
    .run = run,
};
