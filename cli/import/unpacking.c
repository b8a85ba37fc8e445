#include "cli/import/unpacking.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"

enum { BUFFER_SIZE = 256 * 1024 };

/* zlib takes a file that is cut short for one that has ended. */
static ssize_t read_plain(void *file, char *bytes, size_t size) {
    int count = gzread(file, bytes, (unsigned)MIN_OF(size, BUFFER_SIZE));
    int status = Z_OK;
    if (count <= 0)
        (void)gzerror(file, &status);
    if (status != Z_OK && status != Z_ERRNO)
        errno = EBADMSG;
    return status == Z_OK ? count : -1;
}

static int seek_plain(void *file, off64_t *offset, int whence) {
    gzclearerr(file);
    return (*offset = gzseek(file, *offset, whence)) < 0 ? -1 : 0;
}

static int close_plain(void *file) {
    return gzclose(file) == Z_OK ? 0 : -1;
}

bool unpacking_open(FILE *packed, FILE **plain, struct error *error) {
    char start[2] = "";
    *plain = NULL;
    if (file_read_at(fileno(packed), start, sizeof start, 0) != sizeof start ||
        memcmp(start, "\x1F\x8B", sizeof start) != 0)
        return true;
    int descriptor = fcntl(fileno(packed), F_DUPFD_CLOEXEC, 0);
    gzFile file =
        descriptor >= 0 && lseek(descriptor, 0, SEEK_SET) == 0 ? gzdopen(descriptor, "r") : NULL;
    if (file && gzbuffer(file, BUFFER_SIZE) == 0)
        *plain = fopencookie(
            file, "r",
            (cookie_io_functions_t){.read = read_plain, .seek = seek_plain, .close = close_plain});
    if (*plain)
        return true;
    error_set_system(error, errno, "cannot be unpacked");
    if (file)
        (void)gzclose(file);
    else
        file_close(descriptor);
    return false;
}
