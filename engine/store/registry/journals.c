#include "engine/store/registry/journals.h"

#include "base/clock.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

bool journals_announce(struct mongo_link *link, uint64_t journal, uint64_t checkpoint,
                       struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(journal, id);
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_JOURNALS,
                           BCON_NEW("q", "{", "_id", BCON_UTF8(id), "}", "upsert", BCON_BOOL(true),
                                    "u", "{", "$max", "{", "released",
                                    BCON_INT64((int64_t)checkpoint), "}", "$set", "{", "time",
                                    BCON_DATE_TIME(clock_wall_ms()), "}", "}"),
                           error);
}

static bool note_released(void *journals, const bson_t *document, struct error *error) {
    const char *id = document_text(document, "_id");
    uint64_t journal;
    return !id || !journal_id_parse(id, &journal) ||
           marks_set(journals, journal, (uint64_t)document_integer(document, "released", 0)) ||
           FAIL_MEMORY(error);
}

bool journals_look_up(struct mongo_link *link, struct marks *journals, struct error *error) {
    if (journals->count == 0)
        return true;
    bson_t ids = BSON_INITIALIZER;
    for (size_t i = 0; i < journals->count; i++) {
        char id[JOURNAL_ID_SIZE];
        journal_id_format(journals->list[i].journal, id);
        journals->list[i].position = 0;
        BCON_APPEND(&ids, INDEX_KEY(i), BCON_UTF8(id));
    }
    bool ok =
        mongo_find(link, COLLECTION_JOURNALS, BCON_NEW("_id", "{", "$in", BCON_ARRAY(&ids), "}"),
                   NULL, note_released, journals, error);
    bson_destroy(&ids);
    return ok;
}
