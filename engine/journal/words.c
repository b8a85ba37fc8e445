#include "engine/journal/words.h"

#include "base/bytes.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { WORD = 8 };

bool words_open(struct words *words, const struct folder *folder, const char *name, size_t count,
                struct error *error) {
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
    *words = (struct words){fd, count, map};
    return true;
}

void words_close(struct words *words) {
    if (words->map)
        (void)munmap((void *)words->map, words->count * WORD);
    if (words->count > 0)
        file_close(words->fd);
    *words = (struct words){0};
}

void words_put(struct words *words, size_t index, uint64_t value) {
    uint64_t word = htole64(value);
    if (words->map) {
        atomic_store_explicit(&words->map[index], word, memory_order_relaxed);
    } else {
        bool kept = file_write_at(words->fd, &word, WORD, (off_t)(index * WORD));
        (void)kept;
    }
}

uint64_t words_get(const struct words *words, size_t index) {
    uint8_t word[WORD];
    if (words->map)
        return le64toh(atomic_load_explicit(&words->map[index], memory_order_relaxed));
    return file_read_at(words->fd, word, WORD, (off_t)(index * WORD)) == WORD ? load_u64(word) : 0;
}
