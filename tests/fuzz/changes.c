/* A file of changes to the registry. What it would write must be sound BSON. */
#include "engine/admin/changes.h"

#include "engine/admin/alerts/settings.h"
#include "engine/alerts/wording.h"
#include "tests/fuzz/fuzz.h"

static void spell_rule(const struct change *change) {
    bson_t *record = alert_settings_merge(change->id, NULL, change->set, change->unset);
    struct rule rule;
    char text[RULE_TEXT_SIZE];
    if (rule_read(&rule, record, &(struct error){""}))
        rule_spell(&rule, NULL, "", text);
    bson_destroy(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    struct changes changes = {0};
    json_t *root = changes_parse_json((const char *)data, size, &error);
    bool valid = root && changes_read(&changes, root, &error);
    for (size_t i = 0; valid && i < changes.count; i++) {
        INVARIANT(bson_validate(changes.list[i].set, BSON_VALIDATE_UTF8, NULL));
        if (changes.list[i].kind == RECORD_ALERT)
            spell_rule(&changes.list[i]);
    }
    changes_free(&changes);
    json_decref(root);
    return 0;
}
