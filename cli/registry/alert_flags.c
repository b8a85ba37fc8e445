#include "cli/registry/alert_flags.h"

#include "base/text.h"
#include "cli/common/selection.h"
#include "cli/registry/registry.h"
#include "engine/alerts/destination.h"
#include "engine/query/requests/parameters.h"

// clang-format off
const struct flag RULE_FLAGS[] = {
    {"device", "ID", "The one device that the rule is for. Without this, --gateway or --type, it "
                     "is for all. With firing, history and try: only this device."},
    {"gateway", "ID", "It is for the devices of this gateway."},
    {"type", "NAME", "It is for the points of this type."},
    TAG_FLAG("tag", "It is only for the devices that have this tag."),
    {"field", "NAME", "The field for --above, --below, --equals or --silent. It may be repeated, "
     "and * stands for any text.", .repeats = true, .has_commas = true},
    {"above", "X", "Fire when the field is above this."},
    {"below", "X", "Fire when it is below this."},
    {"equals", "VALUE", "Fire when it has this value."},
    {"clear", "X", "Resolve only once this is passed on the way back; with --equals, at this value."},
    {"silent", "TIME", "Fire when a device has sent nothing for this long, such as 2h."},
    {"outside", "LAT,LON,METRES", "Fire when a device is further than this from there."},
    {"inside", "LAT,LON,METRES", "Fire when a device is within this distance of there."},
    {"problem", "NAME", "Fire on broker-lost, database-down or journal-filling."},
    {"repeat", "TIME", "Remind this often while it is firing."},
    {"for", "TIME", "Fire only once the condition has held for this long."},
    {"webhook", "URL", "Also POST each change here, or mail it through this smtp:// server."},
    {"service", "NAME", "Send what this takes: " SERVICE_NAMES "."},
    {"body", "TEMPLATE", "Send this, with names such as {{text}} filled in."},
    {"mail-to", "ADDRESS", "Who gets the mail.", .repeats = true},
    {"mail-from", "ADDRESS", "Its sender; by default the first recipient."},
    {"header", "'NAME: VALUE'", "A secret header for the webhook.", .repeats = true,
     .has_commas = true},
    {"description", "TEXT", "More about it. An empty text clears this and the other settings."},
    VERSION_FLAG,
    {NULL},
};
// clang-format on

static json_t *split(const char *text, const char *separators) {
    json_t *parts = json_array();
    for (size_t length; parts && *(text += strspn(text, separators)); text += length) {
        length = strcspn(text, separators);
        if (json_array_append_new(parts, json_stringn(text, length)) != 0) {
            json_decref(parts);
            return NULL;
        }
    }
    return parts;
}

static bool is_circle(const char *name) {
    return strcmp(name, "outside") == 0 || strcmp(name, "inside") == 0;
}

static const char *key_of(const char *flag) {
    static const char *const FLAGS[] = {"header",  "tag",       "if-version",
                                        "mail-to", "mail-from", NULL};
    static const char *const KEYS[] = {"headers", "tags", "version", "mail_to", "mail_from"};
    int found = text_find_word(FLAGS, flag);
    return found < 0 ? flag : KEYS[found];
}

static json_t *value_of(const char *name, const char *text) {
    if (!text[0])
        return json_null();
    if (strcmp(name, "header") == 0 || strcmp(name, "field") == 0)
        return split(text, "\n");
    if (strcmp(name, "tag") == 0)
        return tag_pairs_parse(text, '\n', true);
    if (strcmp(name, "mail-to") == 0)
        return split(text, ", \n");
    if (!is_circle(name))
        return json_string(text);
    json_t *parts = split(text, ", ");
    json_t *outside = json_array_size(parts) == 3
                          ? json_pack("{sOsOsO}", "lat", json_array_get(parts, 0), "lon",
                                      json_array_get(parts, 1), "radius", json_array_get(parts, 2))
                          : NULL;
    json_decref(parts);
    return outside;
}

json_t *alert_fields(const struct invocation *invocation, struct error *error) {
    json_t *fields = json_object();
    for (const struct flag *flag = RULE_FLAGS; flag->name; flag++) {
        const char *text = flag_text(invocation, flag->name);
        const char *key = key_of(flag->name);
        if (!text || json_object_set_new(fields, key, value_of(flag->name, text)) == 0)
            continue;
        error_set(error, "--%s takes %s", flag->name,
                  is_circle(key) ? "LAT,LON,METRES, as in 48.14,11.58,500"
                                 : (strcmp(key, "tags") == 0 ? "NAME=VALUE" : "UTF-8 text"));
        json_decref(fields);
        return NULL;
    }
    return fields;
}
