/* Who is asking. Rights are looked up again whenever the head says that they may have changed.
 * While MongoDB is down the last answer stands, because that is when the console is needed most.
 *
 * Threads: safe from any. */
#pragma once

#include "base/thread.h"
#include "engine/head/head.h"
#include "engine/store/registry/audit.h"
#include "engine/store/registry/records.h"
#include "engine/store/registry/secrets.h"
#include "schema/values/limits.h"

/* All zeros is nobody. */
struct principal {
    char key[SECRET_HASH_SIZE]; /* the hash of its cookie or token */
    bool has_token;
    char user[DEVICE_ID_MAX + 1];
    char password[PASSWORD_HASH_SIZE]; /* the hash that a login was checked against */
    char csrf[SECRET_SIZE];
    bool is_admin;
    bool only_writes;                    /* these two are the limits of its token */
    char own_gateway[DEVICE_ID_MAX + 1]; /* "" for any */
    json_t *gateways;                    /* a viewer's; shared, and so never changed */
    uint64_t rights_revision;            /* one more than the head's, when they were looked up */
};

/* It borrows from the principal. */
static inline struct actor principal_as_actor(const struct principal *principal) {
    return (struct actor){.name = principal->user, .via = principal->has_token ? "token" : "login"};
}

struct sessions {
    pthread_mutex_t lock;
    struct head *head;
    struct session *by_key;
};

enum recognition { RECOGNISED, UNRECOGNISED, CANNOT_TELL };

/* Fills in the rest from `key` and `has_token`, again and again if need be. `link` may be NULL. */
MUST_USE enum recognition sessions_recognise(struct sessions *sessions, struct mongo_link *link,
                                             struct principal *principal);

/* For a user whose password has been checked. */
MUST_USE bool sessions_begin(struct sessions *sessions, const struct principal *principal);
void sessions_end(struct sessions *sessions, const struct principal *principal);
void sessions_free(struct sessions *sessions);

/* A search for what the principal may see. It borrows from it. */
struct record_search principal_search(const struct principal *principal, enum record_kind kind,
                                      const char *id);

/* Whether the device exists for it. An admin may see any, even one that is not registered yet. */
MUST_USE bool principal_may_see(const struct principal *principal, struct mirror *mirror,
                                struct mongo_link *link, const char *device, bool *may,
                                struct error *error);

/* A new object whose keys are the ids of its devices, or only `device` if that is one. */
MUST_USE json_t *principal_devices(const struct principal *principal, struct mongo_link *link,
                                   const char *device, struct error *error);
void principal_free(struct principal *principal);
