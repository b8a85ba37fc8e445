#include "cli/registry/alert_flags.h"

#include "cli/common/selection.h"
#include "cli/registry/registry.h"
#include "engine/query/parameters.h"

// clang-format off
const struct flag RULE_FLAGS[] = {
    {"device", "ID", "The one device that the rule is for. Without this, --gateway or --type, it "
                     "is for all. With firing, history and try: only this device."},
    {"gateway", "ID", "It is for the devices of this gateway."},
    {"type", "NAME", "It is for the points of this type."},
    TAG_FLAG("tag", "It is only for the devices that have this tag."),
    {"field", "NAME", "The field for --above, --below or --equals."},
    {"above", "X", "Fire when the field is above this."},
    {"below", "X", "Fire when it is below this."},
    {"equals", "VALUE", "Fire when it has this value."},
    {"clear", "X", "Resolve only once this is passed on the way back; with --equals, at this value."},
    {"silent", "TIME", "Fire when a device has sent nothing for this long, such as 2h."},
    {"outside", "LAT,LON,METRES", "Fire when a device is further than this from there."},
    {"for", "TIME", "Fire only once the condition has held for this long."},
    {"webhook", "URL", "Also POST each change here."},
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

static json_t *value_of(const char *name, const char *text) {
    if (!text[0])
        return json_null();
    if (strcmp(name, "header") == 0)
        return split(text, "\n");
    if (strcmp(name, "tag") == 0)
        return tag_pairs_parse(text, '\n', true);
    if (strcmp(name, "outside") != 0)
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
        const char *key = strcmp(flag->name, "header") == 0 ? "headers" : flag->name;
        key = strcmp(key, "tag") == 0 ? "tags" : key;
        if (!text || json_object_set_new(fields, strcmp(key, "if-version") == 0 ? "version" : key,
                                         value_of(flag->name, text)) == 0)
            continue;
        error_set(error, "--%s takes %s", flag->name,
                  strcmp(key, "outside") == 0
                      ? "LAT,LON,METRES, as in 48.14,11.58,500"
                      : (strcmp(key, "tags") == 0 ? "NAME=VALUE" : "UTF-8 text"));
        json_decref(fields);
        return NULL;
    }
    return fields;
}
