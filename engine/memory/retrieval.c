#include "engine/memory/retrieval.h"

#include "schema/media/file_row.h"

/* In `files`, each file's bytes follow this. */
struct heading {
    char sha256[SHA256_TEXT_SIZE];
    size_t size;
};

struct collecting {
    struct retrieval *retrieval;
    const uint8_t *bytes;
};

void retrieval_init(struct retrieval *retrieval, const struct retrieval_sources *sources) {
    *retrieval = (struct retrieval){sources};
    journal_reader_init(&retrieval->reader, retrieval->sources->journal, 0,
                        retrieval->sources->log);
}

void retrieval_clear(struct retrieval *retrieval) {
    journal_reader_close(&retrieval->reader);
    buffer_free(&retrieval->assembly.room);
    buffer_free(&retrieval->parts);
    buffer_free(&retrieval->files);
    retrieval_init(retrieval, retrieval->sources);
}

static bool collect_file(void *context, const struct file_reference *file) {
    struct collecting *collecting = context;
    struct heading heading = {.size = (size_t)file->size};
    const uint8_t *bytes = collecting->bytes;
    memcpy(heading.sha256, file->sha256, sizeof heading.sha256);
    collecting->bytes += heading.size;
    return buffer_append(&collecting->retrieval->files, &heading, sizeof heading) &&
           buffer_append(&collecting->retrieval->files, bytes, heading.size);
}

static bool collect_point(void *retrieval, const struct point *point) {
    return row_visit_files(point->row, collect_file, &(struct collecting){retrieval, point->files});
}

static const uint8_t *search_from(struct retrieval *retrieval, size_t at, const char *sha256) {
    for (struct heading heading; at < retrieval->files.size; at += heading.size) {
        memcpy(&heading, retrieval->files.data + at, sizeof heading);
        at += sizeof heading;
        if (strcmp(heading.sha256, sha256) == 0) {
            retrieval->next = at + heading.size;
            return retrieval->files.data + at;
        }
    }
    return NULL;
}

static bool decode_again(struct retrieval *retrieval, const struct message *message,
                         const char *sha256) {
    struct decode_result result;
    struct types *types;
    bool ok = true;
    retrieval->files.size = retrieval->next = 0;
    prototypes_hold(retrieval->sources->prototypes);
    /* The point may have come from earlier types. */
    for (size_t age = 0; ok && !search_from(retrieval, 0, sha256) &&
                         (types = catalog_keep_earlier(retrieval->sources->catalog, age));
         age++) {
        retrieval->files.size = 0;
        ok = decode_message(
            types, message,
            &(struct point_sink){collect_point, retrieval,
                                 prototypes_for_sink(retrieval->sources->prototypes)},
            &result);
        types_release(types);
    }
    prototypes_release(retrieval->sources->prototypes);
    retrieval->next = 0;
    return ok;
}

static enum lookup find_in_message(struct retrieval *retrieval, uint64_t position,
                                   const struct file_reference *file, struct file_source *source,
                                   struct error *error) {
    if (retrieval->decoded != position) {
        struct message message;
        enum lookup found = journal_reader_at(&retrieval->reader, position, &message);
        if (found != LOOKUP_FOUND)
            return found;
        /* Any other way of sending a file takes more bytes than the file. */
        source->bytes = message.payload;
        if ((int64_t)message.payload_size == file->size)
            return LOOKUP_FOUND;
        retrieval->decoded = decode_again(retrieval, &message, file->sha256) ? position : 0;
        if (retrieval->decoded == 0)
            return LOOKUP_TRY_LATER;
    }
    if ((source->bytes = search_from(retrieval, retrieval->next, file->sha256)) ||
        (source->bytes = search_from(retrieval, 0, file->sha256)))
        return LOOKUP_FOUND;
    error_set(error, "the types have changed, and now give no such file for the message");
    return LOOKUP_GONE;
}

enum lookup retrieval_find(struct retrieval *retrieval, uint64_t position,
                           const struct file_reference *file, struct file_source *source,
                           struct error *error) {
    error_set(error, "the file cannot be read from the journal");
    *source = (struct file_source){NULL, assembly_read, &retrieval->assembly};
    enum lookup found =
        uploads_copy_parts(retrieval->sources->uploads, position, &retrieval->parts);
    retrieval->assembly = (struct assembly){
        &retrieval->reader, (struct placed_part *)(void *)retrieval->parts.data,
        retrieval->parts.size / sizeof(struct placed_part), retrieval->assembly.room};
    return found == LOOKUP_GONE ? find_in_message(retrieval, position, file, source, error) : found;
}
