#include "base/text.h"
#include "cli/doctor/checks.h"
#include "engine/mongo/setup.h"
#include "engine/mongo/support.h"
#include "engine/store/registry/id_ranges.h"
#include "schema/pages/collections.h"
#include "schema/values/json_text.h"

#include <jansson.h>

#define RUN_INIT "run `ringstore init` as an administrator of MongoDB"

struct visit {
    struct findings *findings;
    struct mongo_link link;
    const char *database;
    size_t page_collections;
    struct server_facts server;
    json_t *privileges; /* NULL where nobody is logged in */
};

/* Takes the command over. The reply as JSON, or NULL. */
static json_t *ask(struct visit *visit, const char *database, bson_t *command,
                   struct error *error) {
    bson_t reply;
    bool ok = mongo_command(&visit->link, database, command, &reply, error);
    json_t *json = ok ? json_from_document(&reply) : NULL;
    if (ok && !json)
        error_set(error, "the reply cannot be read");
    bson_destroy(&reply);
    bson_destroy(command);
    return json;
}

static bool check_reach(struct visit *visit) {
    struct error error;
    json_t *status =
        setup_ask_server(&visit->link, &visit->server, &error)
            ? ask(visit, "admin",
                  BCON_NEW("connectionStatus", BCON_INT32(1), "showPrivileges", BCON_BOOL(true)),
                  &error)
            : NULL;
    if (!status) {
        finding_problem(visit->findings, "database",
                        error.code == ERROR_LOGIN
                            ? "correct the user, the password or authSource in mongodb_uri"
                            : "start MongoDB, or correct the hosts and TLS settings in mongodb_uri",
                        "%s", error.message);
        return false;
    }
    json_t *login = json_object_get(status, "authInfo");
    if (json_array_size(json_object_get(login, "authenticatedUsers")) > 0)
        visit->privileges = json_incref(json_object_get(login, "authenticatedUserPrivileges"));
    json_decref(status);
    finding_fine("database", "MongoDB answers%s", visit->server.is_mongos ? " through mongos" : "");
    return true;
}

static bool covers(const json_t *resource, const char *key, const char *name) {
    const char *given = json_string_value(json_object_get(resource, key));
    return json_object_get(resource, "anyResource") ||
           (given && (!given[0] || strcmp(given, name) == 0));
}

static bool may(const struct visit *visit, const char *action, const char *collection) {
    for (size_t i = 0; i < json_array_size(visit->privileges); i++) {
        const json_t *privilege = json_array_get(visit->privileges, i);
        const json_t *resource = json_object_get(privilege, "resource");
        const json_t *actions = json_object_get(privilege, "actions");
        if (!covers(resource, "db", visit->database) || !covers(resource, "collection", collection))
            continue;
        for (size_t at = 0; at < json_array_size(actions); at++)
            if (text_find_word((const char *const[]){action, "anyAction", NULL},
                               json_string_value(json_array_get(actions, at))) >= 0)
                return true;
    }
    return !visit->privileges;
}

static bool may_everywhere(const struct visit *visit, const char *action) {
    bool allowed = true;
    for (const struct collection_spec *spec = PLAIN_COLLECTIONS; spec->name; spec++)
        allowed = allowed && may(visit, action, spec->name);
    for (size_t range = 0; range < visit->page_collections; range++) {
        char name[COLLECTION_NAME_SIZE];
        page_collection_name(range, name);
        allowed = allowed && may(visit, action, name);
    }
    return allowed;
}

/* False if the rest cannot be looked at. */
static bool check_rights(struct visit *visit, bool *is_set_up) {
    static const char *const ACTIONS[] = {"find", "insert", "update", "remove", "listIndexes"};
    const char *missing[COUNT_OF(ACTIONS) + 1] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (!may_everywhere(visit, ACTIONS[i]))
            missing[count++] = ACTIONS[i];
    struct error error;
    int64_t version = 0;
    bool has_version = setup_read_version(&visit->link, &version, &error);
    if (version > SCHEMA_VERSION) {
        finding_problem(visit->findings, "schema", "install the release that the other brokers run",
                        "%s", error.message);
        return false;
    }
    bool readable =
        has_version && setup_is_complete(&visit->link, visit->page_collections, is_set_up, &error);
    /* A hosted server may list no privileges, though it lets us read. */
    if (readable && json_array_size(visit->privileges) == 0) {
        json_decref(visit->privileges);
        visit->privileges = NULL;
        count = 0;
    }
    char list[128];
    text_list_words(missing, list, sizeof list);
    if (count > 0)
        finding_problem(visit->findings, "rights",
                        "grant the user the role readWrite on that database",
                        "the user may not %s in %s", list, visit->database);
    else if (!readable)
        finding_problem(visit->findings, "rights",
                        visit->link.code == MONGO_UNAUTHORIZED
                            ? "put a user and password in mongodb_uri"
                            : "see that MongoDB has a primary",
                        "%s", error.message);
    else
        finding_fine("rights", "it may read and write in %s", visit->database);
    return readable;
}

static bool check_support(struct visit *visit) {
    struct error error;
    if (support_check(&visit->link, &error))
        return true;
    finding_problem(visit->findings, "database",
                    "use another server; messages wait in the journal until then", "%s",
                    error.message);
    return false;
}

static void check_indexes_of(struct visit *visit, const char *collection, const char *specs) {
    json_t *wanted = json_loads(specs ? specs : "{}", 0, NULL);
    json_t *list = json_object_get(wanted, "indexes");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *index = json_string_value(json_object_get(json_array_get(list, i), "name"));
        struct error error;
        bool found;
        if (!setup_has_index(&visit->link, collection, index, &found, &error))
            finding_problem(visit->findings, "indexes", "try again", "%s", error.message);
        else if (!found)
            finding_problem(visit->findings, "indexes", RUN_INIT, "%s lacks the index %s",
                            collection, index);
    }
    json_decref(wanted);
}

static void check_sharding_of(struct visit *visit, const char *collection) {
    struct error error;
    json_t *stats = ask(visit, NULL, BCON_NEW("collStats", BCON_UTF8(collection)), &error);
    if (!stats)
        finding_warning(visit->findings, "sharding", "check it with sh.status()",
                        "cannot tell whether %s is sharded: %s", collection, error.message);
    else if (!json_is_true(json_object_get(stats, "sharded")))
        finding_problem(visit->findings, "sharding", RUN_INIT, "%s is not sharded", collection);
    else
        finding_fine("sharding", "%s lies on %zu shards", collection,
                     json_object_size(json_object_get(stats, "shards")));
    json_decref(stats);
}

static void check_layout(struct visit *visit) {
    size_t before = visit->findings->problems;
    char name[COLLECTION_NAME_SIZE];
    for (const struct collection_spec *spec = PLAIN_COLLECTIONS; spec->name; spec++)
        check_indexes_of(visit, spec->name, spec->indexes);
    for (size_t range = 0; range < visit->page_collections; range++) {
        page_collection_name(range, name);
        check_indexes_of(visit, name, PAGE_COLLECTION.indexes);
    }
    if (visit->findings->problems == before)
        finding_fine("indexes", "all are there");
    for (size_t range = 0; visit->server.is_mongos && range < visit->page_collections; range++) {
        page_collection_name(range, name);
        check_sharding_of(visit, name);
    }
    for (const struct collection_spec *spec = PLAIN_COLLECTIONS; spec->name; spec++)
        if (visit->server.is_mongos && spec->sharding)
            check_sharding_of(visit, spec->name);
    if (!visit->server.is_mongos)
        finding_fine("sharding", "none, as the URI names no mongos");
    doctor_check_brokers(visit->findings, &visit->link);
}

static void check_first_contact(struct visit *visit) {
    if (may_everywhere(visit, "createCollection") && may_everywhere(visit, "createIndex") &&
        (!visit->server.is_mongos || may(visit, "enableSharding", COLLECTION_PAGES)))
        finding_fine("indexes", "not all there yet; ringstore sets the database up when it starts");
    else
        finding_problem(visit->findings, "indexes", RUN_INIT,
                        "the database is not set up, and this user may not do that");
}

void doctor_check_database(struct findings *findings, const struct options *options) {
    struct visit visit = {.findings = findings, .database = options->database};
    struct id_ranges ranges;
    struct error error;
    bool is_set_up;
    bool has_ranges = id_ranges_parse(&ranges, options->id_ranges, &error);
    visit.page_collections = ranges.count;
    id_ranges_free(&ranges);
    if (!has_ranges)
        finding_problem(findings, "options", NULL, "%s", error.message);
    else if (!(visit.link.mongo = mongo_open(options->mongodb_uri, options->database, &error)))
        finding_problem(findings, "options", NULL, "mongodb_uri: %s", error.message);
    else if (check_reach(&visit) && check_rights(&visit, &is_set_up) && check_support(&visit))
        (is_set_up ? check_layout : check_first_contact)(&visit);
    json_decref(visit.privileges);
    mongo_link_close(&visit.link);
    mongo_close(visit.link.mongo);
}
