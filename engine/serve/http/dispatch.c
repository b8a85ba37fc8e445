#include "engine/serve/http/dispatch.h"

#include "base/text.h"
#include "base/units.h"
#include "engine/admin/changes.h"
#include "engine/serve/http/body.h"
#include "engine/serve/http/credentials.h"

#define BUSY "too many requests are under way; try again later"

static enum recognition recognise(struct exchange *exchange) {
    struct http *http = exchange->http;
    if (!credentials_read(exchange))
        return UNRECOGNISED;
    bool is_down = atomic_load(&http->context.health->is_unreadable);
    struct mongo_link *link = is_down ? NULL : link_pool_take(&http->link_pool);
    enum recognition outcome = link || is_down
                                   ? sessions_recognise(&http->sessions, link, &exchange->principal)
                                   : CANNOT_TELL;
    link_pool_give_back(&http->link_pool, link);
    return outcome;
}

/* A browser sends its cookie with another site's request too, but cannot add this header to it. */
static bool may_be_forged(const struct exchange *exchange) {
    const char *token = exchange_header(exchange, "X-CSRF-Token");
    return strcmp(exchange->route->method, "GET") != 0 && !exchange->principal.has_token &&
           !(token && secrets_equal(token, exchange->principal.csrf));
}

static enum MHD_Result refuse_route(struct exchange *exchange, const char *allowed) {
    return allowed[0]
               ? reply_json(exchange, 405, error_describe(405, "this path takes other methods"),
                            HEADERS("Allow", allowed))
               : reply_error(exchange, 404, "there is no such route; in an id, write / as %2F");
}

enum MHD_Result dispatch_admit(struct exchange *exchange, const char *method) {
    char allowed[64];
    routes_find(exchange, method, allowed);
    const struct route_entry *route = exchange->route;
    bool is_guarded =
        route ? route->audience != FOR_ANYONE : text_after(exchange->path, "/api/") != NULL;
    enum recognition outcome = is_guarded ? recognise(exchange) : RECOGNISED;
    if (outcome == UNRECOGNISED)
        return reply_error(
            exchange, 401,
            exchange->speaks_influx
                ? "authorization failed: give an API token as the password, and any user name"
                : "log in, or send an API token as Authorization: Bearer");
    if (outcome == CANNOT_TELL)
        return reply_error(exchange, 503, "the user cannot be checked now; try again later");
    if (!route)
        return refuse_route(exchange, allowed);
    if (is_guarded && exchange->principal.only_writes && !(route->needs & WRITES_POINTS))
        return reply_error(exchange, 403, "this token can only write points");
    if (route->audience == FOR_ADMINS && !exchange->principal.is_admin)
        return reply_error(exchange, 403, "only an admin may do this");
    if (is_guarded && may_be_forged(exchange))
        return reply_error(exchange, 403, "send the login's csrf as the header X-CSRF-Token");
    body_check_length(exchange);
    return exchange->body_fault == BODY_WHOLE ? MHD_YES : body_refuse(exchange);
}

static enum MHD_Result note_parameter(void *parameters, enum MHD_ValueKind kind, const char *key,
                                      const char *value) {
    (void)kind;
    char *text = strdup(value ? value : "");
    bool ok = !key[0] || (text && url_decode(text) && !json_object_get(parameters, key) &&
                          json_object_set_new(parameters, key, json_string(text)) == 0);
    free(text);
    if (!ok)
        (void)json_object_set_new(parameters, "", json_null());
    return ok ? MHD_YES : MHD_NO;
}

static bool read_parameters(struct exchange *exchange, struct error *error) {
    const char *const *known = exchange->route->parameters;
    if (!text_after(exchange->path, API_ROOT) && !exchange->speaks_influx)
        return true;
    if (!(exchange->parameters = json_object()))
        return FAIL_MEMORY(error);
    (void)MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, note_parameter,
                                    exchange->parameters);
    if (json_object_get(exchange->parameters, ""))
        return FAIL(error, "a parameter is given twice, or is not UTF-8");
    /* InfluxDB's clients send many that only tune it. */
    if (exchange->speaks_influx)
        return true;
    const char *key;
    json_t *value;
    json_object_foreach (exchange->parameters, key, value) {
        int index = known ? text_find_word(known, key) : -1;
        char list[400] = "none";
        if (index >= 0 && strcmp(known[index], key) == 0)
            continue;
        if (known)
            text_list_words(known, list, sizeof list);
        return FAIL(error, "unknown parameter \"%s\"; use %s", key, list);
    }
    return true;
}

/* Parsed, a body takes many times its size, so that waits for the link and ends with it. */
static enum MHD_Result run_handler(struct exchange *exchange) {
    struct error error;
    if (exchange->route->needs & NEEDS_BODY &&
        !(exchange->json =
              changes_parse_json((const char *)exchange->body.data, exchange->body.size, &error)))
        return reply_error(exchange, 400, error.message);
    enum MHD_Result result = exchange->route->handle(exchange);
    json_decref(exchange->json);
    return result;
}

static enum MHD_Result run_with_link(struct exchange *exchange) {
    unsigned needs = exchange->route->needs;
    bool is_down = atomic_load(&exchange->http->context.health->is_unreadable);
    bool may = true;
    struct error error;
    if (is_down &&
        (needs & NEEDS_DATABASE || (needs & NEEDS_DEVICE && !exchange->principal.is_admin)))
        return reply_unavailable(exchange, NULL);
    if (needs & NEEDS_DEVICE &&
        !principal_may_see(&exchange->principal, &exchange->http->sessions.head->mirror,
                           exchange->link, exchange->ids[0], &may, &error))
        return reply_unavailable(exchange, &error);
    return may ? run_handler(exchange) : reply_error(exchange, 404, NO_SUCH_DEVICE);
}

enum MHD_Result dispatch_run(struct exchange *exchange) {
    unsigned needs = exchange->route->needs;
    struct error error;
    body_unpack(exchange);
    if (exchange->body_fault != BODY_WHOLE)
        return body_refuse(exchange);
    if (!read_parameters(exchange, &error))
        return reply_error(exchange, 400, error.message);
    if (!(needs & (NEEDS_LINK | NEEDS_DATABASE)))
        return run_handler(exchange);
    if (!(exchange->link = (needs & NEEDS_TIME ? link_pool_take_for_long
                                               : link_pool_take)(&exchange->http->link_pool)))
        return reply_error(exchange, 503, BUSY);
    /* A change of history reads and writes for as long as it needs. */
    if (strcmp(exchange->route->method, "GET") != 0 && !(needs & NEEDS_TIME))
        exchange->link->patience_ms = 0;
    enum MHD_Result result = run_with_link(exchange);
    link_pool_give_back(&exchange->http->link_pool, exchange->link);
    exchange->link = NULL;
    return result;
}
