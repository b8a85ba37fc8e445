#include "engine/journal/folder.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/journal/position.h"
#include "schema/pages/marks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { SLOT_SIZE = 72, SLOT_SPACING = 4096 };
#define FAMILY_BITS (UINT64_MAX << 40)
static const char MAGIC[8] = {'R', 'I', 'N', 'G', 'J', 'R', 'N', 'L'};

struct layout {
    size_t settled_at; /* 0 for none */
    size_t checksum_at;
};

static struct layout layout_of(uint64_t format) {
    if (format == 1)
        return (struct layout){.checksum_at = 48};
    return format == 2 ? (struct layout){.settled_at = 56, .checksum_at = 64}
                       : (struct layout){.settled_at = 48, .checksum_at = 56};
}

void folder_segment_name(const struct folder *folder, uint64_t number,
                         char name[SEGMENT_NAME_SIZE]) {
    text_format(name, SEGMENT_NAME_SIZE, "%016" PRIx64 "-%010" PRIu64 ".journal",
                lineage_id_at(&folder->lineage, position_at(number, 0)), number);
}

int folder_open_segment(const struct folder *folder, uint64_t number, int flags) {
    char name[SEGMENT_NAME_SIZE];
    folder_segment_name(folder, number, name);
    return openat(folder->fd, name, flags | O_CLOEXEC, 0600);
}

bool folder_save_checkpoint(struct folder *folder, uint64_t released, uint64_t settled,
                            uint64_t next_segment, struct error *error) {
    struct checkpoint *checkpoint = &folder->checkpoint;
    uint64_t generation = checkpoint->generation + 1;
    const uint64_t words[] = {JOURNAL_FORMAT, generation,   checkpoint->id,
                              released,       next_segment, settled};
    uint8_t slot[SLOT_SIZE] = {0};
    memcpy(slot, MAGIC, sizeof MAGIC);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        store_u64(slot + 8 * (i + 1), words[i]);
    size_t size = layout_of(JOURNAL_FORMAT).checksum_at;
    store_u64(slot + size, XXH3_64bits(slot, size));
    if (!file_write_at(folder->checkpoint_fd, slot, sizeof slot,
                       (off_t)(generation % 2) * SLOT_SPACING) ||
        fdatasync(folder->checkpoint_fd) != 0)
        return FAIL_SYSTEM(error, errno, "cannot write %s/checkpoint", folder->path);
    checkpoint->generation = generation;
    checkpoint->released = released;
    checkpoint->next_segment = next_segment;
    checkpoint->settled = settled;
    return true;
}

static bool load_checkpoint(struct folder *folder, struct error *error) {
    for (off_t offset = 0; offset <= SLOT_SPACING; offset += SLOT_SPACING) {
        uint8_t slot[SLOT_SIZE];
        ssize_t got = file_read_at(folder->checkpoint_fd, slot, sizeof slot, offset);
        if (got < 0)
            return FAIL_SYSTEM(error, errno, "cannot read %s/checkpoint", folder->path);
        if (got < SLOT_SIZE || memcmp(slot, MAGIC, sizeof MAGIC) != 0)
            continue;
        struct layout layout = layout_of(load_u64(slot + 8));
        if (load_u64(slot + layout.checksum_at) != XXH3_64bits(slot, layout.checksum_at))
            continue;
        if (load_u64(slot + 8) > JOURNAL_FORMAT)
            return FAIL(error,
                        "%s has journal format %" PRIu64 "; run the newer ringstore that wrote it",
                        folder->path, load_u64(slot + 8));
        if (load_u64(slot + 16) > folder->checkpoint.generation)
            folder->checkpoint = (struct checkpoint){
                load_u64(slot + 16), load_u64(slot + 24), load_u64(slot + 32), load_u64(slot + 40),
                layout.settled_at ? load_u64(slot + layout.settled_at) : 0};
    }
    return true;
}

static bool parse_segment_name(const char *name, uint64_t *id, uint64_t *number) {
    char *end;
    if (!journal_id_parse(name, id) || name[JOURNAL_ID_SIZE - 1] != '-')
        return false;
    *number = strtoull(name + JOURNAL_ID_SIZE, &end, 10);
    return end == name + JOURNAL_ID_SIZE + 10 && *number < position_segment(INT64_MAX) &&
           strcmp(end, ".journal") == 0;
}

static bool note_entry(struct folder *folder, const char *name, struct buffer *numbers,
                       struct error *error) {
    uint64_t id;
    uint64_t number;
    if (!parse_segment_name(name, &id, &number))
        return true;
    /* Without a checkpoint, the segments still say whose they are. */
    if (folder->checkpoint.id == 0)
        folder->checkpoint.id = id;
    struct lineage *lineage = &folder->lineage;
    bool is_taken = numbers->size > 0 && memcmp(numbers->data + numbers->size - sizeof number,
                                                &number, sizeof number) == 0;
    if ((id ^ folder->checkpoint.id) & FAMILY_BITS || is_taken)
        return FAIL(error, "%s/%s belongs to another journal; move it to a folder of its own",
                    folder->path, name);
    bool is_known = lineage->count > 0 && lineage->starts[lineage->count - 1].id == id;
    return ((is_known || lineage_add(lineage, (struct journal_start){id, number})) &&
            buffer_append(numbers, &number, sizeof number)) ||
           FAIL_MEMORY(error);
}

static const char *number_in(const char *name) {
    return name + strnlen(name, JOURNAL_ID_SIZE);
}

static int by_number(const struct dirent **a, const struct dirent **b) {
    return strcmp(number_in((*a)->d_name), number_in((*b)->d_name));
}

static bool list_segments(struct folder *folder, struct buffer *numbers, struct error *error) {
    struct dirent **entries;
    int count = scandir(folder->path, &entries, NULL, by_number);
    if (count < 0)
        return FAIL_SYSTEM(error, errno, "cannot list %s", folder->path);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && note_entry(folder, entries[i]->d_name, numbers, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* A copy-on-write file system can run out of space even in an allocated file, and a write to its
 * mapping would then end the broker with a signal. */
static bool maps_safely(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
            system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC);
}

static bool open_writable(struct folder *folder, struct error *error) {
    if (!file_make_folders(folder->path, error))
        return false;
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0 && faccessat(folder->fd, ".", W_OK, AT_EACCESS) == 0)
        folder->checkpoint_fd =
            openat(folder->fd, "checkpoint", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return folder->checkpoint_fd >= 0 ||
           FAIL_SYSTEM(error, errno, "cannot write in %s", folder->path);
}

bool folder_open(struct folder *folder, const char *path, struct buffer *numbers,
                 struct error *error) {
    *folder = (struct folder){.path = strdup(path), .fd = -1, .checkpoint_fd = -1};
    if (!folder->path)
        return FAIL_MEMORY(error);
    if (!open_writable(folder, error)) {
        struct error cause = *error;
        return FAIL(error,
                    "%s; create the folder and give it to the user that ringstore runs as "
                    "(`install -d -o %u %s`), or choose another",
                    cause.message, (unsigned)geteuid(), path);
    }
    if (flock(folder->checkpoint_fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? FAIL(error,
                                           "%s is in use by another ringstore; stop that one, or "
                                           "give each its own folder",
                                           path)
                                    : FAIL_SYSTEM(error, errno, "cannot lock %s", path);
    int result = posix_fallocate(folder->checkpoint_fd, 0, 2L * SLOT_SPACING);
    if (result != 0)
        return FAIL_SYSTEM(error, result, "cannot write %s/checkpoint", path);
    folder->maps_safely = maps_safely(folder->fd);
    return load_checkpoint(folder, error) && list_segments(folder, numbers, error);
}

bool folder_renew_id(struct folder *folder, uint64_t first_segment, bool has_segments,
                     struct error *error) {
    uint64_t id;
    /* The sync keeps removed segments from coming back after a power cut. */
    if (fsync(folder->fd) != 0 || getrandom(&id, sizeof id, 0) != sizeof id)
        return FAIL_SYSTEM(error, errno, "cannot draw a journal id");
    if (has_segments)
        id = (folder->checkpoint.id & FAMILY_BITS) | (id & ~FAMILY_BITS);
    folder->checkpoint.id = id;
    return lineage_add(&folder->lineage, (struct journal_start){id, first_segment, UINT64_MAX}) ||
           FAIL_MEMORY(error);
}

void folder_close(struct folder *folder) {
    file_close(folder->checkpoint_fd);
    file_close(folder->fd);
    free(folder->path);
    free(folder->lineage.starts);
}
