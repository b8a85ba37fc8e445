#include "cli/import/sorter.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { RUN_SIZE = 8 * 1024 * 1024, MAPPED_SIZE_MAX = 8 * 1024 * 1024 };

/* In the spool, an entry's bytes follow this, without `offset`. */
struct key {
    int64_t time;
    uint32_t group;
    uint32_t size;
    size_t offset;
};

#define STORED_KEY_SIZE offsetof(struct key, offset)

struct run {
    struct key next; /* its offset is that of its bytes in the spool */
    size_t end;
};

static int compare(const struct key *a, const struct key *b) {
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int by_key(const void *a, const void *b) {
    return compare(a, b);
}

/* Mostly each group's times rise, and then it is enough to deal the keys out by group. False if
 * that has not sorted them. */
static bool sort_by_counting(struct key *keys, size_t count) {
    uint32_t least = UINT32_MAX;
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN_OF(least, keys[i].group);
        greatest = MAX_OF(greatest, keys[i].group);
    }
    size_t *places = calloc((size_t)(greatest - least) + 2, sizeof *places);
    struct key *copy = reallocarray(NULL, count, sizeof *copy);
    bool is_sorted = places && copy;
    if (is_sorted) {
        memcpy(copy, keys, count * sizeof *copy);
        for (size_t i = 0; i < count; i++)
            places[copy[i].group - least + 1]++;
        for (size_t group = 0; group < greatest - least; group++)
            places[group + 1] += places[group];
        for (size_t i = 0; i < count; i++)
            keys[places[copy[i].group - least]++] = copy[i];
    }
    for (size_t i = 1; is_sorted && i < count; i++)
        is_sorted = compare(&keys[i - 1], &keys[i]) < 0;
    free(copy);
    free(places);
    return is_sorted;
}

static bool write_run(struct sorter *sorter, struct error *error) {
    struct key *keys = (struct key *)(void *)sorter->index.data;
    size_t count = sorter->index.size / sizeof *keys;
    if (count == 0)
        return true;
    if (sorter->is_unsorted && !sort_by_counting(keys, count))
        qsort(keys, count, sizeof *keys, by_key);
    struct run run = {.next.offset = sorter->spool.size};
    bool ok = sorter->spool.file || scratch_open(&sorter->spool, error);
    for (size_t i = 0; ok && i < count; i++)
        ok =
            scratch_write(&sorter->spool, &keys[i], STORED_KEY_SIZE, error) &&
            scratch_write(&sorter->spool, sorter->bytes.data + keys[i].offset, keys[i].size, error);
    run.end = sorter->spool.size;
    sorter->bytes.size = sorter->index.size = 0;
    sorter->is_unsorted = false;
    return ok && (buffer_append(&sorter->runs, &run, sizeof run) || FAIL_MEMORY(error));
}

bool sorter_add(struct sorter *sorter, struct sorted_entry entry, struct error *error) {
    struct key key = {
        .time = entry.time, .group = entry.group, .size = entry.size, .offset = sorter->bytes.size};
    sorter->is_unsorted =
        sorter->is_unsorted ||
        (sorter->index.size > 0 &&
         compare((const void *)(sorter->index.data + sorter->index.size - sizeof key), &key) > 0);
    if (!buffer_append(&sorter->bytes, entry.bytes, entry.size) ||
        !buffer_append(&sorter->index, &key, sizeof key))
        return FAIL_MEMORY(error);
    return sorter->bytes.size + sorter->index.size < RUN_SIZE || write_run(sorter, error);
}

/* False at the run's end. */
static bool advance(const struct sorter *sorter, struct run *run) {
    size_t at = run->next.offset + run->next.size;
    if (at == run->end)
        return false;
    memcpy(&run->next, sorter->spool.bytes + at, STORED_KEY_SIZE);
    run->next.offset = at + STORED_KEY_SIZE;
    return true;
}

static void sift_down(struct run *heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && compare(&heap[child + 1].next, &heap[child].next) < 0;
        if (compare(&heap[at].next, &heap[child].next) <= 0)
            return;
        struct run held = heap[at];
        heap[at] = heap[child];
        heap[child] = held;
    }
}

bool sorter_read(struct sorter *sorter, sorted_visitor *visit, void *context, struct error *error) {
    if (!write_run(sorter, error) || !scratch_map(&sorter->spool, error))
        return false;
    buffer_free(&sorter->bytes);
    buffer_free(&sorter->index);
    struct run *heap = (struct run *)(void *)sorter->runs.data;
    size_t count = sorter->runs.size / sizeof *heap;
    size_t mapped = 0;
    for (size_t i = count; i-- > 0;) {
        (void)advance(sorter, &heap[i]);
        sift_down(heap, count, i);
    }
    while (count > 0) {
        struct key key = heap->next;
        if (!visit(context,
                   &(struct sorted_entry){.time = key.time,
                                          .group = key.group,
                                          .size = key.size,
                                          .bytes = sorter->spool.bytes + key.offset},
                   error))
            return false;
        if (!advance(sorter, heap))
            *heap = heap[--count];
        sift_down(heap, count, 0);
        /* What has been read would otherwise count as the process's memory. */
        if ((mapped += STORED_KEY_SIZE + key.size) > MAPPED_SIZE_MAX) {
            (void)madvise((void *)sorter->spool.bytes, sorter->spool.size, MADV_DONTNEED);
            mapped = 0;
        }
    }
    return true;
}

void sorter_free(struct sorter *sorter) {
    buffer_free(&sorter->bytes);
    buffer_free(&sorter->index);
    buffer_free(&sorter->runs);
    scratch_close(&sorter->spool);
}
