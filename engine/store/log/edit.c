#include "engine/store/log/edit.h"

#include "schema/pages/collections.h"
#include "schema/values/document.h"

enum { DOCUMENTS_AT_ONCE = 64 };

struct editing {
    struct mongo_link *link;
    const struct log_editor *editor;
    struct log_builder builder;
    bool has_changed;
    bool was_raced;
};

static bool copy_point(void *context, const struct log_point *original, struct error *error) {
    struct editing *editing = context;
    const struct log_editor *editor = editing->editor;
    struct log_point point = *original;
    if (strcmp(point.device, editor->device) == 0 && !editor->edit(editor->context, &point, error))
        return false;
    editing->has_changed =
        editing->has_changed || point.row != original->row || point.device != original->device;
    if (point.row)
        log_builder_add(&editing->builder, &point);
    return true;
}

/* A document that loses all its points stays, as feeds count on its place. */
static bool edit_document(void *context, const bson_t *document, struct error *error) {
    struct editing *editing = context;
    struct log_header header;
    if (!editing->editor->goes_on(editing->editor->context) ||
        !log_header_read(&header, document, error))
        return false;
    editing->has_changed = false;
    editing->builder.run = header.place.run;
    bool ok = log_document_visit(
        document, (struct log_visitor){.visit = copy_point, .context = editing}, error);
    header.edits++;
    bson_t *edited = log_builder_finish(&editing->builder, &header);
    if (ok && editing->has_changed) {
        struct mongo_statement statement = {
            .document =
                BCON_NEW("q", "{", "_id", BCON_UTF8(document_text(document, "_id")), "edits",
                         BCON_INT64(header.edits - 1), "}", "u", BCON_DOCUMENT(edited))};
        ok = mongo_try_one(editing->link, MONGO_UPDATE, COLLECTION_LOG, &statement, error) &&
             (statement.outcome != MONGO_REFUSED ||
              FAIL(error, "MongoDB refuses a document of the log: %s", statement.cause));
        editing->was_raced = editing->was_raced || statement.outcome != MONGO_APPLIED;
    }
    bson_destroy(edited);
    return ok;
}

bool log_edit(struct mongo_link *link, const struct log_editor *editor, struct error *error) {
    struct editing editing = {.link = link, .editor = editor, .was_raced = true};
    bool ok = true;
    while (ok && editing.was_raced) {
        editing.was_raced = false;
        ok = mongo_find(link, COLLECTION_LOG,
                        BCON_NEW("_id", "{", "$gt", "", "}", "first", "{", "$lte",
                                 BCON_UTF8(editor->device), "}", "last", "{", "$gte",
                                 BCON_UTF8(editor->device), "}"),
                        BCON_NEW("hint", INDEX_DEVICES, "batchSize", BCON_INT32(DOCUMENTS_AT_ONCE)),
                        edit_document, &editing, error);
    }
    return ok;
}
