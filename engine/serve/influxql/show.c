#include "engine/serve/influxql/show.h"

#include "engine/serve/influxql/plan/binding.h"
#include "engine/serve/influxql/plan/times.h"
#include "engine/serve/influxql/read/index.h"
#include "schema/formats/line_protocol.h"

struct showing {
    const struct statement *statement;
    struct index index;
};

/* Takes `columns` over. */
static bool begin_series(struct results *results, const char *name, json_t *columns) {
    bool ok = results_begin_series(results, name) && results_name_columns(results, columns);
    json_decref(columns);
    return ok;
}

static bool show_policy(struct results *results) {
    return begin_series(results, NULL,
                        json_pack("[sssss]", "name", "duration", "shardGroupDuration", "replicaN",
                                  "default")) &&
           results_begin_row(results, text_value(POLICY)) &&
           results_add(results, text_value("0s")) && results_add(results, text_value("168h0m0s")) &&
           results_add(results, number_value(1)) &&
           results_add(results, (struct value){VALUE_BOOLEAN, .number = 1}) &&
           results_end_series(results);
}

static bool is_shown(const struct statement *statement, const char *key) {
    for (const struct node *node = statement->keys; node; node = node->next)
        if (node->pattern ? pattern_matches(node->pattern, key) : strcmp(node->text, key) == 0)
            return !statement->negates_keys;
    return statement->negates_keys || !statement->keys;
}

static bool add_series(struct showing *showing, const struct listed_device *device) {
    char tags[TAGS_SIZE] = "";
    struct buffer key = {0};
    struct error unused;
    for (size_t i = 0; i < device->tag_count; i++)
        (void)!tags_put(tags, device_tag_of(device->tags[i].key, device->tags[i].value), &unused);
    bool ok = (line_key_write(&key, device->record->type, tags) ||
               FAIL_MEMORY(showing->index.task->arena.error)) &&
              index_add(&showing->index, (struct index_line){"", (const char *)key.data, ""});
    buffer_free(&key);
    return ok;
}

static bool add_member(void *context, const struct listed_device *device) {
    struct showing *showing = context;
    enum statement_kind kind = showing->statement->kind;
    const char *type = device->record->type;
    if (kind == SHOW_MEASUREMENTS)
        return index_add(&showing->index, (struct index_line){"measurements", type, ""});
    if (kind == SHOW_SERIES)
        return add_series(showing, device);
    for (size_t i = 0; i < device->tag_count; i++)
        if (is_shown(showing->statement, device->tags[i].key) &&
            !index_add(&showing->index,
                       (struct index_line){type, device->tags[i].key,
                                           kind == SHOW_TAG_VALUES ? device->tags[i].value : ""}))
            return false;
    return true;
}

static bool fill_index(struct showing *showing, const struct binding *binding) {
    const struct statement *statement = showing->statement;
    struct task *task = showing->index.task;
    struct subject_choice choice = {.measurements = statement->measurements,
                                    .condition = statement->condition,
                                    .binding = binding};
    if (statement->kind != SHOW_FIELD_KEYS)
        return subjects_visit(task, choice, add_member, showing);
    struct buffer subjects = {0};
    bool ok =
        subjects_list(task, choice, &subjects) && index_add_fields(&showing->index, &subjects);
    arena_cut(&task->arena, &subjects, 0);
    return ok;
}

static bool write_index(const struct showing *showing, struct results *results) {
    static const char *const COLUMNS[][2] = {[SHOW_MEASUREMENTS] = {"name"},
                                             [SHOW_TAG_KEYS] = {"tagKey"},
                                             [SHOW_TAG_VALUES] = {"key", "value"},
                                             [SHOW_FIELD_KEYS] = {"fieldKey", "fieldType"},
                                             [SHOW_SERIES] = {"key"}};
    const char *const *columns = COLUMNS[showing->statement->kind];
    for (const struct index_entry *entry = showing->index.entries; entry;) {
        const char *type = entry->line.type;
        bool has_begun = false;
        for (int64_t i = 0; entry && entry->line.type == type; i++, entry = entry->hh.next) {
            if (!excerpt_holds(showing->statement->rows, i))
                continue;
            if ((!has_begun && !begin_series(results, *type ? type : NULL,
                                             json_pack("[ss*]", columns[0], columns[1]))) ||
                !results_begin_row(results, text_value(entry->line.key)) ||
                (columns[1] && !results_add(results, text_value(entry->line.value))))
                return false;
            has_begun = true;
        }
        if (has_begun && !results_end_series(results))
            return false;
    }
    return true;
}

bool show_answer(struct statement *statement, const char *database, struct results *results) {
    struct task *task = results->task;
    if (statement->kind == CREATE_DATABASE)
        return true;
    if (statement->kind == SHOW_POLICIES)
        return show_policy(results);
    if (statement->kind == SHOW_DATABASES)
        return begin_series(results, "databases", json_pack("[s]", "name")) &&
               results_begin_row(results, text_value(database)) && results_end_series(results);
    struct showing showing = {statement, {task}};
    /* Devices are listed whenever they have sent, so the times are only taken out. */
    struct times times = {0};
    struct binding binding = {.arena = &task->arena, .has_only_tags = true};
    bool ok = times_read(&times, statement, task->now_ms, task->arena.error) &&
              bind_condition(&binding, statement->condition) && fill_index(&showing, &binding);
    binding_free(&binding);
    index_sort(&showing.index);
    ok = ok && write_index(&showing, results);
    index_free(&showing.index);
    times_free(&times);
    return ok;
}
