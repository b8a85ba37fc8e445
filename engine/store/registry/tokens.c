#include "engine/store/registry/tokens.h"

#include "base/clock.h"
#include "engine/store/registry/lease.h"
#include "schema/decode/identity.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#define LAST_TOKEN "tokens.99"

static enum registry_outcome update_user(struct mongo_link *link, struct audit_entry entry,
                                         bson_t *update, struct error *error) {
    struct mongo_statement statement = {update};
    entry.kind = RECORD_NAMES[RECORD_USER];
    /* A broker looks up a token that it does not know, so only a revoked one needs announcing. */
    bool revokes = strcmp(entry.action, "revoke") == 0;
    if (!mongo_try_one(link, MONGO_UPDATE, COLLECTION_USERS, &statement, error)) {
        if (revokes)
            lease_announce_doubtful(link);
        return REGISTRY_UNREACHABLE;
    }
    if (statement.outcome != MONGO_APPLIED)
        return REGISTRY_MISSING;
    return (!revokes || lease_announce_registry(link, error)) &&
                   audit_store(link, audit_document(&entry), error)
               ? REGISTRY_DONE
               : REGISTRY_UNREACHABLE;
}

static enum registry_outcome check_user(struct mongo_link *link, const char *user, const char *name,
                                        bool needs_token, struct error *error) {
    bool exists;
    bool has_token;
    if (!mongo_exists(link, COLLECTION_USERS, BCON_NEW("_id", BCON_UTF8(user)), &exists, error) ||
        !mongo_exists(link, COLLECTION_USERS,
                      BCON_NEW("_id", BCON_UTF8(user), "tokens.name", BCON_UTF8(name)), &has_token,
                      error))
        return REGISTRY_UNREACHABLE;
    error_set(error, !exists ? "there is no user with this id"
                             : (has_token ? "the user has a token of this name already"
                                          : "the user has no token of this name"));
    if (exists && has_token == needs_token)
        return REGISTRY_DONE;
    return has_token ? REGISTRY_CONFLICT : REGISTRY_MISSING;
}

struct token_limits token_find_limits(const bson_t *user, const char *hash) {
    bson_t tokens;
    bson_t token;
    bson_iter_t iter;
    for (bool more = document_child(user, "tokens", &tokens) && bson_iter_init(&iter, &tokens);
         more && bson_iter_next(&iter);) {
        const char *own = document_at(&iter, &token) ? document_text(&token, "hash") : NULL;
        if (own && strcmp(own, hash) == 0)
            return (struct token_limits){.only_writes = bson_has_field(&token, "write"),
                                         .gateway = document_text(&token, "gateway")};
    }
    return (struct token_limits){0};
}

static enum registry_outcome check_limits(struct mongo_link *link, const char *user,
                                          struct token_limits limits, struct error *error) {
    bool is_admin = true;
    bool has_gateway = true;
    if ((limits.only_writes &&
         !mongo_exists(link, COLLECTION_USERS, BCON_NEW("_id", BCON_UTF8(user), "role", "admin"),
                       &is_admin, error)) ||
        (limits.gateway &&
         !mongo_exists(link, COLLECTION_GATEWAYS, BCON_NEW("_id", BCON_UTF8(limits.gateway)),
                       &has_gateway, error)))
        return REGISTRY_UNREACHABLE;
    if (!is_admin)
        error_set(error, "only an admin's token can write");
    else if (!has_gateway)
        error_set(error, "there is no gateway \"%s\"; add it first", limits.gateway);
    else
        return REGISTRY_DONE;
    return REGISTRY_INVALID;
}

enum registry_outcome token_add(struct mongo_link *link, struct actor actor, const char *user,
                                const char *name, struct token_limits limits,
                                char token[SECRET_SIZE], struct error *error) {
    if (!device_id_check(name, error)) {
        error_set(error,
                  "a token's name is 1 to %d bytes of text without + # or control characters",
                  DEVICE_ID_MAX);
        return REGISTRY_INVALID;
    }
    if (!secrets_init(error))
        return REGISTRY_UNREACHABLE;
    enum registry_outcome outcome = check_user(link, user, name, false, error);
    if (outcome != REGISTRY_DONE ||
        (outcome = check_limits(link, user, limits, error)) != REGISTRY_DONE)
        return outcome;
    char hash[SECRET_HASH_SIZE];
    secret_draw(token);
    secret_hash(token, hash);
    bson_t *record = BCON_NEW("name", BCON_UTF8(name), "hash", BCON_UTF8(hash), "created",
                              BCON_DATE_TIME(clock_wall_ms()));
    if (limits.only_writes)
        BCON_APPEND(record, "write", BCON_BOOL(true));
    if (limits.gateway)
        BCON_APPEND(record, "gateway", BCON_UTF8(limits.gateway));
    error_set(error, "the user has 100 tokens; revoke one");
    outcome = update_user(
        link, (struct audit_entry){.actor = actor, .action = "token", .id = user, .detail = name},
        BCON_NEW("q", "{", "_id", BCON_UTF8(user), "tokens.name", "{", "$ne", BCON_UTF8(name), "}",
                 LAST_TOKEN, "{", "$exists", BCON_BOOL(false), "}", "}", "u", "{", "$push", "{",
                 "tokens", BCON_DOCUMENT(record), "}", "}"),
        error);
    bson_destroy(record);
    return outcome == REGISTRY_MISSING ? REGISTRY_CONFLICT : outcome;
}

enum registry_outcome token_remove(struct mongo_link *link, struct actor actor, const char *user,
                                   const char *name, struct error *error) {
    enum registry_outcome outcome = check_user(link, user, name, true, error);
    if (outcome != REGISTRY_DONE)
        return outcome;
    return update_user(
        link, (struct audit_entry){.actor = actor, .action = "revoke", .id = user, .detail = name},
        BCON_NEW("q", "{", "_id", BCON_UTF8(user), "tokens.name", BCON_UTF8(name), "}", "u", "{",
                 "$pull", "{", "tokens", "{", "name", BCON_UTF8(name), "}", "}", "}"),
        error);
}
