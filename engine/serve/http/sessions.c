#include "engine/serve/http/sessions.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/store/registry/tokens.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#define IDLE_MS (12 * HOUR_MS)
#define LIFE_MS (7 * DAY_MS)

enum { SESSIONS_MAX = 1000, LOGINS_MAX = 20, OWNED_MAX = 50000 };

struct session {
    struct principal principal;
    int64_t begun;
    int64_t used;
    UT_hash_handle hh;
};

void principal_free(struct principal *principal) {
    json_decref(principal->gateways);
    principal->gateways = NULL;
}

static void free_session(struct session *session) {
    principal_free(&session->principal);
    free(session);
}

static void copy_principal(struct principal *copy, const struct principal *principal) {
    principal_free(copy);
    *copy = *principal;
    json_incref(copy->gateways);
}

static void drop(struct sessions *sessions, struct session *session) {
    HASH_DELETE(hh, sessions->by_key, session);
    free_session(session);
}

static struct session *find(struct sessions *sessions, const struct principal *principal) {
    struct session *session;
    HASH_FIND_STR(sessions->by_key, principal->key, session);
    int64_t now = clock_steady_ms();
    if (session && (now - session->used > IDLE_MS || now - session->begun > LIFE_MS)) {
        drop(sessions, session);
        return NULL;
    }
    return session && session->principal.has_token == principal->has_token ? session : NULL;
}

/* One user's many logins push out only their own. */
static void make_room(struct sessions *sessions, const struct principal *principal) {
    struct session *stalest = NULL;
    struct session *stalest_own = NULL;
    size_t own = 0;
    for (struct session *other = sessions->by_key; other; other = other->hh.next) {
        bool is_own =
            !other->principal.has_token && strcmp(other->principal.user, principal->user) == 0;
        own += is_own;
        if (!stalest || other->used < stalest->used)
            stalest = other;
        if (is_own && (!stalest_own || other->used < stalest_own->used))
            stalest_own = other;
    }
    if (stalest_own && own >= LOGINS_MAX && !principal->has_token)
        drop(sessions, stalest_own);
    else if (stalest && HASH_COUNT(sessions->by_key) >= SESSIONS_MAX)
        drop(sessions, stalest);
}

static struct session *create(struct sessions *sessions, const struct principal *principal) {
    make_room(sessions, principal);
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    memcpy(session->principal.key, principal->key, sizeof principal->key);
    session->begun = clock_steady_ms();
    HASH_ADD_STR(sessions->by_key, principal.key, session);
    if (HASH_WAS_ADDED(session))
        return session;
    free(session);
    return NULL;
}

static bool remember(struct sessions *sessions, const struct principal *principal,
                     bool may_create) {
    mutex_lock(&sessions->lock);
    struct session *session = find(sessions, principal);
    if (!session && may_create)
        session = create(sessions, principal);
    if (session) {
        copy_principal(&session->principal, principal);
        session->used = clock_steady_ms();
    }
    mutex_unlock(&sessions->lock);
    return session != NULL;
}

static bool recall(struct sessions *sessions, struct principal *principal) {
    mutex_lock(&sessions->lock);
    struct session *session = find(sessions, principal);
    if (session) {
        copy_principal(principal, &session->principal);
        session->used = clock_steady_ms();
    }
    mutex_unlock(&sessions->lock);
    return session != NULL;
}

bool sessions_begin(struct sessions *sessions, const struct principal *principal) {
    return remember(sessions, principal, true);
}

void sessions_end(struct sessions *sessions, const struct principal *principal) {
    mutex_lock(&sessions->lock);
    struct session *session = find(sessions, principal);
    if (session)
        drop(sessions, session);
    mutex_unlock(&sessions->lock);
}

void sessions_free(struct sessions *sessions) {
    HASH_DESTROY(sessions->by_key, free_session);
}

static bool note_id(void *set, const bson_t *record, struct error *error) {
    const char *id = document_text(record, "_id");
    return !id || json_object_set_new_nocheck(set, id, json_true()) == 0 || FAIL_MEMORY(error);
}

static json_t *find_ids(struct mongo_link *link, const struct record_search *search,
                        struct error *error) {
    json_t *set = json_object();
    if (mongo_find(
            link, RECORD_COLLECTIONS[search->kind], record_filter(search),
            BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT64(OWNED_MAX)),
            note_id, set, error))
        return set;
    json_decref(set);
    return NULL;
}

json_t *principal_devices(const struct principal *principal, struct mongo_link *link,
                          const char *device, struct error *error) {
    struct record_search search = principal_search(principal, RECORD_DEVICE, device);
    return find_ids(link, &search, error);
}

static enum recognition take_rights(struct mongo_link *link, const bson_t *user,
                                    struct principal *principal) {
    const char *id = document_text(user, "_id");
    const char *role = document_text(user, "role");
    const char *password = document_text(user, "password");
    if (!id || strlen(id) > DEVICE_ID_MAX ||
        (!principal->has_token && (!password || strcmp(password, principal->password) != 0)))
        return UNRECOGNISED;
    bool is_admin = role && strcmp(role, "admin") == 0;
    json_t *gateways =
        is_admin ? NULL
                 : find_ids(link, &(struct record_search){RECORD_GATEWAY, id}, &(struct error){""});
    if (!is_admin && !gateways)
        return CANNOT_TELL;
    text_format(principal->user, sizeof principal->user, "%s", id);
    principal->is_admin = is_admin;
    struct token_limits limits =
        principal->has_token ? token_find_limits(user, principal->key) : (struct token_limits){0};
    principal->only_writes = limits.only_writes;
    text_format(principal->own_gateway, sizeof principal->own_gateway, "%s",
                limits.gateway ? limits.gateway : "");
    principal_free(principal);
    principal->gateways = gateways;
    return RECOGNISED;
}

static enum recognition look_up(struct mongo_link *link, struct principal *principal) {
    bson_t *user;
    if (!link ||
        !mongo_find_one(link, COLLECTION_USERS,
                        principal->has_token ? BCON_NEW("tokens.hash", BCON_UTF8(principal->key))
                                             : BCON_NEW("_id", BCON_UTF8(principal->user)),
                        NULL, &user, &(struct error){""}))
        return CANNOT_TELL;
    enum recognition outcome = user ? take_rights(link, user, principal) : UNRECOGNISED;
    bson_destroy(user);
    return outcome;
}

enum recognition sessions_recognise(struct sessions *sessions, struct mongo_link *link,
                                    struct principal *principal) {
    bool is_known = recall(sessions, principal);
    if (!is_known && !principal->has_token)
        return UNRECOGNISED;
    bool is_checked = link && head_check(sessions->head, link, &(struct error){0});
    uint64_t revision = sessions->head->rights_revision;
    if (is_known && principal->rights_revision == revision + 1 && is_checked)
        return RECOGNISED;
    enum recognition outcome = look_up(is_checked ? link : NULL, principal);
    principal->rights_revision = revision + 1;
    if (outcome == UNRECOGNISED)
        sessions_end(sessions, principal);
    if (outcome == RECOGNISED)
        (void)remember(sessions, principal, principal->has_token);
    return outcome == CANNOT_TELL && is_known ? RECOGNISED : outcome;
}

struct record_search principal_search(const struct principal *principal, enum record_kind kind,
                                      const char *id) {
    return (struct record_search){kind, principal->is_admin ? NULL : principal->user,
                                  principal->gateways, id};
}

bool principal_may_see(const struct principal *principal, struct mirror *mirror,
                       struct mongo_link *link, const char *device, bool *may,
                       struct error *error) {
    struct record_search search = principal_search(principal, RECORD_DEVICE, device);
    struct device_record record;
    *may = principal->is_admin || (mirror_find(mirror, device, true, &record) &&
                                   json_object_get(principal->gateways, record.gateway));
    return *may || mongo_exists(link, COLLECTION_DEVICES, record_filter(&search), may, error);
}
