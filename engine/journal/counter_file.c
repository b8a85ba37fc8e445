#include "engine/journal/counter_file.h"

#include "base/bytes.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { WORD = 8 };

bool counter_file_open(struct counter_file *counter_file, const struct folder *folder,
                       const char *name, size_t count, struct error *error) {
    int fd = openat(folder->fd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int result = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)(count * WORD));
    void *map = NULL;
    if (result == 0 && folder->maps_safely && !(map = file_map(fd, count * WORD)))
        result = errno;
    if (result != 0) {
        file_close(fd);
        return FAIL_SYSTEM(error, result, "cannot use %s/%s", folder->path, name);
    }
    file_avoid_read_ahead(fd);
    *counter_file = (struct counter_file){fd, count, map};
    return true;
}

void counter_file_close(struct counter_file *counter_file) {
    if (counter_file->map)
        (void)munmap((void *)counter_file->map, counter_file->count * WORD);
    if (counter_file->count > 0)
        file_close(counter_file->fd);
    *counter_file = (struct counter_file){0};
}

void counter_file_put(struct counter_file *counter_file, size_t index, uint64_t value) {
    uint64_t word = htole64(value);
    if (counter_file->map) {
        atomic_store_explicit(&counter_file->map[index], word, memory_order_relaxed);
    } else {
        bool kept = file_write_at(counter_file->fd, &word, WORD, (off_t)(index * WORD));
        (void)kept;
    }
}

uint64_t counter_file_get(const struct counter_file *counter_file, size_t index) {
    uint8_t word[WORD];
    if (counter_file->map)
        return le64toh(atomic_load_explicit(&counter_file->map[index], memory_order_relaxed));
    return file_read_at(counter_file->fd, word, WORD, (off_t)(index * WORD)) == WORD
               ? load_u64(word)
               : 0;
}
