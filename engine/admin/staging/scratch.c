#include "engine/admin/staging/scratch.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const char *scratch_folder(void) {
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool fail(struct error *error) {
    return FAIL_SYSTEM(error, errno, "cannot keep the points in %s; TMPDIR chooses the place",
                       scratch_folder());
}

bool scratch_open(struct scratch *scratch, struct error *error) {
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/ringstore-XXXXXX", scratch_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0 && unlink(path) == 0 && (scratch->file = fdopen(descriptor, "w+"))) {
        /* Without this, its many small parts would cost a system call for each 4 KiB. */
        enum { BUFFER_SIZE = 256 * 1024 };
        scratch->buffer = malloc(BUFFER_SIZE);
        return (scratch->buffer &&
                setvbuf(scratch->file, scratch->buffer, _IOFBF, BUFFER_SIZE) == 0) ||
               FAIL_MEMORY(error);
    }
    (void)fail(error);
    if (descriptor >= 0)
        (void)close(descriptor);
    return false;
}

bool scratch_write(struct scratch *scratch, const void *bytes, size_t size, struct error *error) {
    scratch->size += size;
    return fwrite_unlocked(bytes, size, 1, scratch->file) == 1 || fail(error);
}

bool scratch_map(struct scratch *scratch, struct error *error) {
    if (scratch->bytes || scratch->size == 0)
        return true;
    void *bytes = fflush(scratch->file) == 0
                      ? mmap(NULL, scratch->size, PROT_READ, MAP_SHARED, fileno(scratch->file), 0)
                      : MAP_FAILED;
    scratch->bytes = bytes == MAP_FAILED ? NULL : bytes;
    return scratch->bytes || fail(error);
}

void scratch_close(struct scratch *scratch) {
    if (scratch->bytes)
        (void)munmap((void *)scratch->bytes, scratch->size);
    if (scratch->file)
        (void)fclose(scratch->file);
    free(scratch->buffer);
    *scratch = (struct scratch){0};
}
