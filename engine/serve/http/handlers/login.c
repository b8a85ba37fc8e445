/* Logging in and out, and a user's own password and tokens. */
#include "base/text.h"
#include "engine/admin/apply.h"
#include "engine/serve/http/routes.h"
#include "engine/store/registry/tokens.h"
#include "schema/values/document.h"

#include <netdb.h>
#include <strings.h>

enum password_check { PASSWORD_RIGHT, PASSWORD_WRONG, PASSWORD_NOT_TRIED, PASSWORD_UNCHECKED };

static bool read_hash(struct http *http, struct principal *principal) {
    struct mongo_link *link =
        atomic_load(&http->context.health->is_unreadable) ? NULL : link_pool_take(&http->link_pool);
    bson_t *user = NULL;
    bool ok =
        link && mongo_find_one(link, COLLECTION_USERS, BCON_NEW("_id", BCON_UTF8(principal->user)),
                               NULL, &user, &(struct error){""});
    link_pool_give_back(&http->link_pool, link);
    const char *hash = user ? document_text(user, "password") : NULL;
    text_format(principal->password, sizeof principal->password, "%s", hash ? hash : "");
    bson_destroy(user);
    return ok;
}

/* Without the user's name, which may be a password typed into the wrong box. */
static void log_wrong_password(struct http *http, const struct sockaddr *from) {
    char host[NI_MAXHOST];
    socklen_t size =
        from->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    if (getnameinfo(from, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0)
        log_limited(http->context.log, &http->login_limit, LOG_LEVEL_WARNING,
                    "a wrong password for the console came from %s", host);
}

static enum password_check check_password(struct exchange *exchange, struct principal *principal,
                                          const char *password) {
    struct attempts *attempts = &exchange->http->attempts;
    const struct sockaddr *from =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    if (!attempts_begin(attempts, from, principal->user))
        return PASSWORD_NOT_TRIED;
    enum password_check check = PASSWORD_UNCHECKED;
    if (read_hash(exchange->http, principal)) {
        check = password_matches(principal->password[0] ? principal->password : NULL, password)
                    ? PASSWORD_RIGHT
                    : PASSWORD_WRONG;
    }
    if (check == PASSWORD_WRONG)
        log_wrong_password(exchange->http, from);
    else
        attempts_forgive(attempts, from, principal->user);
    return check;
}

static enum MHD_Result refuse(struct exchange *exchange, enum password_check check,
                              unsigned wrong) {
    char pause[16];
    text_format(pause, sizeof pause, "%d", ATTEMPT_WINDOW_S);
    if (check == PASSWORD_NOT_TRIED)
        return reply_json(exchange, 429,
                          error_describe(429, "too many wrong passwords; wait five minutes"),
                          HEADERS("Retry-After", pause));
    return check == PASSWORD_WRONG
               ? reply_error(exchange, wrong, "the user or the password is wrong")
               : reply_unavailable(exchange, NULL);
}

static json_t *describe(const struct exchange *exchange) {
    const struct principal *principal = &exchange->principal;
    const struct options *options = &exchange->http->context.catalog->options;
    return json_pack("{ssssss?sss{ss?ss?}}", "user", principal->user, "role",
                     principal->is_admin ? "admin" : "viewer", "csrf",
                     principal->has_token ? NULL : principal->csrf, "version", RINGSTORE_VERSION,
                     "map", "tiles", options->map_tiles, "credit", options->map_credit);
}

static void write_cookie(const struct exchange *exchange, const char *secret, char cookie[160]) {
    const char *outer = exchange_header(exchange, "X-Forwarded-Proto");
    bool has_tls =
        exchange->http->listener.cert.size > 0 || (outer && strcasecmp(outer, "https") == 0);
    text_format(cookie, 160, SESSION_COOKIE "=%s; Path=/; HttpOnly; SameSite=Strict%s%s", secret,
                has_tls ? "; Secure" : "", secret[0] ? "" : "; Max-Age=0");
}

enum MHD_Result serve_login(struct exchange *exchange) {
    struct http *http = exchange->http;
    struct principal *principal = &exchange->principal;
    const char *type = exchange_header(exchange, "Content-Type");
    const char *user;
    const char *password;
    /* No form on another site can send this type. */
    if (!type || strncasecmp(type, "application/json", strlen("application/json")) != 0)
        return reply_error(exchange, 415, "send it with Content-Type: application/json");
    if (json_unpack(exchange->json, "{ssss!}", "user", &user, "password", &password) != 0 ||
        strlen(user) > DEVICE_ID_MAX)
        return reply_error(exchange, 400, "send {\"user\": ..., \"password\": ...}");
    text_format(principal->user, sizeof principal->user, "%s", user);
    enum password_check check = check_password(exchange, principal, password);
    if (check != PASSWORD_RIGHT)
        return refuse(exchange, check, 401);

    char secret[SECRET_SIZE];
    char cookie[160];
    secret_draw(secret);
    secret_draw(principal->csrf);
    secret_hash(secret, principal->key);
    write_cookie(exchange, secret, cookie);
    struct mongo_link *link = link_pool_take(&http->link_pool);
    bool ok = link && sessions_begin(&http->sessions, principal) &&
              sessions_recognise(&http->sessions, link, principal) == RECOGNISED;
    link_pool_give_back(&http->link_pool, link);
    return ok ? reply_json(exchange, 200, describe(exchange), HEADERS("Set-Cookie", cookie))
              : reply_unavailable(exchange, NULL);
}

enum MHD_Result serve_logout(struct exchange *exchange) {
    char cookie[160];
    write_cookie(exchange, "", cookie);
    sessions_end(&exchange->http->sessions, &exchange->principal);
    return reply_done(exchange, HEADERS("Set-Cookie", cookie));
}

enum MHD_Result serve_me(struct exchange *exchange) {
    return reply_json(exchange, 200, describe(exchange), NULL);
}

static enum registry_outcome set_password(struct http *http, const struct principal *principal,
                                          json_t *fields, struct error *error) {
    struct changes changes = {0};
    bool valid = changes_read_one(
        &changes, (struct change){CHANGE_EDIT, RECORD_USER, principal->user}, fields, error);
    struct mongo_link *link = valid ? link_pool_take(&http->link_pool) : NULL;
    enum registry_outcome outcome = valid ? REGISTRY_UNREACHABLE : REGISTRY_INVALID;
    if (link)
        outcome = changes_apply(&(struct applying){.link = link,
                                                   .patience_ms = 1000,
                                                   .actor = principal_as_actor(principal)},
                                &changes, error);
    link_pool_give_back(&http->link_pool, link);
    changes_free(&changes);
    return outcome;
}

enum MHD_Result serve_password(struct exchange *exchange) {
    const char *old;
    const char *new;
    if (json_unpack(exchange->json, "{ssss!}", "old", &old, "new", &new) != 0)
        return reply_error(exchange, 400, "send {\"old\": ..., \"new\": ...}");
    enum password_check check = check_password(exchange, &exchange->principal, old);
    if (check != PASSWORD_RIGHT)
        return refuse(exchange, check, 403);
    struct error error = {"no connection is free"};
    json_t *fields = json_pack("{ss}", "password", new);
    enum registry_outcome outcome =
        set_password(exchange->http, &exchange->principal, fields, &error);
    json_decref(fields);
    return outcome == REGISTRY_DONE ? reply_done(exchange, NULL)
                                    : reply_refusal(exchange, outcome, &error);
}

static bool is_about_another(const struct exchange *exchange) {
    return !exchange->principal.is_admin && strcmp(exchange->ids[0], exchange->principal.user) != 0;
}

enum MHD_Result serve_token_add(struct exchange *exchange) {
    const char *name;
    if (is_about_another(exchange))
        return reply_error(exchange, 403, "only an admin may do this for another user");
    int only_writes = false;
    const char *gateway = NULL;
    if (json_unpack(exchange->json, "{sss?bs?s!}", "name", &name, "write", &only_writes, "gateway",
                    &gateway) != 0)
        return reply_error(exchange, 400,
                           "send {\"name\": ...}, and maybe \"write\" and \"gateway\"");
    char token[SECRET_SIZE];
    struct error error;
    enum registry_outcome outcome =
        token_add(exchange->link, principal_as_actor(&exchange->principal), exchange->ids[0], name,
                  (struct token_limits){.only_writes = only_writes || gateway, .gateway = gateway},
                  token, &error);
    return outcome == REGISTRY_DONE
               ? reply_json(exchange, 201, json_pack("{ssss}", "name", name, "token", token), NULL)
               : reply_refusal(exchange, outcome, &error);
}

enum MHD_Result serve_token_remove(struct exchange *exchange) {
    if (is_about_another(exchange))
        return reply_error(exchange, 403, "only an admin may do this for another user");
    struct error error;
    enum registry_outcome outcome =
        token_remove(exchange->link, principal_as_actor(&exchange->principal), exchange->ids[0],
                     exchange->ids[1], &error);
    return outcome == REGISTRY_DONE ? reply_done(exchange, NULL)
                                    : reply_refusal(exchange, outcome, &error);
}
