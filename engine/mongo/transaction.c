#include "engine/mongo/driver.h"
#include "engine/mongo/mongo.h"
#include "schema/values/document.h"

#include <assert.h>

enum { COMMIT_TRIES = 5 };

bool mongo_has_transactions(struct mongo_link *link, bool *has, struct error *error) {
    bson_t *hello = BCON_NEW("hello", BCON_INT32(1));
    bson_t reply;
    bool ok = mongo_command(link, "admin", hello, &reply, error);
    *has = document_text(&reply, "setName") || document_text(&reply, "msg");
    bson_destroy(&reply);
    bson_destroy(hello);
    return ok;
}

void mongo_note_labels(struct mongo_link *link, const bson_t *reply) {
    link->may_retry = reply && mongoc_error_has_label(reply, "TransientTransactionError");
}

void mongo_join_transaction(struct mongo_link *link, bson_t *options) {
    /* It fails only for options that have no room left. */
    bool joined = mongoc_client_session_append(link->session, options, NULL);
    assert(joined);
    (void)joined;
}

bool mongo_begin(struct mongo_link *link, struct error *error) {
    link->may_retry = false;
    if (!mongo_connect(link, error))
        return false;
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_read_concern_t *reading = mongoc_read_concern_new();
    mongoc_write_concern_t *writing = mongoc_write_concern_new();
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    (void)mongoc_read_concern_set_level(reading, MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
    mongoc_write_concern_set_wmajority(writing, MAJORITY_TIMEOUT_MS);
    mongoc_transaction_opts_set_read_concern(options, reading);
    mongoc_transaction_opts_set_write_concern(options, writing);
    mongoc_transaction_opts_set_read_prefs(options, primary);
    bson_error_t problem;
    bool ok = ((link->session = mongoc_client_start_session(link->client, NULL, &problem)) &&
               mongoc_client_session_start_transaction(link->session, options, &problem)) ||
              mongo_fail(link, &problem, error);
    mongoc_read_prefs_destroy(primary);
    mongoc_write_concern_destroy(writing);
    mongoc_read_concern_destroy(reading);
    mongoc_transaction_opts_destroy(options);
    return ok;
}

bool mongo_commit(struct mongo_link *link, struct error *error) {
    bool ok = false;
    bool unknown = true;
    for (int tries = 0; !ok && unknown && tries < COMMIT_TRIES; tries++) {
        bson_t reply;
        bson_error_t problem;
        ok = mongoc_client_session_commit_transaction(link->session, &reply, &problem) ||
             mongo_fail(link, &problem, error);
        unknown = mongoc_error_has_label(&reply, "UnknownTransactionCommitResult");
        mongo_note_labels(link, &reply);
        bson_destroy(&reply);
    }
    mongo_abort(link);
    return ok || (unknown && FAIL_AT(error, "either all changes or none were made"));
}

void mongo_abort(struct mongo_link *link) {
    /* Ending the session aborts what has not been committed. */
    mongoc_client_session_destroy(link->session);
    link->session = NULL;
}
