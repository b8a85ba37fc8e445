#include "engine/config/broker_rules.h"

#include "base/text.h"
#include "engine/config/plugin_reach.h"

#include <string.h>

/* An ACL file has lines of the same form as a configuration. */
static void visit_acl_line(void *context, const struct broker_setting *line) {
    struct broker_rules *rules = context;
    const char *rest = text_after(line->value, "deny");
    if ((broker_setting_is(line, "topic") || broker_setting_is(line, "pattern")) && rest &&
        (*rest == ' ' || *rest == '\t'))
        error_set(&rules->hiding, "%.200s, line %d denies a topic", line->file, line->line);
}

void broker_rules_visit(void *context, const struct broker_setting *setting) {
    struct broker_rules *rules = context;
    const char *plugin = plugin_line_path(setting);
    struct error error;
    if (plugin && !plugin_path_is_ours(plugin))
        error_set(&rules->hiding, "%.200s, line %d loads a plugin that may deny topics",
                  setting->file, setting->line);
    else if (broker_setting_is(setting, "acl_file") &&
             !broker_config_read(setting->value, visit_acl_line, rules, &error))
        rules->unread = error;
}

const char *broker_rules_doubt(const struct broker_rules *rules) {
    if (rules->hiding.message[0])
        return rules->hiding.message;
    return rules->unread.message[0] ? rules->unread.message : NULL;
}
