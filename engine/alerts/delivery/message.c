#include "engine/alerts/delivery/message.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "schema/time/timestamp.h"
#include "schema/values/json_text.h"

/* The text keeps room for the count of the others, and for the link. */
enum { CHAT_LINES_MAX = 10, COUNT_ROOM = 24, TITLE_SIZE = 200, LINK_MAX = 400 };

/* A chat would take some characters for a mention, a link or a style. Those that look like them
 * stand in. */
static const char *stand_in_for(const char *start, const char *at) {
    static const char MARKS[] = "<>@[]*~`|&";
    static const char *const STAND_INS[] = {"\u2039", "\u203A", "\uFF20", "(",      ")",
                                            "\u2217", "\u223C", "\u02CB", "\u2223", "\uFF06"};
    const char *mark = strchr(MARKS, *at);
    if ((unsigned char)*at < ' ')
        return " ";
    if (*at == '_' &&
        !(at > start && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1])))
        return "\uFF3F";
    if (text_after(at, "://"))
        return "\u2236";
    return mark ? STAND_INS[mark - MARKS] : NULL;
}

/* It is cut to the size. */
static void make_plain(const char *text, char *plain, size_t size) {
    size_t length = 0;
    for (const char *at = text; *at && length + 4 < size; at++) {
        const char *stand_in = stand_in_for(text, at);
        if (stand_in)
            length = (size_t)(stpcpy(plain + length, stand_in) - plain);
        else
            plain[length++] = *at;
    }
    plain[length] = '\0';
    text_repair(plain);
}

/* To the device's page, or with NULL to that of the alerts. */
static json_t *link_to(const struct alert_message *message, const char *device) {
    const char *url = message->console_url;
    if (!url)
        return json_string("");
    int length = (int)MIN_OF(strlen(url) - (url[strlen(url) - 1] == '/'), LINK_MAX / 2);
    char *escaped = device ? curl_easy_escape(NULL, device, 0) : NULL;
    json_t *link = escaped && strlen(escaped) < LINK_MAX / 2
                       ? json_sprintf("%.*s/#/devices/%s", length, url, escaped)
                       : json_sprintf("%.*s/#/alerts", length, url);
    curl_free(escaped);
    return link;
}

static json_t *values_of(const struct alert_message *message, const struct rule *rule,
                         const struct alert_change *change, const struct device_labels *labels,
                         const char *line) {
    char id[CHANGE_ID_SIZE];
    char room[REAL_TEXT_SIZE];
    char spelled[CHANGE_TEXT_SIZE];
    char title[TITLE_SIZE];
    const char *field = change->field ? change->field : rule->field;
    change_id(change, id);
    change_spell_title(change, labels, spelled);
    make_plain(spelled, title, sizeof title);
    return json_pack("{ss ss ss ss ss ss ss ss ss ss ss ss so so so}", "text", line, "title", title,
                     "id", id, "alert", change->alert, "device", change->device, "name",
                     labels->name[0] ? labels->name : change->device, "place", labels->place,
                     "field", field ? field : "", "value", shown_spell(change->value, room), "unit",
                     labels->unit, "state", change_state(change), "reason",
                     change->reason ? change->reason : "", "time", json_from_time(change->time),
                     "end",
                     change->is_firing ? json_string("2200-01-01T00:00:00.000Z")
                                       : json_from_time(MIN_OF(change->time, clock_wall_ms())),
                     "link", link_to(message, rule->test == TEST_PROBLEM ? NULL : change->device));
}

static bool add_item(struct alert_message *message, const struct service *form,
                     const struct alert_change *change, json_t *values) {
    json_t *json = form->item ? NULL : change_describe(change);
    bool ok = json_text_raw(&message->items, message->count > 0 ? "," : "[") &&
              (form->item ? template_fill(form->item, values, ESCAPE_JSON, &message->items)
                          : json_text_append(&message->items, json));
    json_decref(json);
    return ok;
}

bool alert_message_add(struct alert_message *message, const struct rule *rule,
                       const struct alert_change *change, const struct device_labels *labels) {
    static const struct device_labels NONE;
    const struct destination *destination = &rule->destination;
    size_t room =
        destination->form.text_max - COUNT_ROOM - (message->console_url ? LINK_MAX + 16 : 0);
    char spelled[CHANGE_TEXT_SIZE];
    char line[CHANGE_TEXT_SIZE];
    labels = labels ? labels : &NONE;
    change_spell(change, rule, labels, spelled);
    make_plain(spelled, line, MIN_OF(sizeof line, room - COUNT_ROOM));
    json_t *values = values_of(message, rule, change, labels, line);
    bool ok = values && add_item(message, &destination->form, change, values);
    if (message->line_count == message->count &&
        (destination->is_mail || message->count < CHAT_LINES_MAX) &&
        message->lines.size + strlen(line) < room) {
        ok = ok && json_text_raw(&message->lines, message->lines.size > 0 ? "\n" : "") &&
             json_text_raw(&message->lines, line);
        message->line_count++;
    }
    if (message->count++ == 0)
        message->values = json_incref(values);
    json_decref(values);
    return ok;
}

static bool set_text(json_t *values, const char *name, const struct buffer *text) {
    return json_object_set_new(values, name, json_stringn((const char *)text->data, text->size)) ==
           0;
}

bool alert_message_finish(struct alert_message *message, const struct destination *destination) {
    json_t *values = message->values;
    char more[COUNT_ROOM] = "";
    if (message->count > message->line_count)
        text_format(more, sizeof more, "\nand %zu more", message->count - message->line_count);
    if (message->count > 1 &&
        (json_object_set_new(values, "link", link_to(message, NULL)) != 0 ||
         json_object_set_new(values, "title",
                             json_sprintf("%s, and %zu more", alert_message_title(message),
                                          message->count - 1)) != 0))
        return false;
    const char *link = json_string_value(json_object_get(values, "link"));
    return link && json_text_raw(&message->lines, more) &&
           json_text_raw(&message->lines, *link ? "\n" : "") &&
           json_text_raw(&message->lines, link) && json_text_raw(&message->items, "]") &&
           set_text(values, "text", &message->lines) &&
           set_text(values, "alerts", &message->items) &&
           json_object_set_new(values, "count", json_sprintf("%zu", message->count)) == 0 &&
           destination_add_parameters(destination, values) &&
           template_fill(destination->form.body, values, destination->escaping, &message->body);
}

const char *alert_message_title(const struct alert_message *message) {
    return json_string_value(json_object_get(message->values, "title"));
}

void alert_message_free(struct alert_message *message) {
    buffer_free(&message->lines);
    buffer_free(&message->items);
    buffer_free(&message->body);
    json_decref(message->values);
    *message = (struct alert_message){0};
}
