#include "engine/query/fleet/tag_names.h"

#include <string.h>

#include "base/clock.h"

/* A mistyped tag must not cost a look at every device. */
enum { SAMPLE_DEVICES = 200 };

bool tag_is_in_use(struct device_iterator *iterator, const struct device_choice *choice,
                   const char *key, bool *is_in_use) {
    struct device_choice having = *choice;
    struct device_list list = {.sources = &iterator->sources, .choice = &having, .most = 1};
    bool ok = (having.tags = json_pack("{sb}", key, true)) || FAIL_MEMORY(iterator->error);
    while (ok && !list.is_done && list.records.members.size == 0)
        ok = device_iterator_list(iterator, &list);
    *is_in_use = list.records.members.size > 0;
    device_records_free(&list.records);
    json_decref(having.tags);
    return ok;
}

struct sampling {
    struct device_iterator iterator;
    struct request request;
    const char *key;
    bool is_field;
};

static bool note_field(void *context, const struct latest_value *latest) {
    struct sampling *sampling = context;
    sampling->is_field = sampling->is_field || strcmp(latest->name, sampling->key) == 0;
    return true;
}

static enum step sample_device(void *context, const struct query_sources *sources,
                               const struct device_record *member) {
    struct sampling *sampling = context;
    struct answer answer;
    if (!device_iterator_ask(&sampling->iterator, sources, member->id, &sampling->request,
                             &(struct answer_sink){.context = sampling, .latest = note_field},
                             &answer))
        return STEP_FAILED;
    return sampling->is_field || sampling->iterator.visited >= SAMPLE_DEVICES ? STEP_STOP : STEP_ON;
}

bool tag_check_is_no_field(struct device_iterator *iterator, const struct device_choice *choice,
                           const char *key, const char *use) {
    bool is_in_use;
    if (!tag_is_in_use(iterator, choice, key, &is_in_use))
        return false;
    if (is_in_use)
        return true;
    struct answer whole;
    struct device_choice untagged = *choice;
    struct sampling sampling = {
        .iterator = {.sources = iterator->sources, .answer = &whole, .error = iterator->error},
        .key = key};
    json_t *root = json_pack("{sbs[s]}", "latest", true, "fields", key);
    untagged.tags = NULL;
    answer_reset(&whole, ANSWER_LATEST, 0);
    bool ok = (root || FAIL_MEMORY(iterator->error)) &&
              request_from_json(&sampling.request, root, clock_wall_ms(), iterator->error);
    sampling.request.skips_since = true;
    ok = ok && device_iterator_chosen(&sampling.iterator, &untagged, "", sample_device,
                                      &sampling) != STEP_FAILED;
    request_free(&sampling.request);
    json_decref(root);
    return ok && (!sampling.is_field ||
                  FAIL_AS(iterator->error, ERROR_BAD_REQUEST,
                          "%s takes tags, and \"%s\" is a field; a type's \"tags\" or `ringstore "
                          "device change --tag` makes a tag",
                          use, key));
}
