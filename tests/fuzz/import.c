/* A file to import, through the reader that its content chooses. */
#include "base/file.h"
#include "base/text.h"
#include "cli/common/terminal.h"
#include "cli/import/importer.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error = {""};
    struct types *types = types_parse(&(struct types_source){.defaults.shape = {200, 10}}, &error);
    int fd = memfd_create("file", 0);
    char path[32];
    text_format(path, sizeof path, "/proc/self/fd/%d", fd);
    struct staging staging = {0};
    INVARIANT(
        types && file_write_at(fd, data, size, 0) &&
        staging_open(&staging, &(struct options){.max_devices = 10}, NULL, &TERMINAL_LOG, &error));
    struct import_job job = {path,
                             types,
                             .naming.device = size % 4 == 0 ? NULL : "d",
                             .names_devices = size % 4 != 0,
                             .staging = &staging,
                             .source.format = -1,
                             .timing = {-1, -1},
                             .gives_account = true};
    INVARIANT(importer_run(&job, &error) || error.message[0] != '\0');
    staging_close(&staging);
    file_close(fd);
    types_release(types);
    return 0;
}
