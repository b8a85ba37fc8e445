#include "engine/memory/assembly.h"

static bool load(struct assembly *assembly, size_t index, struct bytes *piece,
                 struct error *error) {
    struct message message;
    assembly->trouble =
        journal_reader_at(assembly->reader, assembly->parts[index].position, &message);
    if (assembly->trouble != LOOKUP_FOUND)
        return FAIL(error, "part %zu of the file cannot be read from the journal", index + 1);
    *piece = (struct bytes){message.payload, message.payload_size};
    return true;
}

static bool strip(struct assembly *assembly, size_t index, struct wrapping *wrapping,
                  struct bytes *piece, struct error *error) {
    size_t prefix = assembly->parts[index].prefix;
    *piece = (struct bytes){piece->data + prefix, piece->size - prefix};
    return wrapping_strip(wrapping, piece, index + 1 == assembly->count, &assembly->room, error);
}

bool assembly_inspect(struct assembly *assembly, struct assembly_progress *progress,
                      enum wrapping_rule rule, struct error *error) {
    size_t index = progress->inspected;
    struct placed_part *part = &assembly->parts[index];
    struct bytes piece;
    if (!load(assembly, index, &piece, error))
        return false;
    if (index == 0)
        part->prefix = (uint32_t)wrapping_open(&progress->wrapping, rule, piece.data, piece.size,
                                               progress->declared);
    part->wrapping = progress->wrapping;
    if (!strip(assembly, index, &progress->wrapping, &piece, error))
        return false;
    inspection_feed(&progress->inspection, piece.data, piece.size);
    part->end = progress->inspection.size;
    progress->inspected++;
    return true;
}

static size_t part_holding(const struct assembly *assembly, int64_t offset) {
    size_t low = 0;
    for (size_t high = assembly->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (assembly->parts[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool assembly_read(void *context, int64_t offset, size_t size, struct buffer *out,
                   struct error *error) {
    struct assembly *assembly = context;
    for (size_t i = part_holding(assembly, offset); size > 0 && i < assembly->count; i++) {
        struct wrapping wrapping = assembly->parts[i].wrapping;
        struct bytes piece;
        if (!load(assembly, i, &piece, error) || !strip(assembly, i, &wrapping, &piece, error))
            return false;
        size_t left = (size_t)(assembly->parts[i].end - offset);
        size_t taken = MIN_OF(size, left);
        if (taken > 0 && !buffer_append(out, piece.data + piece.size - left, taken))
            return FAIL_MEMORY(error);
        offset += (int64_t)taken;
        size -= taken;
    }
    return size == 0 || FAIL(error, "the file is shorter than its point says");
}
