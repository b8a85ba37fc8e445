#include "engine/sparkplug/birth_store.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <inttypes.h>
#include <unistd.h>

/* The births of 0.2.0 are one item, which begins with {format}. */
enum { EARLIER_FILE_FORMAT = 1, STORE_SIZE = 1024 * 1024 };

static void append_stamp(bson_t *document, const char *key, struct message_stamp stamp) {
    if (stamp.position > 0)
        BCON_APPEND(document, key, "{", "time", BCON_DATE_TIME(stamp.time_ms), "position",
                    BCON_INT64((int64_t)stamp.position), "}");
}

static struct message_stamp read_stamp(const bson_t *document, const char *key) {
    bson_t stamp;
    if (!document_child(document, key, &stamp))
        return (struct message_stamp){0};
    return (struct message_stamp){document_integer(&stamp, "time", 0),
                                  (uint64_t)document_integer(&stamp, "position", 0)};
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
    append_stamp(document, "born", version->born);
    append_stamp(document, "awaited", version->awaited);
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

struct saving {
    bool takes_all;
    struct buffer bytes; /* the name and the value of each item */
    struct buffer items; /* which have only their sizes until all are there */
};

static bool describe_births(struct buffer *file, const char *node, const struct sender *sender,
                            bool is_node) {
    bson_t *document = describe_sender(node, sender, is_node);
    append_stamp(document, "awaited", sender->waits_since);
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

/* A node's name comes before those of its devices. */
static bool add_item(void *context, const char *node, struct sender *sender, bool is_node) {
    struct saving *saving = context;
    struct buffer *bytes = &saving->bytes;
    size_t before = bytes->size;
    if (!sender->is_unsaved && !saving->takes_all)
        return true;
    if (!buffer_append(bytes, node, strlen(node) + 1) ||
        (!is_node && !buffer_append(bytes, sender->name, strlen(sender->name) + 1)))
        return false;
    size_t name_size = bytes->size - before;
    return describe_births(bytes, node, sender, is_node) &&
           buffer_append(&saving->items,
                         &(struct state_item){.name_size = name_size,
                                              .size = bytes->size - before - name_size},
                         sizeof(struct state_item));
}

static bool note_saved(void *context, const char *node, struct sender *sender, bool is_node) {
    (void)context, (void)node, (void)is_node;
    sender->is_unsaved = false;
    return true;
}

bool births_save(struct births *births, struct state_file *state, bool all, struct error *error) {
    struct saving saving = {.takes_all = all};
    bool ok = births_visit(births, add_item, &saving) || FAIL_MEMORY(error);
    struct state_item *items = (struct state_item *)(void *)saving.items.data;
    size_t count = saving.items.size / sizeof *items;
    for (size_t i = 0, at = 0; ok && i < count; at += items[i].name_size + items[i].size, i++) {
        items[i].name = saving.bytes.data + at;
        items[i].value = saving.bytes.data + at + items[i].name_size;
    }
    ok = ok && state_file_write(state, STATE_BIRTHS, all, items, count, error) &&
         births_visit(births, note_saved, NULL);
    buffer_free(&saving.bytes);
    buffer_free(&saving.items);
    return ok;
}

/* False if some of it is lost. */
static bool take_document(struct births *births, const bson_t *document, uint64_t end) {
    const char *node = document_text(document, "node");
    struct sender *sender =
        node ? births_add_sender(births, node, document_text(document, "device")) : NULL;
    struct birth_version version = {read_stamp(document, "born"), read_stamp(document, "awaited"),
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

bool births_load(struct births *births, struct state_file *state, uint64_t end, bool *is_one_item,
                 struct error *error) {
    struct buffer file = {0};
    bool ok = state_file_read(state, STATE_BIRTHS, &file, error);
    bson_t document;
    *is_one_item = false;
    for (size_t at = 0; ok && at < file.size; at += ok ? document.len : 0) {
        size_t size = file.size - at >= sizeof(uint32_t) ? load_u32(file.data + at) : 0;
        ok = size <= file.size - at && bson_init_static(&document, file.data + at, size) &&
             bson_validate(&document, BSON_VALIDATE_UTF8, NULL);
        if (ok && at == 0 && document_integer(&document, "format", 0) == EARLIER_FILE_FORMAT)
            *is_one_item = true;
        else if (!ok || !take_document(births, &document, end))
            ok = FAIL(error, "some of the saved ones are damaged, are of another journal or do not "
                             "fit into memory_max");
    }
    buffer_free(&file);
    return ok && births_visit(births, note_saved, NULL);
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
