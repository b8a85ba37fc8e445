#include "base/text.h"
#include "cli/doctor/checks.h"
#include "engine/config/plugin_reach.h"

#include <string.h>

struct config_reading {
    struct findings *findings;
    struct broker_setup *setup;
    struct plugin_reach reach;
    size_t settings;
    size_t plugins;
    bool in_ours; /* options belong to the plugin line before them */
};

static void complain(struct config_reading *reading, const struct broker_setting *setting,
                     const char *fix, const char *cause) {
    finding_problem(reading->findings, "options", fix, "%s, line %d: %s: %s", setting->file,
                    setting->line, setting->name, cause);
}

static void take_plugin(struct config_reading *reading, const struct broker_setting *setting,
                        const char *path) {
    struct broker_setup *setup = reading->setup;
    bool ours = plugin_path_is_ours(path);
    reading->plugins++;
    reading->in_ours = ours && !setup->plugin[0];
    if (reading->in_ours)
        text_format(setup->plugin, sizeof setup->plugin, "%s", path);
    else if (ours)
        finding_warning(reading->findings, "options",
                        "keep one, unless each has its own journal_dir and types",
                        "%s, line %d loads ringstore a second time; only the first is checked",
                        setting->file, setting->line);
}

static void take_setting(void *context, const struct broker_setting *setting) {
    struct config_reading *reading = context;
    const char *option = text_after(setting->name, "plugin_opt_");
    option = option ? option : text_after(setting->name, "auth_opt_");
    struct error error;
    const char *plugin = plugin_line_path(setting);
    reading->settings++;
    plugin_reach_visit(&reading->reach, setting);
    broker_rules_visit(&reading->setup->rules, setting);
    if (plugin)
        take_plugin(reading, setting, plugin);
    else if (broker_setting_is(setting, "max_packet_size"))
        reading->setup->limits_packets = true;
    else if (broker_setting_is(setting, "user"))
        text_format(reading->setup->user, sizeof reading->setup->user, "%s", setting->value);
    else if (options_exists(setting->name))
        complain(reading, setting, "put plugin_opt_ before it", "Mosquitto does not know it");
    else if (option && reading->plugins == 0)
        complain(reading, setting, "move it below the `plugin` line", "no plugin is loaded yet");
    else if (option && reading->in_ours &&
             !options_set(&reading->setup->options, option, setting->value, &error))
        complain(reading, setting, NULL, error.message);
}

bool doctor_read_config(struct findings *findings, const char *path, struct broker_setup *setup,
                        struct error *error) {
    struct config_reading reading = {findings, setup};
    text_format(setup->user, sizeof setup->user, "mosquitto");
    bool is_whole = broker_config_read(path, take_setting, &reading, error);
    struct error advice;
    enum reach reach = plugin_reach_finish(&reading.reach, &advice);
    if (reach != REACH_ALL)
        (reach == REACH_SOME ? finding_warning : finding_problem)(findings, "options", NULL, "%s",
                                                                  advice.message);
    if (is_whole)
        return true;
    if (reading.settings > 0)
        finding_problem(findings, "options", "mend the include_dir, or run this as root", "%s",
                        error->message);
    return reading.settings > 0;
}
