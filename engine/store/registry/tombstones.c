#include "engine/store/registry/tombstones.h"

#include "engine/store/registry/journals.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

bool tombstones_add(struct mongo_link *link, const char *device, const struct marks *marks,
                    struct error *error) {
    bson_t *tombstone = BCON_NEW("device", BCON_UTF8(device));
    if (marks->count > 0 && marks_append(marks, tombstone, "marks"))
        return mongo_write_one(link, MONGO_INSERT, COLLECTION_TOMBSTONES, tombstone, error);
    bson_destroy(tombstone);
    return marks->count == 0 || FAIL_MEMORY(error);
}

static bool read_marks(const bson_t *tombstone, struct marks *marks, struct error *error) {
    bson_t stored;
    return !document_child(tombstone, "marks", &stored) || marks_read(marks, &stored, error) ||
           FAIL(error, "the marks of a tombstone cannot be read");
}

struct search {
    tombstone_visitor *visit;
    void *context;
};

static bool pass_on(void *context, const bson_t *tombstone, struct error *error) {
    const struct search *search = context;
    struct marks marks = {0};
    bool ok = read_marks(tombstone, &marks, error);
    if (ok)
        search->visit(search->context, document_text(tombstone, "device"), &marks);
    marks_free(&marks);
    return ok;
}

bool tombstones_find(struct mongo_link *link, const bson_t *devices, tombstone_visitor *visit,
                     void *context, struct error *error) {
    return bson_empty(devices) ||
           mongo_find(link, COLLECTION_TOMBSTONES,
                      BCON_NEW("device", "{", "$in", BCON_ARRAY(devices), "}"), NULL, pass_on,
                      &(struct search){visit, context}, error);
}

static bool delete_if_spent(void *link, const bson_t *tombstone, struct error *error) {
    struct marks marks = {0};
    struct marks released = {0};
    bson_iter_t id;
    bool ok = read_marks(tombstone, &marks, error) &&
              (marks_copy(&released, &marks) || FAIL_MEMORY(error)) &&
              journals_look_up(link, &released, error);
    bool is_spent = ok && bson_iter_init_find(&id, tombstone, "_id");
    for (size_t i = 0; is_spent && i < marks.count; i++)
        is_spent = marks.list[i].position <= marks_get(&released, marks.list[i].journal);
    marks_free(&marks);
    marks_free(&released);
    return is_spent
               ? mongo_write_one(
                     link, MONGO_DELETE, COLLECTION_TOMBSTONES,
                     BCON_NEW("q", "{", "_id", BCON_ITER(&id), "}", "limit", BCON_INT32(1)), error)
               : ok;
}

bool tombstones_sweep(struct mongo_link *link, struct error *error) {
    return mongo_find(link, COLLECTION_TOMBSTONES, bson_new(), NULL, delete_if_spent, link, error);
}
