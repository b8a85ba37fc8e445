#include "engine/mongo/support.h"

#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#define LACKS                                                                                      \
    "this server lacks what ringstore needs, which is MongoDB 4.4.2 or later, and not FerretDB "   \
    "1, "                                                                                          \
    "DocumentDB or Cosmos DB"

bool support_explain(const struct mongo_link *link, struct error *error) {
    static const int CODES[] = {
        2,     /* BadValue */
        9,     /* FailedToParse */
        59,    /* CommandNotFound */
        115,   /* CommandNotSupported, as Cosmos DB says */
        168,   /* InvalidPipelineOperator */
        238,   /* NotImplemented, as FerretDB says */
        303,   /* "Feature not supported", as DocumentDB says */
        40415, /* an unknown field in a command */
    };
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (link->code == CODES[i])
            return FAIL_AT(error, LACKS);
    return false;
}

/* Servers that imitate MongoDB claim one of its versions, so this tries the features themselves. */
static bool try_features(struct mongo_link *link, struct error *error) {
    bson_t *command =
        BCON_NEW("find", COLLECTION_STATE, "allowDiskUse", BCON_BOOL(true), "filter", "{", "_id",
                 "probe", "$jsonSchema", "{", "bsonType", "object", "}", "bits", "{",
                 "$bitsAllClear", BCON_INT32(1), "}", "place", "{", "$geoWithin", "{",
                 "$centerSphere", "[", "[", BCON_INT32(0), BCON_INT32(0), "]", BCON_INT32(1), "]",
                 "}", "}", "$expr", "{", "$bsonSize", "$$ROOT", "}", "}");
    bool ok = mongo_command(link, NULL, command, NULL, error) || support_explain(link, error);
    bson_destroy(command);
    return ok;
}

/* FerretDB 1 looks at a filter only when there is a document to compare it with. */
static bool check_name(struct mongo_link *link, struct error *error) {
    bson_t *command = BCON_NEW("buildInfo", BCON_INT32(1));
    bson_t reply;
    bool ok = mongo_command(link, "admin", command, &reply, error) || link->code != 0;
    const char *ferret = document_text(&reply, "ferretdbVersion");
    if (ferret && text_after(ferret, "v1."))
        ok = FAIL_AS(error, ERROR_UNAVAILABLE, LACKS ": it is FerretDB %.20s", ferret);
    bson_destroy(&reply);
    bson_destroy(command);
    return ok;
}

bool support_check(struct mongo_link *link, struct error *error) {
    return check_name(link, error) && try_features(link, error);
}
