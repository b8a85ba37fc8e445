#include "engine/journal/compaction.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/journal/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define DRAFT_NAME "compacting"

enum { COPIED_AT_ONCE = 32 * 1024 };

bool compaction_find(struct journal *journal, uint64_t least, uint64_t before, bool again,
                     struct journal_extent *extent) {
    uint64_t released = atomic_load(&journal->released);
    mutex_lock(&journal->lock);
    const struct segment *segment = journal->segments;
    while (segment &&
           (segment->number < least || segment->is_discarded || segment->is_compacted != again ||
            position_at(segment->number, segment->end) <= released))
        segment = segment->next;
    bool found =
        segment && segment->is_closed && position_at(segment->number, segment->end) <= before;
    if (found)
        *extent = segment_extent(segment);
    mutex_unlock(&journal->lock);
    return found;
}

static bool copy_range(int from, int to, struct byte_range range) {
    uint8_t bytes[COPIED_AT_ONCE];
    for (size_t at = range.offset, end = at + range.size, step; at < end; at += step) {
        step = MIN_OF(end - at, sizeof bytes);
        errno = EIO;
        if (file_read_at(from, bytes, step, (off_t)at) != (ssize_t)step ||
            !file_write_at(to, bytes, step, (off_t)at))
            return false;
    }
    return true;
}

/* Sets `size` to what the new file takes on disk. */
static bool rewrite(const struct folder *folder, struct journal_extent extent,
                    const struct byte_range *kept, size_t count, size_t *size,
                    struct error *error) {
    char name[SEGMENT_NAME_SIZE];
    char path[PATH_MAX];
    char draft[PATH_MAX];
    folder_segment_name(folder, extent.segment, name);
    text_format(path, sizeof path, "%s/%s", folder->path, name);
    text_format(draft, sizeof draft, "%s/" DRAFT_NAME, folder->path);
    int from = folder_open_segment(folder, extent.segment, O_RDONLY);
    int to = from < 0 ? -1 : open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = to >= 0;
    for (size_t i = 0; ok && i < count; i++)
        ok = copy_range(from, to, kept[i]);
    ok = ok && file_write_at(to, COMPACTED_TRAILER, TRAILER_SIZE, (off_t)extent.end) &&
         fdatasync(to) == 0 && file_rename(draft, path);
    if (ok) {
        *size = segment_disk_size(to, extent.end + TRAILER_SIZE);
    } else {
        error_set_system(error, errno, "cannot compact %s", path);
        (void)unlink(draft);
    }
    file_close(to);
    file_close(from);
    return ok;
}

/* It is not released, so the keeper leaves it in the list. */
static struct segment *find_segment(struct journal *journal, uint64_t number, bool *ends_run) {
    const struct lineage *lineage = &journal->folder.lineage;
    mutex_lock(&journal->lock);
    struct segment *segment = journal->segments;
    while (segment->number != number)
        segment = segment->next;
    /* A run mostly ends with a spare segment that it has not used. */
    const struct segment *next = segment->next;
    while (next && next->is_closed && next->end == 0)
        next = next->next;
    *ends_run = !next || lineage_id_at(lineage, position_at(number, 0)) !=
                             lineage_id_at(lineage, position_at(next->number, 0));
    mutex_unlock(&journal->lock);
    return segment;
}

bool compaction_run(struct journal *journal, struct journal_extent extent,
                    const struct byte_range *kept, size_t count, struct error *error) {
    bool ends_run;
    struct segment *segment = find_segment(journal, extent.segment, &ends_run);
    /* The last file of a run tells a later start how far that run's id came. */
    bool discards = count == 0 && (!ends_run || extent.end == 0);
    size_t size = 0;
    if (!discards && !rewrite(&journal->folder, extent, kept, count, &size, error))
        return false;
    mutex_lock(&journal->lock);
    size = discards ? segment->size : size;
    journal->compacted_bytes +=
        (int64_t)size - (segment->is_compacted ? (int64_t)segment->size : 0);
    journal->disk_bytes += (int64_t)size - (int64_t)segment->size;
    journal->discarded_count += discards;
    segment->size = size;
    segment->is_compacted = true;
    segment->is_discarded = discards;
    mutex_unlock(&journal->lock);
    event_raise(&journal->keeper_wake);
    return true;
}
