#include "engine/query/file.h"

#include "base/text.h"
#include "engine/memory/retrieval.h"

struct search {
    struct retrieval *retrieval;
    struct file_piece *piece;
    char id[FILE_ID_LENGTH + 1];
    uint64_t position;
    bool found;
};

static bool pass_other(void *context, const struct file_reference *file) {
    struct search *search = context;
    struct file_piece *piece = search->piece;
    if (strcmp(file->id_text, search->id) != 0)
        return true;
    piece->facts.size = file->size;
    text_format(piece->facts.media_type, MEDIA_TYPE_SIZE, "%s", file->media_type);
    text_format(piece->facts.sha256, SHA256_TEXT_SIZE, "%s", file->sha256);
    struct file_source source;
    struct error error;
    size_t size = file_piece_size(piece);
    piece->bytes.size = 0;
    search->found =
        retrieval_find(search->retrieval, search->position, file, &source, &error) ==
            LOOKUP_FOUND &&
        (size == 0 || file_source_read(&source, piece->offset, size, &piece->bytes, &error));
    return false;
}

/* If the journal has let go of the file meanwhile, MongoDB has it. */
static bool find_waiting(const struct query_sources *sources, struct file_piece *piece) {
    const struct buffer *points = &sources->block.points;
    struct retrieval retrieval;
    struct search search = {&retrieval, piece};
    retrieval_init(&retrieval, sources->waiting_files);
    file_id_format(&piece->id, search.id);
    for (size_t at = 0; at < points->size; at += pending_size(pending_at(points, at))) {
        search.position = pending_at(points, at)->position;
        if (!row_visit_files(pending_at(points, at)->row, pass_other, &search))
            break;
    }
    retrieval_clear(&retrieval);
    return search.found;
}

bool file_find(const struct query_sources *sources, struct file_piece *piece, struct error *error) {
    return (sources->block.count > 0 && find_waiting(sources, piece)) ||
           media_fetch(sources->link, sources->file_cache, piece, error);
}
