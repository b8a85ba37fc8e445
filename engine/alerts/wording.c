#include "engine/alerts/wording.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "schema/values/document.h"

/* Appends to the text of this size. */
#define ADD(text, size, ...) text_format((text) + strlen(text), (size)-strlen(text), __VA_ARGS__)

const char *shown_spell(struct shown value, char room[REAL_TEXT_SIZE]) {
    if (value.kind == SIGN_BOOLEAN)
        return value.number != 0 ? "true" : "false";
    if (value.kind != SIGN_NUMBER)
        return value.text ? value.text : "";
    number_format(value.number, room);
    return room;
}

static void spell_fields(const struct rule *rule, const char *chosen, char text[RULE_TEXT_SIZE]) {
    enum { FIELDS_SIZE = 200 };
    const char *field;
    text_format(text, FIELDS_SIZE, "%s", chosen ? chosen : "");
    for (size_t i = 0; !chosen && (field = rule_field_at(rule, i)); i++)
        ADD(text, FIELDS_SIZE, "%s%s", i > 0 ? " or " : "", field);
}

void rule_spell(const struct rule *rule, const char *field, const char *unit,
                char text[RULE_TEXT_SIZE]) {
    static const char *const WORDS[] = {"above ", "below ", ""};
    static const char *const PROBLEMS[] = {"the broker is lost", "MongoDB is down",
                                           "the journal is over half full"};
    char room[REAL_TEXT_SIZE];
    struct shown limit = {.kind = rule->limit.kind,
                          .number = rule->limit.number,
                          .text = document_text(rule->record, "equals")};
    int64_t lasting_ms = rule->test == TEST_SILENT ? rule_silence_ms(rule) : rule->for_ms;
    spell_fields(rule, field, text);
    if (rule->test == TEST_SILENT)
        ADD(text, RULE_TEXT_SIZE, "%ssilent", rule->field ? " is " : "");
    else if (rule->test == TEST_PROBLEM)
        ADD(text, RULE_TEXT_SIZE, "%s", PROBLEMS[rule->subject - SUBJECT_PROBLEM]);
    else if (rule_is_on_place(rule))
        ADD(text, RULE_TEXT_SIZE, "%s %s m %s %.7g,%.7g",
            rule->test == TEST_INSIDE ? "within" : "more than", shown_spell(limit, room),
            rule->test == TEST_INSIDE ? "of" : "from", rule->centre.lat, rule->centre.lon);
    else
        ADD(text, RULE_TEXT_SIZE, " is %s%s%s%s", WORDS[rule->test], shown_spell(limit, room),
            *unit ? " " : "", unit);
    format_duration(lasting_ms, room, sizeof room);
    if (lasting_ms > 0)
        ADD(text, RULE_TEXT_SIZE, " for %s", room);
    text_repair(text);
}

void change_spell_title(const struct alert_change *change, const struct device_labels *labels,
                        char text[CHANGE_TEXT_SIZE]) {
    text_format(text, CHANGE_TEXT_SIZE, "%s%s %s on %s", change->reminder > 0 ? "STILL " : "",
                change->is_firing ? "FIRING" : "RESOLVED", change->alert,
                labels->name[0] ? labels->name : change->device);
}

/* NULL where the value would say nothing new. */
static const char *unit_of_value(const struct rule *rule, const struct device_labels *labels) {
    if (rule->test == TEST_PROBLEM)
        return rule->subject == SUBJECT_PROBLEM + PROBLEM_JOURNAL ? "%" : NULL;
    if (rule->test == TEST_SILENT)
        return NULL;
    return rule_is_on_place(rule) ? "m" : labels->unit;
}

void change_spell(const struct alert_change *change, const struct rule *rule,
                  const struct device_labels *labels, char text[CHANGE_TEXT_SIZE]) {
    char condition[RULE_TEXT_SIZE];
    char room[REAL_TEXT_SIZE];
    const char *value = shown_spell(change->value, room);
    const char *unit = unit_of_value(rule, labels);
    rule_spell(rule, change->field, labels->unit, condition);
    change_spell_title(change, labels, text);
    if (labels->place[0])
        ADD(text, CHANGE_TEXT_SIZE, " (%s)", labels->place);
    ADD(text, CHANGE_TEXT_SIZE, ": %s", condition);
    if (unit && *value && (change->value.kind == SIGN_NUMBER || !change->is_firing))
        ADD(text, CHANGE_TEXT_SIZE, " (now %s%s%s)", value, *unit ? " " : "", unit);
    if (change->reason)
        ADD(text, CHANGE_TEXT_SIZE, "; it ended because %s", change->reason);
}
