#include "bridge/mongo/setup.h"

#include "base/text.h"
#include "schema/collections.h"
#include "schema/document.h"

/* Runs `command`, which it takes over, with the arguments in `json` added. */
static bool run(struct mongo_link *link, const char *database, bson_t *command, const char *json,
                struct error *error) {
    bson_error_t problem;
    bson_t *arguments = bson_new_from_json((const uint8_t *)json, -1, &problem);
    BCON_APPEND(command, "writeConcern", "{", "w", "majority", "}");
    bool ok = arguments && bson_concat(command, arguments)
                  ? mongo_command(link, database, command, NULL, error)
                  : FAIL(error, "cannot build a set-up command");
    bson_destroy(arguments);
    bson_destroy(command);
    return ok;
}

static bool create_indexes(struct mongo_link *link, const char *name, const char *json,
                           struct error *error) {
    return run(link, NULL, BCON_NEW("createIndexes", BCON_UTF8(name)), json, error);
}

static bool shard(struct mongo_link *link, const char *name, const char *json,
                  struct error *error) {
    const char *database = mongo_database_name(link->mongo);
    char full_name[128];
    text_format(full_name, sizeof full_name, "%s.%s", database, name);
    return run(link, "admin", BCON_NEW("enableSharding", BCON_UTF8(database)), "{}", error) &&
           run(link, "admin", BCON_NEW("shardCollection", BCON_UTF8(full_name)), json, error);
}

static bool create_collection(struct mongo_link *link, const char *name,
                              const struct collection_spec *spec, bool sharded,
                              struct error *error) {
    const char *storage = spec->holds_files ? "block_compressor=snappy" : "block_compressor=zstd";
    bson_t *create = BCON_NEW("create", BCON_UTF8(name), "storageEngine", "{", "wiredTiger", "{",
                              "configString", BCON_UTF8(storage), "}", "}");
    bool exists =
        run(link, NULL, create, spec->options, error) || link->code == MONGO_NAMESPACE_EXISTS;
    return exists && (!spec->indexes || create_indexes(link, name, spec->indexes, error)) &&
           (!sharded || !spec->sharding || shard(link, name, spec->sharding, error));
}

bool setup_is_mongos(struct mongo_link *link, bool *mongos, struct error *error) {
    bson_t *hello = BCON_NEW("hello", BCON_INT32(1));
    bson_t reply;
    bool ok = mongo_command(link, "admin", hello, &reply, error);
    const char *role = document_text(&reply, "msg");
    *mongos = role && strcmp(role, "isdbgrid") == 0;
    bson_destroy(&reply);
    bson_destroy(hello);
    return ok;
}

bool setup_database(struct mongo_link *link, size_t page_collections, bool *sharded,
                    struct error *error) {
    if (!setup_is_mongos(link, sharded, error))
        return false;
    for (const struct collection_spec *spec = PLAIN_COLLECTIONS; spec->name; spec++)
        if (!create_collection(link, spec->name, spec, *sharded, error))
            return FAIL_AT(error, "cannot set up the collection %s", spec->name);
    for (size_t range = 0; range < page_collections; range++) {
        char name[COLLECTION_NAME_SIZE];
        page_collection_name(range, name);
        if (!create_collection(link, name, &PAGE_COLLECTION, *sharded, error) ||
            !create_indexes(link, name, PAGE_NEWEST_INDEX, error))
            return FAIL_AT(error, "cannot set up the collection %s", name);
    }
    return true;
}

bool setup_has_index(struct mongo_link *link, const char *collection, const char *index,
                     bool *found, struct error *error) {
    bson_t *command = BCON_NEW("listIndexes", BCON_UTF8(collection));
    bson_t reply;
    bool ok = mongo_command(link, NULL, command, &reply, error) ||
              link->code == MONGO_NAMESPACE_NOT_FOUND;
    bson_t list;
    bson_iter_t iter;
    *found = false;
    for (bool more =
             document_child(&reply, "cursor.firstBatch", &list) && bson_iter_init(&iter, &list);
         more && bson_iter_next(&iter);) {
        bson_t entry;
        const char *name = document_at(&iter, &entry) ? document_text(&entry, "name") : NULL;
        *found = *found || (name && strcmp(name, index) == 0);
    }
    bson_destroy(&reply);
    bson_destroy(command);
    return ok;
}

bool setup_is_complete(struct mongo_link *link, size_t page_collections, bool *complete,
                       struct error *error) {
    *complete = true;
    for (size_t range = 0; *complete && range < page_collections; range++) {
        char name[COLLECTION_NAME_SIZE];
        page_collection_name(range, name);
        if (!setup_has_index(link, name, INDEX_NEWEST, complete, error))
            return false;
    }
    return true;
}

bool setup_ensure(struct mongo_link *link, struct error *error) {
    bool complete;
    return setup_is_complete(link, 1, &complete, error) &&
           (complete || setup_database(link, 1, &(bool){false}, error));
}
