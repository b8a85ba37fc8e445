#include "plugin/broker_check.h"

#include "base/file.h"
#include "engine/config/broker_config.h"

#include <string.h>

struct finding {
    bool per_listener;
    struct error advice;
};

static void note_setting(void *context, const struct broker_setting *setting) {
    struct finding *finding = context;
    if (strcmp(setting->name, "per_listener_settings") != 0)
        return;
    finding->per_listener = broker_setting_is_true(setting);
    error_set(&finding->advice,
              "%s, line %d: with per_listener_settings true, the messages of other listeners would "
              "not be stored; set it to false",
              setting->file, setting->line);
}

bool broker_check(const struct log *log, struct error *error) {
    struct buffer arguments = {0};
    struct finding finding = {0};
    bool readable = file_read("/proc/self/cmdline", MIB, &arguments, error);
    const char *previous = "";
    for (size_t at = 0; readable && at < arguments.size; at += strlen(previous) + 1) {
        const char *argument = (const char *)arguments.data + at;
        if (strcmp(previous, "-c") == 0 || strcmp(previous, "--config-file") == 0)
            readable = broker_config_read(argument, note_setting, &finding, error);
        previous = argument;
    }
    buffer_free(&arguments);
    if (finding.per_listener)
        *error = finding.advice;
    else if (!readable)
        log_write(log, LOG_LEVEL_WARNING,
                  "make sure that per_listener_settings is false, as that could not be checked: %s",
                  error->message);
    return !finding.per_listener;
}
