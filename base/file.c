#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_to_end(int fd, const char *path, size_t limit, struct buffer *content,
                        struct error *error) {
    enum { STEP = 16384 };
    for (content->size = 0; content->size <= limit;) {
        if (!buffer_reserve(content, STEP))
            return FAIL_MEMORY(error);
        ssize_t got = read(fd, content->data + content->size, STEP);
        if (got < 0 && errno != EINTR)
            return FAIL_SYSTEM(error, errno, "cannot read %s", path);
        if (got == 0) {
            content->data[content->size] = '\0';
            return true;
        }
        content->size += got > 0 ? (size_t)got : 0;
    }
    return FAIL(error, "%s is larger than the limit of %zu bytes", path, limit);
}

bool file_read(const char *path, size_t limit, struct buffer *content, struct error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot read %s", path);
    bool ok = read_to_end(fd, path, limit, content, error);
    file_close(fd);
    return ok;
}

/* Removes `from` if `to` is NULL. */
static bool change_folder(const char *from, const char *to) {
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s", to ? to : from);
    int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = folder >= 0 && (to ? rename(from, to) : unlink(from)) == 0 && fsync(folder) == 0;
    int cause = errno;
    file_close(folder);
    errno = cause;
    return ok;
}

bool file_rename(const char *from, const char *to) {
    return change_folder(from, to);
}

bool file_remove(const char *path) {
    return change_folder(path, NULL);
}

ssize_t file_read_at(int fd, void *out, size_t size, off_t offset) {
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)out + done, size - done, offset + (off_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

bool file_write_at(int fd, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

/* Where the advice is refused, the disk only gets more to write. */
void file_avoid_read_ahead(int fd) {
    (void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
}

void *file_map(int fd, size_t size) {
    void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return NULL;
    (void)madvise(map, size, MADV_RANDOM);
    return map;
}

void file_close(int fd) {
    if (fd >= 0)
        (void)close(fd);
}

bool file_make_folders(const char *path, struct error *error) {
    char parent[PATH_MAX];
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        text_format(parent, sizeof parent, "%.*s", (int)end, path);
        if (access(parent, F_OK) != 0 && mkdir(parent, end == length ? 0700 : 0755) != 0 &&
            errno != EEXIST)
            return FAIL_SYSTEM(error, errno, "cannot create %s", parent);
    }
    return true;
}
