#include "plugin/broker_check.h"

#include "base/file.h"
#include "engine/config/plugin_reach.h"

#include <string.h>

bool broker_read_own_config(broker_setting_visitor *visit, void *context, struct error *error) {
    struct buffer arguments = {0};
    bool readable = file_read("/proc/self/cmdline", MIB, &arguments, error);
    const char *previous = "";
    for (size_t at = 0; readable && at < arguments.size; at += strlen(previous) + 1) {
        const char *argument = (const char *)arguments.data + at;
        if (strcmp(previous, "-c") == 0 || strcmp(previous, "--config-file") == 0)
            readable = broker_config_read(argument, visit, context, error) && readable;
        previous = argument;
    }
    buffer_free(&arguments);
    return readable;
}

bool broker_check(const struct log *log, struct error *error) {
    struct plugin_reach reach = {0};
    if (!broker_read_own_config(plugin_reach_visit, &reach, error))
        log_write(log, LOG_LEVEL_WARNING,
                  "make sure that per_listener_settings is false, as that could not be checked: %s",
                  error->message);
    enum reach found = plugin_reach_finish(&reach, error);
    if (found == REACH_SOME || found == REACH_NONE)
        log_write(log, LOG_LEVEL_WARNING, "%s", error->message);
    return found != REACH_REFUSED;
}
