#include "engine/sparkplug/keeping.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <inttypes.h>
#include <unistd.h>

enum { FILE_FORMAT = 1, STORE_SIZE = 1024 * 1024 };

static void append_moment(bson_t *document, const char *key, struct moment moment) {
    if (moment.position > 0)
        BCON_APPEND(document, key, "{", "time", BCON_DATE_TIME(moment.time_ms), "position",
                    BCON_INT64((int64_t)moment.position), "}");
}

static struct moment read_moment(const bson_t *document, const char *key) {
    bson_t moment;
    if (!document_child(document, key, &moment))
        return (struct moment){0};
    return (struct moment){document_integer(&moment, "time", 0),
                           (uint64_t)document_integer(&moment, "position", 0)};
}

static bson_t *describe_sender(const char *node, const struct sender *sender, bool is_node) {
    bson_t *document = BCON_NEW("node", BCON_UTF8(node));
    if (!is_node)
        BCON_APPEND(document, "device", BCON_UTF8(sender->name));
    return document;
}

static void append_version(bson_t *document, const struct birth_version *version, bool with_table) {
    size_t size;
    const uint8_t *table = birth_table(version->birth, &size);
    append_moment(document, "born", version->born);
    append_moment(document, "awaited", version->awaited);
    BCON_APPEND(document, "session", BCON_INT64(version->session));
    if (version->is_death)
        BCON_APPEND(document, "death", BCON_BOOL(true));
    if (with_table)
        BCON_APPEND(document, "metrics", BCON_BIN(BSON_SUBTYPE_BINARY, table, (uint32_t)size));
}

/* Takes the document over. */
static bool append_document(struct buffer *file, bson_t *document) {
    bool ok = buffer_append(file, bson_get_data(document), document->len);
    bson_destroy(document);
    return ok;
}

static bool save_sender(void *file, const char *node, struct sender *sender, bool is_node) {
    bson_t *document = describe_sender(node, sender, is_node);
    append_moment(document, "awaited", sender->waits_since);
    bool ok = append_document(file, document);
    size_t count;
    const struct birth_version *versions = sender_versions(sender, &count);
    for (size_t i = 0; ok && i < count; i++) {
        document = describe_sender(node, sender, is_node);
        append_version(document, &versions[i],
                       i == 0 || versions[i].birth != versions[i - 1].birth);
        ok = append_document(file, document);
    }
    return ok;
}

bool births_save(struct births *births, const char *path, struct error *error) {
    struct buffer file = {0};
    bool ok = ((append_document(&file, BCON_NEW("format", BCON_INT32(FILE_FORMAT))) &&
                births_visit(births, save_sender, &file)) ||
               FAIL_MEMORY(error)) &&
              file_replace(path, file.data, file.size, error);
    buffer_free(&file);
    return ok;
}

/* False if some of it is lost. */
static bool take_document(struct births *births, const bson_t *document, uint64_t end) {
    const char *node = document_text(document, "node");
    struct sender *sender =
        node ? births_add_sender(births, node, document_text(document, "device")) : NULL;
    struct birth_version version = {read_moment(document, "born"), read_moment(document, "awaited"),
                                    document_integer(document, "session", NO_SESSION),
                                    bson_has_field(document, "death")};
    if (!sender || version.born.position >= end || version.awaited.position >= end)
        return false;
    if (version.born.position == 0) {
        sender->waits_since = version.awaited;
        return true;
    }
    size_t count;
    const struct birth_version *versions = sender_versions(sender, &count);
    size_t size;
    const uint8_t *table = count > 0 && !bson_has_field(document, "metrics")
                               ? birth_table(versions[count - 1].birth, &size)
                               : document_binary(document, "metrics", &size);
    return births_add(births, sender, version, table, size);
}

bool births_load(struct births *births, const char *path, uint64_t end, struct error *error) {
    struct buffer file = {0};
    if (access(path, F_OK) != 0)
        return true;
    bool ok = file_read(path, GIB, &file, error);
    bool is_whole = true;
    bson_t document;
    for (size_t at = 0; ok && at < file.size; at += document.len) {
        size_t size = file.size - at >= sizeof(uint32_t) ? load_u32(file.data + at) : 0;
        if (size > file.size - at || !bson_init_static(&document, file.data + at, size) ||
            !bson_validate(&document, BSON_VALIDATE_UTF8, NULL)) {
            ok = FAIL(error, "%s is damaged", path);
            break;
        }
        if (at == 0)
            ok =
                document_integer(&document, "format", 0) == FILE_FORMAT ||
                FAIL_AS(error, ERROR_NEWER, "%s is from a newer ringstore; upgrade this one", path);
        else
            is_whole = take_document(births, &document, end) && is_whole;
    }
    buffer_free(&file);
    return ok &&
           (is_whole ||
            FAIL(error,
                 "some of %s is damaged, is of another journal or does not fit into memory_max",
                 path));
}

struct parcel {
    struct buffer statements;
    size_t size;
};

static bool pack_sender(void *context, const char *node, struct sender *sender, bool is_node) {
    struct parcel *parcel = context;
    size_t count;
    struct birth_version *versions = sender_versions(sender, &count);
    for (struct birth_version *version = versions; count-- > 0 && parcel->size < STORE_SIZE;
         version++) {
        if (version->state != VERSION_UNSTORED)
            continue;
        char id[48];
        text_format(id, sizeof id, "%016" PRIx64 "-%016" PRIx64, version->born.position,
                    XXH3_64bits_withSeed(sender->name, strlen(sender->name),
                                         (uint64_t)version->born.time_ms));
        struct mongo_statement statement = {describe_sender(node, sender, is_node)};
        BCON_APPEND(statement.document, "_id", BCON_UTF8(id));
        append_version(statement.document, version, true);
        if (!buffer_append(&parcel->statements, &statement, sizeof statement)) {
            bson_destroy(statement.document);
            return false;
        }
        parcel->size += sizeof statement + statement.document->len;
        version->state = VERSION_SENDING;
    }
    return parcel->size < STORE_SIZE;
}

static bool settle_sender(void *is_stored, const char *node, struct sender *sender, bool is_node) {
    (void)node, (void)is_node;
    size_t count;
    struct birth_version *versions = sender_versions(sender, &count);
    for (size_t i = 0; i < count; i++)
        if (versions[i].state == VERSION_SENDING)
            versions[i].state = *(const bool *)is_stored ? VERSION_STORED : VERSION_UNSTORED;
    return true;
}

struct quota births_quota(void) {
    static const char *const SENDER_KEYS[] = {"node", NULL};
    return (struct quota){COLLECTION_BIRTHS, 64 * MIB, "born.time", SENDER_KEYS};
}

bool births_store(struct births *births, struct quota *quota, struct mongo_link *link,
                  struct error *error) {
    struct parcel parcel = {0};
    mutex_lock(&births->lock);
    (void)births_visit(births, pack_sender, &parcel);
    mutex_unlock(&births->lock);
    struct mongo_statement *statements = (struct mongo_statement *)(void *)parcel.statements.data;
    size_t count = parcel.statements.size / sizeof *statements;
    bool ok =
        count == 0 || mongo_write(link, MONGO_INSERT, COLLECTION_BIRTHS, statements, count, error);
    /* A failure is left to the next insert, which checks again. */
    if (ok)
        (void)!quota_enforce(quota, link, statements, count, &(int64_t){0}, error);
    mutex_lock(&births->lock);
    (void)births_visit(births, settle_sender, &ok);
    births->unstored -= ok ? count : 0;
    mutex_unlock(&births->lock);
    for (size_t i = 0; i < count; i++)
        bson_destroy(statements[i].document);
    buffer_free(&parcel.statements);
    return ok;
}

static bool take_record(void *births, const bson_t *record, struct error *error) {
    (void)error;
    /* The messages that need a damaged one stay rejected. */
    (void)take_document(births, record, UINT64_MAX);
    return true;
}

bool births_fetch(struct births *births, struct mongo_link *link, struct error *error) {
    return mongo_find(
        link, COLLECTION_BIRTHS, bson_new(),
        BCON_NEW("sort", "{", "born.time", BCON_INT32(1), "born.position", BCON_INT32(1), "}"),
        take_record, births, error);
}
