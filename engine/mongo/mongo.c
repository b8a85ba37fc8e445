#include "engine/mongo/mongo.h"

#include "base/text.h"
#include "base/thread.h"
#include "engine/mongo/driver.h"
#include "schema/values/document.h"

#include <assert.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

struct mongo {
    mongoc_uri_t *uri;
    char *database;
    pthread_mutex_t lock;
    mongoc_client_pool_t *pool; /* made on first use, because a mongodb+srv URI needs DNS */
    struct mongo *next_unclosed;
};

static bool skips_closing;
/* They stay reachable, so that a leak checker reports only real leaks. */
static struct mongo *_Atomic unclosed;

/* The driver's defaults let one silent server hold a thread for ten minutes. */
static const struct {
    const char *name;
    int32_t ms;
} TIMEOUTS[] = {
    {MONGOC_URI_CONNECTTIMEOUTMS, 5000},
    {MONGOC_URI_SERVERSELECTIONTIMEOUTMS, 3000},
    {MONGOC_URI_SOCKETTIMEOUTMS, 10000},
    {MONGOC_URI_HEARTBEATFREQUENCYMS, 2000},
};

/* The driver prints to standard output, and may quote the URI. Its errors reach us anyway. */
static void discard_log(mongoc_log_level_t level, const char *domain, const char *message,
                        void *context) {
    (void)level, (void)domain, (void)message, (void)context;
}

void mongo_unlink_counters(void) {
    char name[32];
    text_format(name, sizeof name, "/mongoc-%d", (int)getpid());
    (void)shm_unlink(name);
}

/* There is no matching mongoc_cleanup: the driver cannot start again after it. */
__attribute__((constructor)) static void start_driver(void) {
    mongoc_log_set_handler(discard_log, NULL);
    mongoc_init();
    mongo_unlink_counters();
}

static mongoc_uri_t *parse_uri(const char *text, struct error *error) {
    const char *scheme_end = strstr(text, "://");
    const char *at_sign = strrchr(text, '@');
    /* With a bare '/' in it, part of a password would pass for a host name and be logged as one. */
    bool password_unclear = scheme_end && at_sign && at_sign > scheme_end &&
                            at_sign > strpbrk(scheme_end + 3, "/?@") &&
                            !strstr(scheme_end + 3, "/?") && !strchr(scheme_end, '=');
    bson_error_t problem = {0};
    mongoc_uri_t *uri = password_unclear ? NULL : mongoc_uri_new_with_error(text, &problem);
    if (!uri && (at_sign || strchr(text, '?')))
        error_set(error, "not a valid URI; write mongodb://user:password@host:27017/?option=value, "
                         "with any of @ : / ? %% in the password percent-encoded");
    else if (!uri)
        error_set(error, "%s; write it as mongodb://host:27017", problem.message);
    for (size_t i = 0; uri && i < COUNT_OF(TIMEOUTS); i++)
        if (!mongoc_uri_has_option(uri, TIMEOUTS[i].name))
            (void)mongoc_uri_set_option_as_int32(uri, TIMEOUTS[i].name, TIMEOUTS[i].ms);
    return uri;
}

struct mongo *mongo_open(const char *uri, const char *database, struct error *error) {
    struct mongo *mongo = calloc(1, sizeof *mongo);
    if (!mongo || !(mongo->database = strdup(database))) {
        (void)FAIL_MEMORY(error);
    } else if ((mongo->uri = parse_uri(uri, error))) {
        mongo->lock = MUTEX_INIT;
        return mongo;
    }
    mongo_close(mongo);
    return NULL;
}

void mongo_skip_closing(void) {
    skips_closing = true;
}

void mongo_close(struct mongo *mongo) {
    if (!mongo)
        return;
    if (skips_closing) {
        mongo->next_unclosed = atomic_exchange(&unclosed, mongo);
        return;
    }
    mongoc_client_pool_destroy(mongo->pool);
    mongoc_uri_destroy(mongo->uri);
    free(mongo->database);
    free(mongo);
}

int32_t mongo_patience_ms(const struct mongo *mongo) {
    int32_t timeout_ms = mongoc_uri_get_option_as_int32(mongo->uri, MONGOC_URI_SOCKETTIMEOUTMS, 0);
    return timeout_ms > 0 ? MAX_OF(timeout_ms / 10 * 9, MAJORITY_TIMEOUT_MS) : 0;
}

void mongo_limit_time(const struct mongo_link *link, bson_t *command) {
    if (link->patience_ms > 0 && !bson_has_field(command, "maxTimeMS"))
        BCON_APPEND(command, "maxTimeMS", BCON_INT32(link->patience_ms));
}

const char *mongo_database_name(const struct mongo *mongo) {
    return mongo->database;
}

bool mongo_fail(struct mongo_link *link, const bson_error_t *problem, struct error *error) {
    link->code = problem->domain == MONGOC_ERROR_SERVER ? (int)problem->code : 0;
    if (problem->domain == MONGOC_ERROR_CLIENT && problem->code == MONGOC_ERROR_CLIENT_AUTHENTICATE)
        return FAIL_AS(
            error, ERROR_LOGIN,
            "the login is refused (%s); check the user, the password and authSource in mongodb_uri",
            problem->message);
    if (link->code != MONGO_UNAUTHORIZED)
        return FAIL_AS(error, ERROR_UNAVAILABLE, "%s", problem->message);
    /* The server goes on to quote the whole command, with devices' data in it. */
    const char *quoted = strchr(problem->message, ',');
    int length = quoted ? (int)(quoted - problem->message) : (int)strlen(problem->message);
    return FAIL_AS(error, ERROR_RIGHTS,
                   "a right is missing (%.*s%s); log in as a user with readWrite on %s, and run "
                   "`ringstore init` as an administrator",
                   length, problem->message, quoted ? " }" : "", link->mongo->database);
}

bool mongo_connect(struct mongo_link *link, struct error *error) {
    link->code = 0;
    if (link->client)
        return true;
    struct mongo *mongo = link->mongo;
    bson_error_t problem = {0};
    mutex_lock(&mongo->lock);
    if (!mongo->pool && (mongo->pool = mongoc_client_pool_new_with_error(mongo->uri, &problem))) {
        /* Both only fail when repeated, as for an appname that the URI has set. */
        (void)mongoc_client_pool_set_error_api(mongo->pool, MONGOC_ERROR_API_VERSION_2);
        (void)mongoc_client_pool_set_appname(mongo->pool, "ringstore");
    }
    mongoc_client_pool_t *pool = mongo->pool;
    mutex_unlock(&mongo->lock);
    if (!pool)
        return mongo_fail(link, &problem, error);
    link->client = mongoc_client_pool_try_pop(pool);
    return link->client || FAIL_AS(error, ERROR_UNAVAILABLE,
                                   "no connection is free; raise maxPoolSize in mongodb_uri");
}

void mongo_link_close(struct mongo_link *link) {
    if (link->client)
        mongoc_client_pool_push(link->mongo->pool, link->client);
    link->client = NULL;
}

bool mongo_command(struct mongo_link *link, const char *database, const bson_t *command,
                   bson_t *reply, struct error *error) {
    if (!mongo_connect(link, error)) {
        if (reply)
            bson_init(reply);
        return false;
    }
    bson_error_t problem;
    bson_t options = BSON_INITIALIZER;
    const char *name = database ? database : link->mongo->database;
    bool ok;
    if (!link->session) {
        ok = mongoc_client_command_simple(link->client, name, command, NULL, reply, &problem);
    } else {
        assert(reply);
        mongo_join_transaction(link, &options);
        ok = mongoc_client_command_with_opts(link->client, name, command, NULL, &options, reply,
                                             &problem);
        mongo_note_labels(link, reply);
    }
    bson_destroy(&options);
    return ok || mongo_fail(link, &problem, error);
}

static bool run_find(struct mongo_link *link, const char *name, const bson_t *filter,
                     const bson_t *options, mongo_visitor *visit, void *context,
                     struct error *error) {
    mongoc_collection_t *collection =
        mongoc_client_get_collection(link->client, link->mongo->database, name);
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    mongoc_cursor_t *cursor =
        mongoc_collection_find_with_opts(collection, filter, options, primary);
    const bson_t *document;
    bson_error_t problem;
    bool ok = true;
    while (ok && mongoc_cursor_next(cursor, &document))
        ok = visit(context, document, error);
    if (ok && mongoc_cursor_error_document(cursor, &problem, &document)) {
        mongo_note_labels(link, document);
        ok = mongo_fail(link, &problem, error);
    }
    mongoc_cursor_destroy(cursor);
    mongoc_read_prefs_destroy(primary);
    mongoc_collection_destroy(collection);
    return ok;
}

bool mongo_find(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *options,
                mongo_visitor *visit, void *context, struct error *error) {
    if (!options)
        options = bson_new();
    if (link->session)
        mongo_join_transaction(link, options);
    else if (!bson_has_field(options, "readConcern"))
        BCON_APPEND(options, "readConcern", "{", "level", "majority", "}");
    mongo_limit_time(link, options);
    bool ok = mongo_connect(link, error) &&
              run_find(link, collection, filter, options, visit, context, error);
    bson_destroy(filter);
    bson_destroy(options);
    return ok;
}

static bool keep_copy(void *found, const bson_t *document, struct error *error) {
    (void)error;
    return (*(bson_t **)found = bson_copy(document)) != NULL;
}

bool mongo_find_one(struct mongo_link *link, const char *collection, bson_t *filter,
                    bson_t *options, bson_t **found, struct error *error) {
    *found = NULL;
    if (!options)
        options = bson_new();
    BCON_APPEND(options, "limit", BCON_INT64(1), "singleBatch", BCON_BOOL(true));
    return mongo_find(link, collection, filter, options, keep_copy, found, error);
}

bool mongo_exists(struct mongo_link *link, const char *collection, bson_t *filter, bool *exists,
                  struct error *error) {
    bson_t *found;
    bool ok = mongo_find_one(link, collection, filter,
                             BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}"), &found, error);
    *exists = found != NULL;
    bson_destroy(found);
    return ok;
}

bool mongo_count(struct mongo_link *link, const char *collection, bson_t *filter, int64_t *count,
                 struct error *error) {
    return mongo_sum(link, collection, filter, BCON_NEW("$literal", BCON_INT32(1)), count, error);
}

bool mongo_sum(struct mongo_link *link, const char *collection, bson_t *filter, bson_t *expression,
               int64_t *sum, struct error *error) {
    bson_t reply;
    bson_t *command =
        BCON_NEW("aggregate", BCON_UTF8(collection), "cursor", "{", "}", "pipeline", "[", "{",
                 "$match", BCON_DOCUMENT(filter), "}", "{", "$group", "{", "_id", BCON_NULL, "sum",
                 "{", "$sum", BCON_DOCUMENT(expression), "}", "}", "}", "]");
    mongo_limit_time(link, command);
    bool ok = mongo_command(link, NULL, command, &reply, error);
    *sum = document_integer(&reply, "cursor.firstBatch.0.sum", 0);
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(expression);
    bson_destroy(filter);
    return ok;
}
