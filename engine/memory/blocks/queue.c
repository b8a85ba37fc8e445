#include "engine/memory/blocks/queue.h"

#include "schema/packed/packed.h"
#include <assert.h>

enum { CHUNK_SMALLEST = 256, CHUNK_LARGEST = 4096, MALLOC_OVERHEAD = 16, SQUEEZE_FEWEST = 8 };

/* A packed chunk has only headers up to `used`, and then their rows as packed columns. */
struct chunk {
    struct chunk *next;
    uint32_t first; /* the points before this offset are dropped */
    uint32_t used;
    uint32_t capacity;
    uint32_t rows_size; /* unpacked; 0 unless the chunk is packed */
    uint8_t data[];
};

static const struct pending *point_in(const struct chunk *chunk, size_t offset) {
    return (const struct pending *)(chunk->data + offset);
}

static size_t chunk_memory(const struct chunk *chunk) {
    return MALLOC_OVERHEAD + sizeof *chunk + chunk->capacity;
}

static size_t stride_at(const struct chunk *chunk, size_t offset) {
    return chunk->rows_size ? sizeof(struct pending) : pending_size(point_in(chunk, offset));
}

static size_t chunk_size(const struct chunk *chunk) {
    return chunk->used - chunk->first + chunk->rows_size;
}

static bool add_chunk(struct point_queue *queue, size_t point_size) {
    /* Chunks grow with the queue, so that a fleet of slow devices wastes little. */
    size_t target = MIN_OF(CHUNK_SMALLEST + (size_t)queue->loose * point_size / 4, CHUNK_LARGEST);
    size_t capacity = MAX_OF(point_size, target - target % point_size);
    struct chunk *chunk = malloc(sizeof *chunk + capacity);
    if (!chunk)
        return false;
    *chunk = (struct chunk){.capacity = (uint32_t)capacity};
    *(queue->newest ? &queue->newest->next : &queue->oldest) = chunk;
    queue->newest = chunk;
    queue->memory += chunk_memory(chunk);
    return true;
}

bool queue_push(struct point_queue *queue, const struct pending *header, const uint8_t *row) {
    size_t size = sizeof *header + row_size(row);
    if ((queue->newest == queue->settled || queue->newest->capacity - queue->newest->used < size) &&
        !add_chunk(queue, size))
        return false;
    uint8_t *at = queue->newest->data + queue->newest->used;
    memcpy(at, header, sizeof *header);
    memcpy(at + sizeof *header, row, row_size(row));
    queue->newest->used += (uint32_t)size;
    queue->count++;
    queue->loose++;
    queue->size += size;
    /* A fleet's devices take turns, so this one's next point would find its place cold. */
    if (queue->newest->capacity - queue->newest->used >= size) {
        __builtin_prefetch(at + size + size / 2, 1);
        __builtin_prefetch(at + 2 * size - 1, 1);
    }
    return true;
}

static struct chunk *pack_chunks(const struct chunk *chunk, size_t count) {
    struct buffer headers = {0};
    struct buffer rows = {0};
    struct buffer packed = {0};
    bool ok = true;
    for (; ok && chunk; chunk = chunk->next)
        for (size_t at = chunk->first; ok && at < chunk->used; at += stride_at(chunk, at)) {
            const struct pending *point = point_in(chunk, at);
            ok = buffer_append(&headers, point, sizeof *point) &&
                 buffer_append(&rows, point->row, row_size(point->row));
        }
    struct chunk *result = NULL;
    if (ok && headers.data && packed_write(&rows, count, &packed) &&
        (result = malloc(sizeof *result + headers.size + packed.size))) {
        *result = (struct chunk){.used = (uint32_t)headers.size,
                                 .capacity = (uint32_t)(headers.size + packed.size),
                                 .rows_size = (uint32_t)rows.size};
        memcpy(result->data, headers.data, headers.size);
        memcpy(result->data + headers.size, packed.data, packed.size);
    }
    buffer_free(&headers);
    buffer_free(&rows);
    buffer_free(&packed);
    return result;
}

static void free_first(struct point_queue *queue, struct chunk **link) {
    struct chunk *chunk = *link;
    *link = chunk->next;
    queue->recent = queue->recent == chunk ? NULL : queue->recent;
    queue->memory -= chunk_memory(chunk);
    free(chunk);
}

void queue_squeeze(struct point_queue *queue) {
    if (queue->loose < MAX_OF(SQUEEZE_FEWEST, queue->count / 6))
        return;
    struct chunk **loose = queue->settled ? &queue->settled->next : &queue->oldest;
    /* Points that cannot be packed stay as they are, and are not tried again. */
    struct chunk *packed = pack_chunks(*loose, (size_t)queue->loose);
    if (packed) {
        while (*loose)
            free_first(queue, loose);
        queue->newest = *loose = packed;
        queue->memory += chunk_memory(packed);
    }
    queue->settled = queue->newest;
    queue->loose = 0;
}

const struct pending *queue_oldest(const struct point_queue *queue) {
    return point_in(queue->oldest, queue->oldest->first);
}

/* Appends the points whose headers lie from `first` up to `end`. */
static bool unpack(const struct chunk *chunk, size_t first, size_t end, struct buffer *points) {
    const size_t header = sizeof(struct pending);
    struct buffer rows = {0};
    struct error error;
    bool ok = packed_read(chunk->data + chunk->used, chunk->capacity - chunk->used,
                          chunk->used / header, first / header, &rows, &error);
    const uint8_t *row = rows.data;
    for (size_t at = first; ok && at < end; at += header, row += row_size(row))
        ok = buffer_append(points, chunk->data + at, header) &&
             buffer_append(points, row, row_size(row));
    buffer_free(&rows);
    return ok;
}

static bool copy_span(const struct chunk *chunk, size_t first, size_t end, struct buffer *points) {
    return chunk->rows_size ? unpack(chunk, first, end, points)
                            : buffer_append(points, chunk->data + first, end - first);
}

bool queue_copy(const struct point_queue *queue, int64_t most, size_t size_max,
                struct buffer *points) {
    if (most > 0 && queue->count > 0 &&
        !buffer_reserve(points, MIN_OF(size_max, (queue->size / (size_t)queue->count + 1) *
                                                     (size_t)MIN_OF(most, queue->count))))
        return false;
    for (const struct chunk *chunk = queue->oldest; chunk && most > 0 && points->size < size_max;
         chunk = chunk->next) {
        size_t end = chunk->first;
        for (; end < chunk->used && most > 0; most--)
            end += stride_at(chunk, end);
        if (!copy_span(chunk, chunk->first, end, points))
            return false;
    }
    return true;
}

bool queue_copy_newest(const struct point_queue *queue, size_t size_max, struct buffer *points,
                       int64_t *count) {
    struct point_queue rest = *queue;
    for (; rest.size > size_max && rest.oldest->next; rest.oldest = rest.oldest->next)
        rest.size -= chunk_size(rest.oldest);
    if (!queue_copy(&rest, rest.count, SIZE_MAX, points))
        return false;
    assert(points->data || points->size == 0);
    *count = 0;
    for (size_t at = 0; at < points->size; at += pending_size(pending_at(points, at)))
        ++*count;
    return true;
}

bool queue_copy_after(struct point_queue *queue, uint64_t mark, size_t size_max,
                      struct buffer *points) {
    for (struct chunk *chunk = queue->recent ? queue->recent : queue->oldest;
         chunk && points->size < size_max; chunk = chunk->next) {
        size_t first = chunk->first;
        while (first < chunk->used && pending_mark(point_in(chunk, first)) <= mark)
            first += stride_at(chunk, first);
        if (first < chunk->used && !copy_span(chunk, first, chunk->used, points))
            return false;
        queue->recent = chunk;
    }
    return true;
}

void queue_drop_through(struct point_queue *queue, uint64_t mark) {
    while (queue->oldest && pending_mark(queue_oldest(queue)) <= mark) {
        struct chunk *chunk = queue->oldest;
        size_t stride = stride_at(chunk, chunk->first);
        chunk->first += (uint32_t)stride;
        queue->size -= stride;
        queue->count--;
        queue->loose = MIN_OF(queue->loose, queue->count);
        if (chunk->first < chunk->used)
            continue;
        queue->size -= chunk->rows_size;
        if (chunk == queue->settled)
            queue->settled = NULL;
        if (chunk == queue->newest)
            queue->newest = NULL;
        free_first(queue, &queue->oldest);
    }
}
