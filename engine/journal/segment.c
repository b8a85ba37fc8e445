#include "engine/journal/segment.h"

#include "base/file.h"
#include "base/thread.h"
#include "engine/journal/position.h"
#include "engine/journal/record.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool segment_remove_file(const struct folder *folder, uint64_t number, struct error *error) {
    char name[SEGMENT_NAME_SIZE];
    folder_segment_name(folder, number, name);
    return unlinkat(folder->fd, name, 0) == 0 || errno == ENOENT ||
           FAIL_SYSTEM(error, errno, "cannot remove %s/%s", folder->path, name);
}

/* Returns 0 or an errno value. */
static int allocate(struct segment *segment, bool maps) {
    int result = posix_fallocate(segment->fd, 0, (off_t)segment->size);
    if (result != 0 || !maps)
        return result;
    if (!(segment->map = file_map(segment->fd, segment->size)))
        return errno;
    /* Spares the appender these faults. MAP_POPULATE would read ahead. */
    size_t step = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < segment->size; at += step)
        (void)*(volatile uint8_t *)(segment->map + at);
    return 0;
}

struct segment *segment_create(const struct folder *folder, uint64_t number, size_t size, bool maps,
                               struct error *error) {
    struct segment *segment = calloc(1, sizeof *segment);
    if (!segment) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    segment->number = number;
    segment->size = size;
    segment->map_lock = MUTEX_INIT;
    segment->fd = folder_open_segment(folder, number, O_RDWR | O_CREAT | O_EXCL);
    int result = segment->fd < 0 ? errno : allocate(segment, maps && folder->maps_safely);
    if (result == 0)
        return segment;
    /* A file that cannot be removed holds only zeros, and goes at the next start. */
    if (segment->fd >= 0 && !segment_remove_file(folder, number, error))
        result = errno;
    error_set_system(error, result, "cannot add a file to %s", folder->path);
    file_close(segment->fd);
    free(segment);
    return NULL;
}

/* The offset behind the last byte that is not zero, or -1. */
static off_t find_used_size(int fd) {
    uint8_t chunk[16384];
    off_t end = lseek(fd, 0, SEEK_END);
    while (end > 0) {
        size_t count = (size_t)MIN_OF(end, (off_t)sizeof chunk);
        if (file_read_at(fd, chunk, count, end - (off_t)count) != (ssize_t)count)
            return -1;
        for (; count > 0; count--, end--)
            if (chunk[count - 1] != 0)
                return end;
    }
    return end;
}

size_t segment_disk_size(int fd, size_t fallback) {
    enum { BLOCK_UNIT = 512 };
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_blocks > 0
               ? (size_t)MIN_OF((int64_t)file.st_blocks * BLOCK_UNIT, (int64_t)fallback)
               : fallback;
}

static bool has_trailer(int fd, off_t used) {
    char last[TRAILER_SIZE];
    return used >= TRAILER_SIZE &&
           file_read_at(fd, last, sizeof last, used - TRAILER_SIZE) == TRAILER_SIZE &&
           memcmp(last, COMPACTED_TRAILER, sizeof last) == 0;
}

struct segment *segment_adopt(const struct folder *folder, uint64_t number, struct error *error) {
    int fd = folder_open_segment(folder, number, O_RDWR);
    off_t used = fd < 0 ? -1 : find_used_size(fd);
    used = MIN_OF(used, (off_t)position_offset(UINT64_MAX));
    struct segment *segment = NULL;
    /* The sync covers what a killed process left in the page cache. */
    if (used >= 0 && ftruncate(fd, used) == 0 && fdatasync(fd) == 0)
        segment = calloc(1, sizeof *segment);
    if (segment) {
        bool is_compacted = has_trailer(fd, used);
        *segment = (struct segment){.number = number,
                                    .size = is_compacted ? segment_disk_size(fd, (size_t)used)
                                                         : (size_t)used,
                                    .end = (size_t)used - (is_compacted ? TRAILER_SIZE : 0),
                                    .sealed = true,
                                    .is_closed = true,
                                    .is_compacted = is_compacted,
                                    .fd = -1,
                                    .map_lock = MUTEX_INIT};
    } else {
        char name[SEGMENT_NAME_SIZE];
        int cause = errno;
        folder_segment_name(folder, number, name);
        error_set_system(error, cause, "cannot open %s/%s for reading and writing", folder->path,
                         name);
    }
    file_close(fd);
    return segment;
}

static bool write_unmapped(const struct segment *segment, size_t offset, uint64_t seed,
                           const struct message *message, size_t size) {
    uint8_t *record = malloc(size);
    if (!record)
        return false;
    record_write(record, size, seed, message);
    bool ok = file_write_at(segment->fd, record, size, (off_t)offset);
    free(record);
    return ok;
}

static bool sync_file(const struct folder *folder, struct segment *segment, struct error *error) {
    if (fdatasync(segment->fd) != 0 || (!segment->is_listed && fsync(folder->fd) != 0))
        return FAIL_SYSTEM(error, errno, "cannot sync the journal");
    segment->is_listed = true;
    return true;
}

bool segment_append(const struct folder *folder, struct segment *segment,
                    const struct message *message, size_t record_size, bool sync,
                    struct error *error) {
    size_t offset = atomic_load_explicit(&segment->end, memory_order_relaxed);
    assert(record_size <= segment->size - offset);
    uint64_t seed = folder->checkpoint.id ^ position_at(segment->number, offset);
    if (segment->map)
        record_write(segment->map + offset, record_size, seed, message);
    else if (!write_unmapped(segment, offset, seed, message, record_size))
        return FAIL_SYSTEM(error, errno, "cannot write the journal");
    if (sync && !sync_file(folder, segment, error))
        return false;
    atomic_store_explicit(&segment->end, offset + record_size, memory_order_release);
    return true;
}

/* A sync interrupts the appender's processor once for each written page that is still mapped. This
 * does so once for all of them. The file keeps what they hold. */
static void let_go_of_pages(struct segment *segment, size_t from, size_t to) {
    enum { WORTH_IT_FROM = 32 * 1024 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    from -= from % page;
    to -= to % page;
    mutex_lock(&segment->map_lock);
    if (segment->map && to - from >= WORTH_IT_FROM)
        (void)madvise(segment->map + from, to - from, MADV_DONTNEED);
    mutex_unlock(&segment->map_lock);
}

bool segment_sync(const struct folder *folder, struct segment *segment, struct error *error) {
    size_t end = atomic_load(&segment->end);
    if (segment->fd < 0 || segment->synced == end)
        return true;
    let_go_of_pages(segment, segment->synced, end);
    segment->synced = end;
    return sync_file(folder, segment, error);
}

void segment_unmap(struct segment *segment) {
    mutex_lock(&segment->map_lock);
    if (segment->map)
        (void)munmap(segment->map, segment->size);
    segment->map = NULL;
    mutex_unlock(&segment->map_lock);
}

size_t segment_close(struct segment *segment) {
    size_t end = atomic_load(&segment->end);
    segment_unmap(segment);
    bool shortened = segment->fd >= 0 && ftruncate(segment->fd, (off_t)end) == 0;
    file_close(segment->fd);
    segment->fd = -1;
    return shortened ? end : segment->size;
}
