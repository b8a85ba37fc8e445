/* Writes go as plain commands, not through the driver's bulks. Those retry on their own, which
 * costs the server a record for each statement, and our writes are safe to repeat anyway. */
#include "engine/mongo/mongo.h"

#include "base/text.h"
#include "engine/mongo/driver.h"
#include "schema/values/document.h"

enum {
    COMMAND_SIZE_MAX = 8 * 1024 * 1024, /* a larger statement goes alone */
    COMMAND_COUNT_MAX = 10000,
    DUPLICATE_KEY = 11000,
};

static const struct {
    const char *command;
    const char *list;
    bool is_ordered;
} VERBS[] = {
    [MONGO_INSERT] = {"insert", "documents"},
    [MONGO_INSERT_IN_ORDER] = {"insert", "documents", true},
    [MONGO_UPDATE] = {"update", "updates"},
    [MONGO_UPDATE_IN_ORDER] = {"update", "updates", true},
    [MONGO_DELETE] = {"delete", "deletes"},
};

/* Any other error may pass, so it is tried again. */
static bool blames_document(int64_t code) {
    static const int64_t CODES[] = {
        2,     /* BadValue */
        15,    /* Overflow: nested too deeply */
        22,    /* InvalidBSON */
        28,    /* PathNotViable */
        52,    /* DollarPrefixedFieldName */
        56,    /* EmptyFieldName */
        121,   /* DocumentValidationFailure */
        171,   /* CannotIndexParallelArrays */
        10334, /* BSONObjectTooLarge */
        16755, /* a geo index cannot take the value */
        17419, /* too large after the update */
    };
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i] == code)
            return true;
    return false;
}

static const char *message_in(const bson_t *document, const char *path) {
    const char *message = document_text(document, path);
    return message ? message : "no reason given";
}

static void set_outcomes(struct mongo_statement *statements, size_t count,
                         enum mongo_outcome outcome) {
    for (size_t i = 0; i < count; i++)
        statements[i].outcome = outcome;
}

static bool read_reply(const bson_t *reply, struct mongo_statement *statements, size_t count,
                       struct error *error) {
    if (bson_has_field(reply, "writeConcernError"))
        return FAIL_AS(error, ERROR_UNAVAILABLE, "no majority confirmed the write: %s",
                       message_in(reply, "writeConcernError.errmsg"));
    bson_t failures;
    bson_iter_t iter;
    if (!document_child(reply, "writeErrors", &failures))
        bson_init(&failures);
    bool all_matched =
        document_integer(reply, "n", 0) + bson_count_keys(&failures) >= (int64_t)count;
    set_outcomes(statements, count, all_matched ? MONGO_APPLIED : MONGO_MAYBE_MATCHED);
    bool ok = true;
    for (bool more = bson_iter_init(&iter, &failures); more && bson_iter_next(&iter);) {
        bson_t failure;
        int64_t index = document_at(&iter, &failure) ? document_integer(&failure, "index", -1) : -1;
        if (index < 0 || index >= (int64_t)count) {
            set_outcomes(statements, count, MONGO_UNKNOWN);
            return FAIL_AS(error, ERROR_UNAVAILABLE, "the reply to a write cannot be read");
        }
        struct mongo_statement *statement = &statements[index];
        int64_t code = document_integer(&failure, "code", 0);
        text_format(statement->cause, sizeof statement->cause, "%s",
                    message_in(&failure, "errmsg"));
        if (code == DUPLICATE_KEY) {
            statement->outcome = MONGO_DUPLICATE;
        } else if (blames_document(code)) {
            statement->outcome = MONGO_REFUSED;
        } else {
            statement->outcome = MONGO_UNKNOWN;
            /* Of many failures, only the first ones come with a message. */
            ok = ok ? FAIL_AS(error, ERROR_UNAVAILABLE, "%s", statement->cause) : false;
        }
    }
    return ok;
}

static bool send_command(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                         struct mongo_statement *statements, size_t count, size_t size,
                         struct error *error) {
    bson_t *command = bson_sized_new(size + 16 * count + 256);
    BCON_APPEND(command, VERBS[verb].command, BCON_UTF8(collection), "ordered",
                BCON_BOOL(VERBS[verb].is_ordered));
    mongo_limit_time(link, command);
    if (!link->session)
        BCON_APPEND(command, "writeConcern", "{", "w", "majority", "j", BCON_BOOL(true), "wtimeout",
                    BCON_INT32(MAJORITY_TIMEOUT_MS), "}");
    bson_t list;
    bool ok = BSON_APPEND_ARRAY_UNSAFE_BEGIN(command, VERBS[verb].list, &list);
    for (size_t i = 0; ok && i < count; i++)
        ok = bson_append_document(&list, INDEX_KEY(i), -1, statements[i].document);
    if (ok && bson_append_array_end(command, &list)) {
        bson_t reply;
        ok = mongo_command(link, NULL, command, &reply, error) &&
             read_reply(&reply, statements, count, error);
        if (!ok && link->code == 0)
            link->code =
                (int)document_integer(&reply, "writeErrors.0.code",
                                      document_integer(&reply, "writeConcernError.code", 0));
        bson_destroy(&reply);
    } else {
        ok = FAIL_AS(error, ERROR_UNAVAILABLE, "a write is too large");
    }
    bson_destroy(command);
    return ok;
}

bool mongo_write(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                 struct mongo_statement *statements, size_t count, struct error *error) {
    set_outcomes(statements, count, MONGO_UNKNOWN);
    for (size_t first = 0, next; first < count; first = next) {
        size_t size = statements[first].document->len;
        for (next = first + 1; next < count && next - first < COMMAND_COUNT_MAX &&
                               size + statements[next].document->len <= COMMAND_SIZE_MAX;
             next++)
            size += statements[next].document->len;
        if (!send_command(link, verb, collection, statements + first, next - first, size, error))
            return false;
        if (VERBS[verb].is_ordered && statements[next - 1].outcome != MONGO_APPLIED)
            break;
    }
    return true;
}

bool mongo_delete_all(struct mongo_link *link, const char *collection, bson_t *filter,
                      struct error *error) {
    bson_t *statement = BCON_NEW("q", BCON_DOCUMENT(filter), "limit", BCON_INT32(0));
    bson_destroy(filter);
    return mongo_write_one(link, MONGO_DELETE, collection, statement, error);
}

bool mongo_update_all(struct mongo_link *link, const char *collection, bson_t *filter,
                      bson_t *update, struct error *error) {
    bson_t *statement =
        BCON_NEW("q", BCON_DOCUMENT(filter), "multi", BCON_BOOL(true), "u", BCON_DOCUMENT(update));
    bson_destroy(filter);
    bson_destroy(update);
    return mongo_write_one(link, MONGO_UPDATE, collection, statement, error);
}

bool mongo_try_one(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                   struct mongo_statement *statement, struct error *error) {
    bool ok = mongo_write(link, verb, collection, statement, 1, error);
    bson_destroy(statement->document);
    return ok;
}

bool mongo_write_one(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                     bson_t *document, struct error *error) {
    struct mongo_statement statement = {.document = document};
    bool ok = mongo_try_one(link, verb, collection, &statement, error);
    if (ok && (statement.outcome == MONGO_REFUSED || statement.outcome == MONGO_DUPLICATE))
        return FAIL_AS(error, ERROR_UNAVAILABLE, "%s", statement.cause);
    return ok;
}
