#include "cli/common/selection.h"

#include "engine/query/requests/parameters.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/tags.h"

static const char *given(const struct invocation *invocation, const char *name) {
    return command_takes(invocation->command, name) ? flag_text(invocation, name) : NULL;
}

bool flag_tags(const struct invocation *invocation, const char *name, bool collects, json_t **tags,
               struct error *error) {
    const char *text = given(invocation, name);
    *tags = text ? tag_pairs_parse(text, '\n', collects) : NULL;
    return !text || *tags ||
           FAIL_AS(error, ERROR_BAD_REQUEST, "--%s takes NAME=VALUE, as in building=north", name);
}

bool selection_read(struct record_search *search, const struct invocation *invocation,
                    const char *tags_flag, struct error *error) {
    json_t *tags;
    *search = (struct record_search){.kind = RECORD_DEVICE,
                                     .gateway = given(invocation, "gateway"),
                                     .type = given(invocation, "type"),
                                     .text = given(invocation, "search")};
    bool ok = flag_tags(invocation, tags_flag, true, &tags, error) &&
              (!tags || json_object_size(tags) > 0 ||
               FAIL(error, "--%s takes NAME=VALUE, as in building=north", tags_flag)) &&
              (!tags || tag_filter_read(tags, &search->tags, error)) &&
              search_check(search->text, error);
    json_decref(tags);
    error->code = ok ? error->code : ERROR_BAD_REQUEST;
    return ok;
}

static bool note_id(void *ids, const bson_t *record, struct error *error) {
    const char *id = document_text(record, "_id");
    return json_array_append_new(ids, json_string_nocheck(id ? id : "")) == 0 || FAIL_MEMORY(error);
}

bool selection_next(struct mongo_link *link, const struct record_search *search, bool needs_ring,
                    size_t most, json_t **ids, struct error *error) {
    struct record_search rest = *search;
    rest.after = json_string_value(json_array_get(*ids, json_array_size(*ids) - 1));
    bson_t *filter = record_filter(&rest);
    if (needs_ring)
        BCON_APPEND(filter, "collection", "{", "$exists", BCON_BOOL(true), "}");
    json_decref(*ids);
    *ids = json_array();
    return mongo_find(link, COLLECTION_DEVICES, filter,
                      BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit",
                               BCON_INT64((int64_t)most), "projection", "{", "_id", BCON_INT32(1),
                               "}"),
                      note_id, *ids, error);
}
