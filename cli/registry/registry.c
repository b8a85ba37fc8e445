#include "cli/registry/registry.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/common/records.h"
#include "cli/common/terminal.h"
#include "engine/admin/apply.h"
#include "engine/admin/freeze.h"
#include "engine/admin/removal.h"
#include "engine/mongo/setup.h"

#include <assert.h>

/* MongoDB gives up on a killed transaction within this time. */
#define PATIENCE_MS (2 * MINUTE_MS)

enum { LISTED_AT_ONCE = 1000 };

const struct flag SITED_FLAGS[] = {
    NAME_FLAG,
    {"description", "TEXT", "More about it. An empty text clears this and the other settings."},
    {"place", "TEXT", "Where it is, in words."},
    {"location", "LAT,LON", "Where it is, in degrees."},
    VERSION_FLAG,
    {NULL},
};

enum exit_code registry_exit_code(enum registry_outcome outcome) {
    if (outcome == REGISTRY_DONE || outcome == REGISTRY_UNREACHABLE)
        return outcome == REGISTRY_DONE ? EXIT_DONE : EXIT_UNREACHABLE;
    return outcome == REGISTRY_INVALID ? EXIT_USAGE : EXIT_PROBLEM;
}

static json_t *value_of(const char *name, const char *text, struct error *error) {
    const char *comma = strchr(text, ',');
    error_set(error, "it takes %s",
              strcmp(name, "location") == 0 ? "degrees, as in 48.14,11.58" : "UTF-8 text");
    if (!text[0])
        return json_null();
    if (strcmp(name, "datatype") == 0)
        return changes_parse_json(text, strlen(text), error);
    if (strcmp(name, "location") != 0)
        return json_string(text);
    return comma && !strchr(comma + 1, ',')
               ? json_pack("{ss%ss}", "lat", text, (size_t)(comma - text), "lon",
                           comma + 1 + strspn(comma + 1, " "))
               : NULL;
}

static const char *given(const struct invocation *invocation, const char *name) {
    return command_takes(invocation->command, name) ? flag_text(invocation, name) : NULL;
}

json_t *registry_fields(const struct invocation *invocation, struct error *error) {
    static const char *const NAMES[] = {"name", "description", "place",   "location",
                                        "role", "owner",       "gateway", "datatype"};
    const char *m = given(invocation, "m");
    const char *n = given(invocation, "n");
    json_t *fields = json_pack("{ss*so*}", "version", given(invocation, "if-version"), "datafifo",
                               m || n ? json_pack("{ss*ss*}", "m", m, "n", n) : NULL);
    error_set(error, "a flag's value is not UTF-8");
    for (size_t i = 0; fields && i < COUNT_OF(NAMES); i++) {
        const char *text = given(invocation, NAMES[i]);
        if (text && json_object_set_new(fields, NAMES[i], value_of(NAMES[i], text, error)) != 0) {
            error_prefix(error, "--%s", NAMES[i]);
            json_decref(fields);
            return NULL;
        }
    }
    return fields;
}

static bool print_plan(struct mongo_link *link, struct changes *changes, struct error *error) {
    struct loss loss;
    char text[LOSS_TEXT_SIZE];
    if (!changes_plan(link, changes, &loss, error))
        return false;
    loss_format(loss, text);
    if (changes->count == 1 && changes->removed_devices == 1)
        printf("This removes %s, and deletes %s.\n", changes->list[0].id, text);
    else
        printf("This removes %zu device%s, and deletes %s.\n", changes->removed_devices,
               changes->removed_devices == 1 ? "" : "s", text);
    return true;
}

static bool show_change(void *progress, size_t done, bool waits) {
    if (waits)
        progress_show(progress, "Waiting for another change to the same records");
    else if (done > 0)
        progress_show(progress, "%zu changes prepared", done);
    return !interrupt_came();
}

void registry_print_warnings(const struct warnings *warnings) {
    for (size_t i = 0; i < warnings->count; i++)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "%s", warnings->lines[i]);
}

enum exit_code registry_apply(struct mongo_link *link, const struct invocation *invocation,
                              struct changes *changes, bool needs_transaction,
                              struct error *error) {
    bool is_dry = given(invocation, "dry-run");
    bool asks = changes->removed_devices > 0 && !flag_text(invocation, "yes");
    if ((is_dry || asks) && !print_plan(link, changes, error))
        return EXIT_UNREACHABLE;
    if (is_dry)
        return EXIT_DONE;
    if ((asks && !terminal_confirm(error)) || !interrupt_catch(error))
        return EXIT_PROBLEM;
    if (!setup_ensure(link, error))
        return EXIT_UNREACHABLE;
    struct progress progress = {0};
    struct applying applying = {.link = link,
                                .needs_transaction = needs_transaction,
                                .patience_ms = PATIENCE_MS,
                                .goes_on = show_change,
                                .context = &progress,
                                .progress = progress_sink_of(&progress),
                                .actor = terminal_actor(),
                                .is_confirmed = true};
    enum exit_code code = registry_exit_code(changes_apply(&applying, changes, error));
    if (code == EXIT_DONE && changes->removed_devices > 0 &&
        !removal_finish(link, progress_sink_of(&progress), error)) {
        error_prefix(error,
                     "the changes are made, but a running broker must delete the rest of the data");
        code = EXIT_UNREACHABLE;
    }
    progress_clear(&progress);
    struct warnings warnings = {0};
    if (code == EXIT_DONE)
        changes_advise(changes, &(struct query_sources){link, .memory = 4 * MIB}, &warnings);
    registry_print_warnings(&warnings);
    return code;
}

enum exit_code registry_change(struct mongo_link *link, const struct invocation *invocation,
                               enum record_kind kind, json_t *fields, struct error *error) {
    static const char *const DONE[] = {"Added", "Changed", "Removed"};
    int action = invocation_action(invocation, CHANGE_NAMES);
    assert(action >= CHANGE_ADD && action <= CHANGE_REMOVE);
    struct change change = {(enum change_action)action, kind, invocation->operands[1]};
    struct changes changes = {0};
    bool is_empty = fields && change.action == CHANGE_EDIT && json_object_size(fields) == 0;
    if (is_empty)
        error_set(error, "say what to change; `ringstore %s --help` has the flags",
                  RECORD_NAMES[kind]);
    enum exit_code code = fields && !is_empty && changes_read_one(&changes, change, fields, error)
                              ? registry_apply(link, invocation, &changes, false, error)
                              : EXIT_USAGE;
    if (code == EXIT_DONE && !given(invocation, "dry-run"))
        printf("%s the %s %s.\n", DONE[action], RECORD_NAMES[kind], change.id);
    changes_free(&changes);
    json_decref(fields);
    return code;
}

/* In a table or CSV, nothing reads better than null. */
bool registry_print(struct records *records, json_t *list, struct error *error) {
    bool is_grid = records->printer.format == PRINT_TABLE || records->printer.format == PRINT_CSV;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *record = json_array_get(list, i);
        const char *key;
        json_t *value;
        json_object_foreach (record, key, value)
            if (is_grid && json_is_null(value) &&
                json_object_set_new(record, key, json_string("")) != 0)
                return FAIL_MEMORY(error);
        if (!records_add(records, json_incref(record), error))
            return false;
    }
    return true;
}

enum exit_code registry_list(struct mongo_link *link, const struct invocation *invocation,
                             enum record_kind kind, struct error *error) {
    struct records records;
    if (!flags_are_absent(invocation, SETTING_FLAGS, error) ||
        !records_open(&records, invocation, RECORD_COLLECTIONS[kind], error))
        return EXIT_USAGE;
    struct record_search search = {kind, given(invocation, "owner"),
                                   .id = invocation->operand_count > 1 ? invocation->operands[1]
                                                                       : NULL};
    json_t *previous = NULL;
    enum exit_code code = EXIT_DONE;
    do {
        json_t *list = json_array();
        search.after =
            json_string_value(json_object_get(json_array_get(previous, LISTED_AT_ONCE - 1), "id"));
        if (!records_find(link, &search, (struct record_page){LISTED_AT_ONCE}, list, error) ||
            !registry_print(&records, list, error))
            code = EXIT_UNREACHABLE;
        json_decref(previous);
        previous = list;
    } while (code == EXIT_DONE && json_array_size(previous) == LISTED_AT_ONCE);
    if (code == EXIT_DONE && search.id && json_array_size(previous) == 0) {
        error_set(error, "%s: no %s has this id", search.id, RECORD_NAMES[kind]);
        code = EXIT_PROBLEM;
    }
    json_decref(previous);
    return records_close(&records, code, error);
}
