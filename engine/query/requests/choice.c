#include "engine/query/requests/choice.h"

#include "schema/values/settings.h"
#include "schema/values/tags.h"
#include "string.h"

static bool read_ranking(struct ranking *ranking, json_t *json, struct error *error) {
    const char *statistic = "mean";
    ranking->count = 10;
    if (!settings_check_keys(json, (const char *const[]){"count", "field", "stat", NULL}, error) ||
        !settings_integer(json, "count", 1, RANKED_MAX, &ranking->count, error) ||
        !settings_text(json, "field", &ranking->field, error) ||
        !settings_text(json, "stat", &statistic, error) ||
        !measures_add(&ranking->measure, statistic, error))
        return false;
    ranking->may_mean_distance =
        ranking->field && strcmp(ranking->field, "distance") == 0 && !settings_get(json, "stat");
    if (ranking->measure.has_distance)
        ranking->field = "lat";
    return (ranking->field || FAIL(error, "name the \"field\" to rank by")) &&
           (!measures_have(&ranking->measure, STAT_DURATIONS) ||
            FAIL(error, "\"stat\" must give one number, which durations does not"));
}

static bool read_ids(struct device_choice *choice, json_t *root, struct error *error) {
    json_t *list = NULL;
    bool ok = settings_texts(root, "devices", &list, error) &&
              (!list || json_array_size(list) > 0 ||
               FAIL(error, "\"devices\" is empty; leave it out to ask for all")) &&
              (!list || (choice->ids = json_object()) || FAIL_MEMORY(error));
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = json_object_set_new(choice->ids, json_string_value(json_array_get(list, i)),
                                 json_true()) == 0 ||
             FAIL_MEMORY(error);
    json_decref(list);
    return ok;
}

static bool read_groups(struct device_choice *choice, json_t *root, struct error *error) {
    if (!settings_texts(root, "group_by", &choice->group_by, error))
        return false;
    size_t count = json_array_size(choice->group_by);
    choice->combines = choice->combines || choice->group_by;
    for (size_t i = 0; i < count; i++)
        if (!device_tag_check(
                device_tag_of(json_string_value(json_array_get(choice->group_by, i)), ""), error))
            return FAIL_AT(error, "\"group_by\"");
    return !choice->group_by || (count > 0 && count <= TAGS_MAX) ||
           FAIL(error, "\"group_by\" is a list of 1 to %d tags, as in [\"floor\"]", TAGS_MAX);
}

void device_choice_free(struct device_choice *choice) {
    json_decref(choice->ids);
    json_decref(choice->tags);
    json_decref(choice->group_by);
}

bool device_choice_read(struct device_choice *choice, json_t *root, struct error *error) {
    for (const char *const *key = (const char *const[]){CHOICE_KEYS, NULL}; *key; key++)
        if (settings_get(root, *key))
            choice->key = *key;
    if (!choice->key)
        return true;
    json_t *top = settings_get(root, "top");
    json_t *bottom = settings_get(root, "bottom");
    choice->ranking.is_lowest_first = bottom != NULL;
    if (top && bottom)
        return FAIL(error, "\"top\" and \"bottom\" cannot go together");
    if ((top || bottom) && !read_ranking(&choice->ranking, top ? top : bottom, error))
        return FAIL_AT(error, "\"%s\"", top ? "top" : "bottom");
    return read_ids(choice, root, error) &&
           settings_text(root, "gateway", &choice->gateway, error) &&
           settings_text(root, "type", &choice->type, error) &&
           settings_text(root, "search", &choice->search, error) &&
           settings_boolean(root, "combine", &choice->combines, error) &&
           (!settings_get(root, "tags") ||
            tag_filter_read(settings_get(root, "tags"), &choice->tags, error)) &&
           read_groups(choice, root, error);
}
