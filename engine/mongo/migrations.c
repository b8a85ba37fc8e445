#include "engine/mongo/migrations.h"

#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <string.h>

#define ASIDE "_capped_"

enum { NAME_SIZE = 160, COPIED_AT_ONCE = 1000, COPIED_SIZE = 2 * 1024 * 1024 };

/* Sets `name` to the first collection that matches, or to "". Takes the filter over. */
static bool find_collection(struct mongo_link *link, bson_t *filter, char name[NAME_SIZE],
                            struct error *error) {
    bson_t *command = BCON_NEW("listCollections", BCON_INT32(1), "filter", BCON_DOCUMENT(filter));
    bson_t reply;
    bool ok = mongo_command(link, NULL, command, &reply, error);
    const char *found = document_text(&reply, "cursor.firstBatch.0.name");
    text_format(name, NAME_SIZE, "%s", found ? found : "");
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(filter);
    return ok;
}

/* Takes the command over. Another process may have been first. */
static bool run_if_there(struct mongo_link *link, const char *database, bson_t *command,
                         struct error *error) {
    BCON_APPEND(command, "writeConcern", "{", "w", "majority", "}");
    bool ok = mongo_command(link, database, command, NULL, error) ||
              link->code == MONGO_NAMESPACE_NOT_FOUND;
    bson_destroy(command);
    return ok;
}

/* The new name is unique. A process that is late may rename the plain collection, and that must
 * not be dropped by one that has just copied the capped one. */
bool migration_set_capped_aside(struct mongo_link *link, const char *name, struct error *error) {
    char from[NAME_SIZE];
    char to[NAME_SIZE];
    char unique[25];
    bson_oid_t id;
    if (!find_collection(link, BCON_NEW("name", BCON_UTF8(name), "options.capped", BCON_BOOL(true)),
                         from, error))
        return false;
    if (!from[0])
        return true;
    bson_oid_init(&id, NULL);
    bson_oid_to_string(&id, unique);
    text_format(from, sizeof from, "%s.%s", mongo_database_name(link->mongo), name);
    text_format(to, sizeof to, "%s" ASIDE "%s", from, unique);
    return run_if_there(link, "admin",
                        BCON_NEW("renameCollection", BCON_UTF8(from), "to", BCON_UTF8(to)), error);
}

struct copying {
    struct mongo_link *link;
    const char *target;
    struct mongo_statement *statements;
    size_t count;
    size_t size;
};

static void forget_copies(struct copying *copying) {
    while (copying->count > 0)
        bson_destroy(copying->statements[--copying->count].document);
    copying->size = 0;
}

/* Those that are there already fail as duplicates, which is no error. */
static bool insert_copies(struct copying *copying, struct error *error) {
    bool ok = mongo_write(copying->link, MONGO_INSERT, copying->target, copying->statements,
                          copying->count, error);
    forget_copies(copying);
    return ok;
}

static bool copy_document(void *context, const bson_t *document, struct error *error) {
    struct copying *copying = context;
    copying->statements[copying->count++].document = bson_copy(document);
    copying->size += document->len;
    return (copying->count < COPIED_AT_ONCE && copying->size < COPIED_SIZE) ||
           insert_copies(copying, error);
}

bool migration_take_in_capped(struct mongo_link *link, const char *name, struct error *error) {
    char pattern[NAME_SIZE];
    char aside[NAME_SIZE];
    struct copying copying = {link, name, calloc(COPIED_AT_ONCE, sizeof *copying.statements)};
    bool ok = copying.statements || FAIL_MEMORY(error);
    text_format(pattern, sizeof pattern, "^%s" ASIDE "[0-9a-f]{24}$", name);
    while (ok &&
           (ok = find_collection(link, BCON_NEW("name", "{", "$regex", BCON_UTF8(pattern), "}"),
                                 aside, error)) &&
           aside[0])
        /* A majority read could miss the last documents, which are then dropped. */
        ok =
            mongo_find(link, aside, bson_new(), BCON_NEW("readConcern", "{", "level", "local", "}"),
                       copy_document, &copying, error) &&
            insert_copies(&copying, error) &&
            run_if_there(link, NULL, BCON_NEW("drop", BCON_UTF8(aside)), error);
    forget_copies(&copying);
    free(copying.statements);
    return ok;
}

static bool record_retention(void *link, const bson_t *record, struct error *error) {
    const char *device = document_text(record, "_id");
    const char *collection = document_text(record, "collection");
    bson_t *page = NULL;
    bool ok = !device || !collection ||
              mongo_find_one(link, collection, BCON_NEW("device", BCON_UTF8(device)),
                             BCON_NEW("sort", "{", "start", BCON_INT32(-1), "}", "projection", "{",
                                      "expires", BCON_INT32(1), "time_max", BCON_INT32(1), "}"),
                             &page, error);
    int64_t ms = page && bson_has_field(page, "expires")
                     ? document_integer(page, "expires", 0) - document_integer(page, "time_max", 0)
                     : 0;
    bson_destroy(page);
    return ok &&
           (ms <= 0 || mongo_write_one(link, MONGO_UPDATE, COLLECTION_DEVICES,
                                       BCON_NEW("q", "{", "_id", BCON_UTF8(device),
                                                DEVICE_RETENTION, BCON_NULL, "}", "u", "{", "$set",
                                                "{", DEVICE_RETENTION, BCON_INT64(ms), "}", "}"),
                                       error));
}

bool migration_record_retentions(struct mongo_link *link, struct error *error) {
    return mongo_find(link, COLLECTION_DEVICES,
                      BCON_NEW("datafifo.n", BCON_INT32(0), DEVICE_RETENTION, BCON_NULL),
                      BCON_NEW("projection", "{", "collection", BCON_INT32(1), "}"),
                      record_retention, link, error);
}

bool migration_ask_for_refolds(struct mongo_link *link, struct error *error) {
    return mongo_update_all(link, COLLECTION_DEVICES,
                            BCON_NEW(DEVICE_ROLLUPS, "{", "$exists", BCON_BOOL(true), "}"),
                            BCON_NEW("$set", "{", DEVICE_REFOLD, BCON_BOOL(true), "}"), error);
}
