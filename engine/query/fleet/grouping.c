#include "engine/query/fleet/grouping.h"

#include <stdlib.h>
#include <string.h>

#include "engine/query/fleet/tag_names.h"

/* The ids of the groups may take so many times the memory of an answer. */
enum { MEMORY_TIMES = 4, IDS_AT_ONCE = 1000 };

struct sorter {
    struct device_group **groups;
    json_t *keys;
    struct buffer values;
    size_t memory;
    uint32_t keys_met; /* a set, by their index */
};

/* A device's own tag goes before the setting of the same name. */
static struct device_tag find_value(const struct device_record *member, const char *tags,
                                    const char *key) {
    struct device_tag tag = tags_find(tags, key, strlen(key));
    const char *const settings[][2] = {
        {"device", member->id}, {"gateway", member->gateway}, {"type", member->type}};
    for (size_t i = 0; tag.value_length == 0 && i < COUNT_OF(settings); i++)
        if (strcmp(key, settings[i][0]) == 0)
            return device_tag_of(key, settings[i][1]);
    return tag;
}

static struct device_group *open_group(struct sorter *sorter) {
    const struct buffer *values = &sorter->values;
    struct device_group *group;
    HASH_FIND(hh, *sorter->groups, values->data, values->size, group);
    if (group || !(group = calloc(1, sizeof *group + values->size + 1)))
        return group;
    sorter->memory += sizeof *group + values->size;
    HASH_ADD_KEYPTR(hh, *sorter->groups, memcpy(group->values, values->data, values->size),
                    values->size, group);
    if (HASH_WAS_ADDED(group))
        return group;
    free(group);
    return NULL;
}

static bool sort_device(struct sorter *sorter, const struct device_record *member,
                        const char *tags) {
    sorter->values.size = 0;
    for (size_t i = 0; i < json_array_size(sorter->keys); i++) {
        struct device_tag tag =
            find_value(member, tags, json_string_value(json_array_get(sorter->keys, i)));
        sorter->keys_met |= (uint32_t)(tag.value_length > 0) << i;
        if (!buffer_append(&sorter->values, tag.value, tag.value_length) ||
            !buffer_append(&sorter->values, "\n", 1))
            return false;
    }
    struct device_group *group = open_group(sorter);
    sorter->memory += strlen(member->id) + 1;
    return group && buffer_append(&group->ids, member->id, strlen(member->id) + 1);
}

/* Digits count as numbers, so that floor 2 comes before floor 10. */
static int by_values(const struct device_group *a, const struct device_group *b) {
    return strverscmp(a->values, b->values);
}

bool groups_find(struct device_iterator *iterator, const struct device_choice *choice,
                 struct device_group **groups) {
    struct sorter sorter = {.groups = groups, .keys = choice->group_by};
    struct device_list list = {.sources = &iterator->sources, .choice = choice};
    bool ok = true;
    while (ok && !list.is_done) {
        ok = device_iterator_list(iterator, &list);
        for (size_t i = 0; ok && i < members_count(&list.records.members); i++) {
            const struct device_record *member = &members_of(&list.records.members)[i];
            ok = sort_device(&sorter, member, device_records_tags(&list.records, member)) ||
                 FAIL_MEMORY(iterator->error);
        }
        ok = ok && query_is_in_time(&iterator->sources, iterator->error) &&
             (sorter.memory <= MEMORY_TIMES * iterator->sources.memory ||
              FAIL_AS(iterator->error, ERROR_BAD_REQUEST,
                      "these are too many devices to group; choose fewer, or raise memory_max"));
    }
    device_records_free(&list.records);
    buffer_free(&sorter.values);
    for (size_t i = 0; ok && *groups && i < json_array_size(sorter.keys); i++)
        ok = sorter.keys_met >> i & 1 ||
             tag_check_is_no_field(iterator, choice,
                                   json_string_value(json_array_get(sorter.keys, i)),
                                   "\"group_by\"");
    HASH_SORT(*groups, by_values);
    return ok;
}

static void free_group(struct device_group *group) {
    buffer_free(&group->ids);
    free(group);
}

void groups_free(struct device_group **groups) {
    HASH_DESTROY(*groups, free_group);
}

json_t *group_describe(const struct device_group *group, json_t *keys) {
    json_t *tags = json_object();
    const char *value = group->values;
    for (size_t i = 0; tags && i < json_array_size(keys); i++) {
        size_t length = strcspn(value, "\n");
        if (json_object_set_new(tags, json_string_value(json_array_get(keys, i)),
                                json_stringn(value, length)) != 0) {
            json_decref(tags);
            return NULL;
        }
        value += length + 1;
    }
    return tags;
}

enum step group_iterate(struct device_iterator *iterator, const struct device_group *group,
                        device_iterator_step *step, void *context) {
    enum step outcome = STEP_ON;
    for (size_t at = 0; outcome == STEP_ON && at < group->ids.size;) {
        struct device_choice choice = {.ids = json_object()};
        bool ok = true;
        for (size_t count = 0; ok && count < IDS_AT_ONCE && at < group->ids.size; count++) {
            const char *id = (const char *)group->ids.data + at;
            at += strlen(id) + 1;
            ok = json_object_set_new_nocheck(choice.ids, id, json_true()) == 0 ||
                 FAIL_MEMORY(iterator->error);
        }
        outcome = ok ? device_iterator_chosen(iterator, &choice, "", step, context) : STEP_FAILED;
        json_decref(choice.ids);
    }
    return outcome;
}
