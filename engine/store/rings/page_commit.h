/* The one way in which points reach pages in MongoDB: for a writer's batch, a run of full pages,
 * an import and a resize alike. Pages are added, sent in one go, and then each has an outcome. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/pages/page_write.h"

/* Set the first four and zero the rest. Call page_commit_clear afterwards. */
struct page_commit {
    struct mongo_link *link;
    const char *collection;
    bool inserts;  /* all begin pages that do not exist yet */
    bool in_order; /* all are full pages of one ring, and the first that fails ends the commit */
    struct buffer statements;
    size_t count;
    size_t size;
};

/* The write is not needed afterwards. `owner` comes back with the outcome. */
MUST_USE bool page_commit_add(struct page_commit *commit, const struct page_write *write,
                              void *owner, struct error *error);
/* Inserts a page that was read whole from another collection. */
MUST_USE bool page_commit_add_copy(struct page_commit *commit, const bson_t *page,
                                   struct error *error);
/* False if any outcome is unknown. */
MUST_USE bool page_commit_send(struct page_commit *commit, struct error *error);
struct mongo_statement *page_commit_at(const struct page_commit *commit, size_t index);
/* It can be used again afterwards. */
void page_commit_clear(struct page_commit *commit);
