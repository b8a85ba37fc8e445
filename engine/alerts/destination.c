#include "engine/alerts/destination.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/text.h"
#include "schema/values/document.h"

/* Receivers refuse bodies from about 32 KiB, and chats texts from 2,000 characters. */
enum { LISTED_MAX = 100, COUNTED_MAX = 1000, TEXT_MAX = 2000 };

static const struct service PLAIN = {"", "{\"text\":\"{{text}}\",\"alerts\":{{alerts}}}", NULL,
                                     LISTED_MAX, TEXT_MAX};
static const struct service MAIL = {"", "{{text}}\n", NULL, COUNTED_MAX, 50 * (size_t)TEXT_MAX};

// clang-format off
static const struct service SERVICES[] = {
    /* Without an end, Alertmanager would resolve an alert after five minutes. */
    {"alertmanager", "{{alerts}}",
     "{\"labels\":{\"alertname\":\"{{alert}}\",\"device\":\"{{device}}\"},"
     "\"annotations\":{\"summary\":\"{{text}}\"},\"endsAt\":\"{{end}}\"}", LISTED_MAX / 2, TEXT_MAX},
    {"discord", "{\"content\":\"{{text}}\",\"allowed_mentions\":{\"parse\":[]},\"flags\":4}", NULL,
     COUNTED_MAX, TEXT_MAX},
    {"gotify", "{\"title\":\"{{title}}\",\"message\":\"{{text}}\",\"priority\":5}", NULL,
     COUNTED_MAX, TEXT_MAX},
    {"ntfy", "{{text}}", NULL, COUNTED_MAX, TEXT_MAX},
    {"pushover", "{\"token\":\"{{url.token}}\",\"user\":\"{{url.user}}\",\"title\":\"{{title}}\","
     "\"message\":\"{{text}}\"}", NULL, COUNTED_MAX, 1024},
    {"slack", "{\"text\":\"{{text}}\",\"mrkdwn\":false,\"unfurl_links\":false}", NULL, COUNTED_MAX,
     TEXT_MAX},
    /* Unlike a TextBlock, a TextRun is not read as Markdown. */
    {"teams", "{\"type\":\"message\",\"attachments\":[{\"contentType\":"
     "\"application/vnd.microsoft.card.adaptive\",\"content\":{\"type\":\"AdaptiveCard\","
     "\"version\":\"1.2\",\"body\":[{\"type\":\"RichTextBlock\",\"inlines\":[{\"type\":\"TextRun\","
     "\"text\":\"{{text}}\"}]}]}}]}", NULL, COUNTED_MAX, TEXT_MAX},
    {"telegram", "{\"chat_id\":\"{{url.chat_id}}\",\"text\":\"{{text}}\","
     "\"disable_web_page_preview\":true}", NULL, COUNTED_MAX, TEXT_MAX},
};
// clang-format on

static bool has_scheme(const char *url, const char *scheme) {
    size_t length = strlen(scheme);
    return strncasecmp(url, scheme, length) == 0 &&
           strncmp(url + length + (url[length] == 's' || url[length] == 'S'), "://", 3) == 0;
}

bool destination_check_url(const char *url, struct error *error) {
    CURLU *parsed = curl_url();
    bool ok = (has_scheme(url, "http") || has_scheme(url, "smtp")) &&
              curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return ok || FAIL(error, "\"webhook\" must be a URL that begins with http:// or https://, or "
                             "for mail with smtp:// or smtps://");
}

const char *destination_text_at(const struct destination *destination, const char *key,
                                size_t index) {
    bson_t list;
    return document_child(destination->record, key, &list) ? document_text(&list, INDEX_KEY(index))
                                                           : NULL;
}

bool destination_add_parameters(const struct destination *destination, json_t *values) {
    bool ok = true;
    for (const char *at = strchr(destination->url, '?'); ok && at && *at && *at != '#';) {
        size_t length = strcspn(++at, "&#");
        size_t name_length = strcspn(at, "=&#");
        char name[64];
        text_format(name, sizeof name, "url.%.*s", (int)name_length, at);
        char *value = name_length + 1 < length
                          ? curl_easy_unescape(NULL, at + name_length + 1,
                                               (int)(length - name_length - 1), NULL)
                          : NULL;
        if (value)
            text_repair(value);
        ok = !value || json_object_set_new_nocheck(values, name, json_string(value)) == 0;
        curl_free(value);
        at += length;
    }
    return ok;
}

static bool read_form(struct destination *destination, struct error *error) {
    const char *service = document_text(destination->record, "service");
    const char *body = document_text(destination->record, "body");
    if (service && body)
        return FAIL(error, "give \"service\" or \"body\", not both");
    destination->form = destination->is_mail ? MAIL : PLAIN;
    if (body) {
        destination->form.body = body;
        destination->form.changes_max = template_is_of_one_change(body) ? 1 : LISTED_MAX;
    }
    for (size_t i = 0; service && i < COUNT_OF(SERVICES); i++)
        if (strcasecmp(service, SERVICES[i].name) == 0)
            destination->form = SERVICES[i];
    return !service || destination->form.name[0] || FAIL(error, "\"service\" is " SERVICE_NAMES);
}

static void read_escaping(struct destination *destination) {
    static const char TYPE[] = "Content-Type:";
    const char *body = destination->form.body + strspn(destination->form.body, " \t\r\n");
    const char *line;
    bool is_json = text_after(body, "{{") ? text_after(body, "{{alerts}}") != NULL
                                          : *body == '{' || *body == '[';
    destination->escaping = is_json && !destination->is_mail ? ESCAPE_JSON : ESCAPE_NOTHING;
    for (size_t i = 0; (line = destination_text_at(destination, "headers", i)); i++) {
        if (strncasecmp(line, TYPE, strlen(TYPE)) != 0)
            continue;
        destination->has_content_type = true;
        if (strcasestr(line, "urlencoded"))
            destination->escaping = ESCAPE_URL;
        else if (strcasestr(line, "xml") || strcasestr(line, "html"))
            destination->escaping = ESCAPE_XML;
    }
    /* The built-in bodies are what they are, whatever a header calls them. */
    if (is_json && !bson_has_field(destination->record, "body"))
        destination->escaping = ESCAPE_JSON;
}

static bool check_mail(const struct destination *destination, struct error *error) {
    const bson_t *record = destination->record;
    if (!destination->is_mail)
        return (!bson_has_field(record, "mail_to") && !bson_has_field(record, "mail_from")) ||
               FAIL(error, "for mail, \"webhook\" is the server, as in "
                           "smtps://user:password@mail.example.org");
    if (bson_has_field(record, "service") || bson_has_field(record, "headers"))
        return FAIL(error, "mail takes no \"service\" and no \"headers\"");
    return destination_text_at(destination, "mail_to", 0) || FAIL(error, "mail needs \"mail_to\"");
}

static bool check_body(const struct destination *destination, struct error *error) {
    json_t *parameters = json_object();
    bool ok = (destination_add_parameters(destination, parameters) || FAIL_MEMORY(error)) &&
              template_check(destination->form.body, parameters, destination->escaping, error);
    json_decref(parameters);
    return ok;
}

bool destination_read(struct destination *destination, const bson_t *record, struct error *error) {
    const char *url = document_text(record, "webhook");
    bson_t settings = BSON_INITIALIZER;
    const char *needless = NULL;
    for (const char *const *key = (const char *const[]){DESTINATION_KEYS, NULL}; *key; key++) {
        bson_iter_t value;
        if (bson_iter_init_find(&value, record, *key) &&
            bson_append_iter(&settings, NULL, 0, &value))
            needless = *key;
    }
    *destination = (struct destination){.url = url, .record = record};
    if (url)
        destination->key = XXH3_64bits_withSeed(bson_get_data(&settings), settings.len,
                                                XXH3_64bits(url, strlen(url)));
    bson_destroy(&settings);
    if (!url)
        return !needless || FAIL(error, "settings such as \"%s\" need a \"webhook\"", needless);
    destination->is_mail = has_scheme(url, "smtp");
    if (!read_form(destination, error) || !check_mail(destination, error))
        return false;
    read_escaping(destination);
    return check_body(destination, error);
}
