#include "engine/alerts/delivery/call.h"

#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/document.h"

#define SET(call, option, value) (curl_easy_setopt((call)->request, option, value) == CURLE_OK)

bool call_set_up(struct error *error) {
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           FAIL(error, "libcurl cannot be set up");
}

static size_t keep_start(const char *bytes, size_t size, size_t count, void *context) {
    char *answer = context;
    size_t length = strlen(answer);
    for (size_t i = 0; i < size * count && length + 1 < CALL_ANSWER_SIZE; i++)
        answer[length++] =
            (char)((unsigned char)bytes[i] < ' ' || bytes[i] == 0x7F ? ' ' : bytes[i]);
    return size * count;
}

static bool add_to(struct curl_slist **list, const char *line) {
    struct curl_slist *longer = curl_slist_append(*list, line);
    *list = longer ? longer : *list;
    return longer != NULL;
}

static bool open_post(struct hook_call *call, const struct destination *destination) {
    const struct buffer *body = &call->message.body;
    const char *line;
    bool ok = add_to(&call->headers, "Expect:");
    for (size_t i = 0; ok && (line = destination_text_at(destination, "headers", i)); i++)
        ok = add_to(&call->headers, line);
    return ok &&
           (destination->has_content_type ||
            add_to(&call->headers, destination->escaping == ESCAPE_JSON
                                       ? "Content-Type: application/json"
                                       : "Content-Type: text/plain; charset=utf-8")) &&
           SET(call, CURLOPT_USERAGENT, "ringstore/" RINGSTORE_VERSION) &&
           SET(call, CURLOPT_POSTFIELDSIZE, (long)body->size) &&
           SET(call, CURLOPT_POSTFIELDS, body->data ? (const char *)body->data : "");
}

/* As encoded words, each of which is short and holds whole characters. */
static bool add_subject(struct hook_call *call) {
    enum { WORD_BYTES = 39 };
    char line[1024] = "Subject:";
    const char *title = alert_message_title(&call->message);
    for (size_t length = strlen(line), count; *title; title += count) {
        unsigned char word[WORD_BYTES / 3 * 4 + 1];
        for (count = strnlen(title, WORD_BYTES); (title[count] & 0xC0) == 0x80;)
            count--;
        (void)EVP_EncodeBlock(word, (const unsigned char *)title, (int)count);
        length += text_format(line + length, sizeof line - length, " =?UTF-8?B?%s?=", word);
    }
    return add_to(&call->headers, line);
}

static bool add_addresses(struct hook_call *call, const struct destination *destination) {
    const char *from = document_text(destination->record, "mail_from");
    const char *to;
    char line[4096] = "To:";
    bool ok = true;
    for (size_t i = 0; ok && (to = destination_text_at(destination, "mail_to", i)); i++) {
        text_format(line + strlen(line), sizeof line - strlen(line), "%s %s", i > 0 ? "," : "", to);
        ok = add_to(&call->recipients, to);
    }
    from = from ? from : destination_text_at(destination, "mail_to", 0);
    ok = ok && add_to(&call->headers, line);
    text_format(line, sizeof line, "From: %s", from);
    return ok && add_to(&call->headers, line) && SET(call, CURLOPT_MAIL_FROM, from) &&
           SET(call, CURLOPT_MAIL_RCPT, call->recipients) &&
           SET(call, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
}

static bool add_date_and_id(struct hook_call *call) {
    char line[128];
    struct tm parts;
    time_t now = (time_t)(clock_wall_ms() / SECOND_MS);
    if (!gmtime_r(&now, &parts) ||
        strftime(line, sizeof line, "Date: %a, %d %b %Y %T +0000", &parts) == 0 ||
        !add_to(&call->headers, line))
        return false;
    text_format(line, sizeof line, "Message-ID: <%s.%zu@ringstore.invalid>",
                json_string_value(json_object_get(call->message.values, "id")),
                call->message.count);
    return add_to(&call->headers, line);
}

/* A password is never sent in the clear. */
static bool open_mail(struct hook_call *call, const struct destination *destination) {
    const struct buffer *body = &call->message.body;
    curl_mimepart *part =
        (call->mail = curl_mime_init(call->request)) ? curl_mime_addpart(call->mail) : NULL;
    return part && curl_mime_data(part, (const char *)body->data, body->size) == CURLE_OK &&
           curl_mime_type(part, "text/plain; charset=utf-8") == CURLE_OK &&
           curl_mime_encoder(part, "base64") == CURLE_OK && add_addresses(call, destination) &&
           add_subject(call) && add_date_and_id(call) &&
           add_to(&call->headers, "Auto-Submitted: auto-generated") &&
           SET(call, CURLOPT_MIMEPOST, call->mail) &&
           SET(call, CURLOPT_USE_SSL,
               strchr(destination->url, '@') ? (long)CURLUSESSL_ALL : (long)CURLUSESSL_TRY) &&
           /* Otherwise the goodbye to an idle server would hold up all other calls. */
           SET(call, CURLOPT_FORBID_REUSE, 1L) &&
           SET(call, CURLOPT_SERVER_RESPONSE_TIMEOUT, (long)(CALL_TIMEOUT_MS / SECOND_MS));
}

bool call_open(struct hook_call *call, const struct destination *destination, const char *ca_file) {
    return alert_message_finish(&call->message, destination) &&
           (call->request = curl_easy_init()) &&
           (destination->is_mail ? open_mail : open_post)(call, destination) &&
           SET(call, CURLOPT_URL, destination->url) &&
           SET(call, CURLOPT_PROTOCOLS_STR, "http,https,smtp,smtps") &&
           SET(call, CURLOPT_HTTPHEADER, call->headers) &&
           (!ca_file || SET(call, CURLOPT_CAINFO, ca_file)) &&
           SET(call, CURLOPT_TIMEOUT_MS, (long)CALL_TIMEOUT_MS) &&
           SET(call, CURLOPT_NOSIGNAL, 1L) &&
           /* Otherwise all calls would wait for a name server that has timed out. */
           SET(call, CURLOPT_QUICK_EXIT, 1L) && SET(call, CURLOPT_WRITEFUNCTION, keep_start) &&
           SET(call, CURLOPT_WRITEDATA, call->answer);
}

static enum call_outcome outcome_of(const struct hook_call *call, CURLcode code, long status) {
    enum { MAIL_TOO_LARGE = 552 };
    if (call->mail && code == CURLE_OK)
        return CALL_TAKEN;
    if (call->mail)
        return status == MAIL_TOO_LARGE ? CALL_REFUSED : CALL_FAILED;
    if (status >= 200 && status < 300)
        return CALL_TAKEN;
    if (status == 404 || status == 410)
        return CALL_TO_NOWHERE;
    return status == 400 || status == 413 ? CALL_REFUSED : CALL_FAILED;
}

void call_judge(struct hook_call *call, CURLcode code, struct call_result *result) {
    long status = 0;
    curl_off_t seconds = 0;
    (void)curl_easy_getinfo(call->request, CURLINFO_RESPONSE_CODE, &status);
    (void)curl_easy_getinfo(call->request, CURLINFO_RETRY_AFTER, &seconds);
    result->outcome = outcome_of(call, code, status);
    result->retry_after_ms = MIN_OF(MAX_OF(seconds, 0), DAY_MS / SECOND_MS) * SECOND_MS;
    if (status < (call->mail ? 400 : 300))
        error_set_as(&result->cause, ERROR_UNAVAILABLE, "%s", curl_easy_strerror(code));
    else
        error_set_as(&result->cause, ERROR_UNAVAILABLE, "it answers with the status %ld%s", status,
                     status < 400 ? ", and redirects are not followed" : "");
    text_repair(call->answer);
    error_set_as(&result->account, ERROR_UNAVAILABLE, "%s%s%s", result->cause.message,
                 call->answer[0] ? ": " : "", call->answer);
}

void call_free(struct hook_call *call) {
    curl_easy_cleanup(call->request);
    curl_mime_free(call->mail);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->recipients);
    alert_message_free(&call->message);
    *call = (struct hook_call){0};
}
