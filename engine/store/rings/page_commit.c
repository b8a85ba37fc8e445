#include "engine/store/rings/page_commit.h"

struct mongo_statement *page_commit_at(const struct page_commit *commit, size_t index) {
    return (struct mongo_statement *)(void *)commit->statements.data + index;
}

/* Takes the document over. */
static bool add(struct page_commit *commit, bson_t *document, void *owner, struct error *error) {
    struct mongo_statement statement = {document, owner, MONGO_UNKNOWN};
    if (!buffer_append(&commit->statements, &statement, sizeof statement)) {
        bson_destroy(document);
        return FAIL_MEMORY(error);
    }
    commit->count++;
    commit->size += document->len;
    return true;
}

bool page_commit_add(struct page_commit *commit, const struct page_write *write, void *owner,
                     struct error *error) {
    bson_t *document = bson_new();
    /* An update that matches nothing would not end the commit; an insert that collides does. */
    if (commit->in_order && !commit->inserts)
        BCON_APPEND(document, "upsert", BCON_BOOL(true));
    if ((commit->inserts ? page_build_insert : page_build_update)(write, document))
        return add(commit, document, owner, error);
    bson_destroy(document);
    return FAIL(error, "cannot build a page");
}

bool page_commit_add_copy(struct page_commit *commit, const bson_t *page, struct error *error) {
    bson_t *copy = bson_new();
    /* With an _id of its own, so that no late delete of an earlier copy finds it. */
    bson_copy_to_excluding_noinit(page, copy, "_id", NULL);
    return add(commit, copy, NULL, error);
}

bool page_commit_send(struct page_commit *commit, struct error *error) {
    enum mongo_verb verb = commit->inserts ? MONGO_INSERT : MONGO_UPDATE;
    if (commit->in_order)
        verb = commit->inserts ? MONGO_INSERT_IN_ORDER : MONGO_UPDATE_IN_ORDER;
    return commit->count == 0 || mongo_write(commit->link, verb, commit->collection,
                                             page_commit_at(commit, 0), commit->count, error);
}

void page_commit_clear(struct page_commit *commit) {
    while (commit->count > 0)
        bson_destroy(page_commit_at(commit, --commit->count)->document);
    buffer_free(&commit->statements);
    commit->size = 0;
}
