/* Adding, changing and removing one device, and changing many alike. */
#include <stdio.h>

#include "cli/common/selection.h"
#include "cli/registry/registry.h"

/* Each lot is one transaction, where the server has those. */
enum { CHANGED_AT_ONCE = 2000 };

/* `text` may be NULL, and an empty one clears the setting. */
static bool set_text(json_t *fields, const char *key, const char *text, struct error *error) {
    return !text ||
           json_object_set_new(fields, key, *text ? json_string(text) : json_null()) == 0 ||
           FAIL(error, "the %s is not UTF-8", key);
}

/* Of many devices, --type and --gateway choose. Of one, they set. */
static json_t *read_fields(const struct invocation *invocation, bool is_of_many,
                           struct error *error) {
    json_t *fields = registry_fields(invocation, error);
    json_t *tags = NULL;
    if (is_of_many)
        (void)json_object_del(fields, "gateway");
    bool ok =
        fields && flag_tags(invocation, "tag", false, &tags, error) &&
        (!tags ||
         json_object_set(fields, "tags", json_object_size(tags) > 0 ? tags : json_null()) == 0 ||
         FAIL_MEMORY(error)) &&
        (is_of_many || set_text(fields, "type", flag_text(invocation, "type"), error)) &&
        set_text(fields, "type", flag_text(invocation, "set-type"), error) &&
        set_text(fields, "gateway", flag_text(invocation, "set-gateway"), error);
    json_decref(tags);
    if (!ok)
        json_decref(fields);
    return ok ? fields : NULL;
}

static enum exit_code change_lot(struct mongo_link *link, const struct invocation *invocation,
                                 json_t *ids, json_t *fields, struct error *error) {
    struct changes changes = {0};
    enum exit_code code =
        changes_read_for_each(&changes, ids, fields, error) ? EXIT_DONE : EXIT_USAGE;
    for (size_t i = 0; code == EXIT_DONE && flag_text(invocation, "dry-run") && i < changes.count;
         i++)
        puts(changes.list[i].id);
    if (code == EXIT_DONE && !flag_text(invocation, "dry-run"))
        code = registry_apply(link, invocation, &changes, false, error);
    changes_free(&changes);
    return code;
}

static enum exit_code change_chosen(struct mongo_link *link, const struct invocation *invocation,
                                    const struct record_search *search, json_t *fields,
                                    struct error *error) {
    enum exit_code code = EXIT_DONE;
    json_t *ids = NULL;
    size_t count = 0;
    do {
        if (!selection_next(link, search, false, CHANGED_AT_ONCE, &ids, error))
            code = EXIT_UNREACHABLE;
        else if (json_array_size(ids) > 0)
            code = change_lot(link, invocation, ids, fields, error);
        count += code == EXIT_DONE ? json_array_size(ids) : 0;
    } while (code == EXIT_DONE && json_array_size(ids) == CHANGED_AT_ONCE);
    json_decref(ids);
    if (code == EXIT_DONE && count == 0) {
        error_set(error, "no device is among those chosen");
        return EXIT_PROBLEM;
    }
    if (code == EXIT_DONE || count > 0)
        printf("%s %zu device%s.\n", flag_text(invocation, "dry-run") ? "Would change" : "Changed",
               count, count == 1 ? "" : "s");
    return code;
}

static enum exit_code change_many(struct mongo_link *link, const struct invocation *invocation,
                                  struct error *error) {
    struct record_search search;
    json_t *fields = NULL;
    bool is_valid =
        selection_read(&search, invocation, "tagged", error) &&
        (selection_is_given(&search) || flag_text(invocation, "all") ||
         FAIL(error, "name a device, or choose many with --search, --type, --gateway, --tagged or "
                     "--all")) &&
        flags_are_absent(invocation, RESIZE_FLAGS " usage if-version", error) &&
        (fields = read_fields(invocation, true, error)) &&
        (json_object_size(fields) > 0 ||
         FAIL(error, "say what to change; `ringstore device --help` has the flags"));
    enum exit_code code =
        is_valid ? change_chosen(link, invocation, &search, fields, error) : EXIT_USAGE;
    json_decref(fields);
    json_decref(search.tags);
    return code;
}

enum exit_code device_change(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    if (invocation->operand_count == 1)
        return change_many(link, invocation, error);
    if (!flags_are_absent(invocation, RESIZE_FLAGS " usage all search tagged", error) ||
        (invocation_action(invocation, CHANGE_NAMES) != CHANGE_REMOVE &&
         !flags_are_absent(invocation, "dry-run", error)))
        return EXIT_USAGE;
    return registry_change(link, invocation, RECORD_DEVICE, read_fields(invocation, false, error),
                           error);
}
