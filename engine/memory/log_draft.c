#include "engine/memory/log_draft.h"

#include "base/clock.h"
#include "schema/pages/collections.h"

#include <stdalign.h>
#include <stdlib.h>

struct group {
    struct device_identity device; /* but for its texts */
    size_t points_size;
    char texts[]; /* its id, gateway, source, type and tags */
};

static const char *text_after_this(const char *text) {
    return text + strlen(text) + 1;
}

bool log_draft_add(struct log_draft *draft, const struct device_identity *device,
                   const struct buffer *points) {
    size_t offset = (draft->groups.size + alignof(struct group) - 1) / alignof(struct group) *
                    alignof(struct group);
    const char *const texts[] = {device->id, device->gateway, device->source, device->type,
                                 device->tags};
    size_t size = sizeof(struct group) + points->size;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += strlen(texts[i]) + 1;
    if (!buffer_reserve(&draft->groups, offset - draft->groups.size + size) ||
        !buffer_append(&draft->offsets, &offset, sizeof offset))
        return false;
    struct group *group = (struct group *)(void *)(draft->groups.data + offset);
    *group = (struct group){.device = *device, .points_size = points->size};
    char *at = group->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        at = stpcpy(at, texts[i]) + 1;
    memcpy(at, points->data, points->size);
    draft->groups.size = offset + size;
    return true;
}

static const struct group *group_at(const struct log_draft *draft, size_t offset) {
    return (const struct group *)(void *)(draft->groups.data + offset);
}

static int by_device(const void *left, const void *right, void *draft) {
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    int order = strcmp(group_at(draft, a)->texts, group_at(draft, b)->texts);
    return order ? order : (a > b) - (a < b);
}

/* The room for it has been reserved. */
static void close_document(struct log_draft *draft, struct log_builder *builder) {
    struct log_header header = {.place = {.run = builder->run, .offset = draft->end},
                                .broker = draft->broker,
                                .time_ms = clock_wall_ms()};
    draft->points += (int64_t)builder->count;
    bson_t *document = log_builder_finish(builder, &header);
    memcpy(draft->documents.data + draft->documents.size, &document, sizeof(bson_t *));
    draft->documents.size += sizeof(bson_t *);
    draft->end = header.end;
}

static void add_group(struct log_draft *draft, struct log_builder *builder,
                      const struct group *group) {
    struct device_identity device = group->device;
    struct log_type type;
    struct log_point point = {
        .device = group->texts, .gateway = text_after_this(group->texts), .type = &type};
    point.source = text_after_this(point.gateway);
    device.type = text_after_this(point.source);
    point.tags = text_after_this(device.type);
    log_type_fill(&type, &device);
    const struct buffer points = {.data = (uint8_t *)text_after_this(point.tags),
                                  .size = group->points_size};
    for (size_t at = 0; at < points.size; at += pending_size(pending_at(&points, at))) {
        const struct pending *pending = pending_at(&points, at);
        point.journal = lineage_id_at(draft->lineage, pending->position);
        point.mark = pending_mark(pending);
        point.via = pending->gateway;
        point.arrival_ms = (int64_t)pending->arrival_ms;
        point.occurrence = pending->occurrence;
        point.may_repeat = pending->may_repeat;
        point.has_other_source = !pending->is_of_first_source;
        point.row = pending->row;
        draft->mark = MAX_OF(draft->mark, point.mark);
        log_builder_add(builder, &point);
        point.tags = "";
        if (log_builder_is_full(builder))
            close_document(draft, builder);
    }
}

bool log_draft_seal(struct log_draft *draft) {
    size_t *offsets = (size_t *)(void *)draft->offsets.data;
    size_t count = draft->offsets.size / sizeof *offsets;
    if (count == 0)
        return true;
    /* There are no more documents than points. */
    if (!buffer_reserve(&draft->documents,
                        draft->groups.size / sizeof(struct pending) * sizeof(bson_t *)))
        return false;
    struct log_builder builder = {.run = draft->lineage->starts[draft->lineage->count - 1].id};
    qsort_r(offsets, count, sizeof *offsets, by_device, draft);
    for (size_t i = 0; i < count; i++)
        add_group(draft, &builder, group_at(draft, offsets[i]));
    if (builder.count > 0)
        close_document(draft, &builder);
    draft->groups.size = draft->offsets.size = 0;
    return true;
}

static bson_t **documents_of(const struct log_draft *draft) {
    return (bson_t **)(void *)draft->documents.data;
}

static void drop_documents(struct log_draft *draft, size_t count) {
    for (size_t i = 0; i < count; i++)
        bson_destroy(documents_of(draft)[i]);
    buffer_drop_front(&draft->documents, count * sizeof(bson_t *));
}

/* In order, so that a broker's death leaves no gap. A duplicate is from an earlier try, and ends
 * the command. */
bool log_draft_insert(struct log_draft *draft, struct mongo_link *link, struct error *error) {
    enum { AT_ONCE = 256 };
    bool ok = true;
    while (ok && draft->documents.size > 0) {
        size_t count = MIN_OF(draft->documents.size / sizeof(bson_t *), AT_ONCE);
        struct mongo_statement *statements = calloc(count, sizeof *statements);
        if (!statements)
            return FAIL_MEMORY(error);
        for (size_t i = 0; i < count; i++)
            statements[i].document = documents_of(draft)[i];
        ok = mongo_write(link, MONGO_INSERT_IN_ORDER, COLLECTION_LOG, statements, count, error);
        for (size_t i = 0; ok && i < count; i++) {
            ok = statements[i].outcome != MONGO_REFUSED ||
                 FAIL(error, "it refuses the log: %s", statements[i].cause);
            count = statements[i].outcome == MONGO_DUPLICATE ? i + 1 : count;
        }
        drop_documents(draft, ok ? count : 0);
        free(statements);
    }
    return ok;
}

void log_draft_clear(struct log_draft *draft) {
    drop_documents(draft, draft->documents.size / sizeof(bson_t *));
    buffer_free(&draft->documents);
    buffer_free(&draft->groups);
    buffer_free(&draft->offsets);
    draft->points = 0;
}
