/* The journal's folder: its lock, its checkpoint and the names of its segment files.
 *
 *   checkpoint                       two slots, at bytes 0 and 4096, written in turn
 *   <journal id>-<number>.journal    a segment: records back to back, then zeros. From format 3 on
 *                                    it may be compacted: zeros between records, then "COMPACTD"
 *
 * A slot, in little-endian u64: "RINGJRNL", format version, generation, journal id, released
 * position, next segment number, settled position, and XXH3 of all before it. The valid slot of
 * higher generation counts. Format 1 has no settled position, and format 2 has one more word before
 * it, which is not read.
 * The ids of one folder's segments agree in their first six hexadecimal digits.
 * The file never changes size, so it can be written on a full disk. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "engine/journal/lineage.h"

enum { JOURNAL_FORMAT = 3, SEGMENT_NAME_SIZE = 64 };

struct checkpoint {
    uint64_t generation;
    uint64_t id;
    uint64_t released; /* all before this position is in MongoDB */
    uint64_t next_segment;
    uint64_t settled; /* before this, only the parts of unstored files are not */
};

struct folder {
    char *path;
    int fd;
    int checkpoint_fd; /* holds the lock */
    bool maps_safely;  /* false where writing allocated space can still fail: copy-on-write */
    struct checkpoint checkpoint;
    struct lineage lineage; /* opening leaves each `end` at 0 */
};

/* Creates and locks the folder. `numbers` receives its segments' numbers, ascending, as uint64_t.
 * Call folder_close even if it fails. */
MUST_USE bool folder_open(struct folder *folder, const char *path, struct buffer *numbers,
                          struct error *error);
void folder_close(struct folder *folder);

/* Draws the id for the segments from `first_segment` on. It counts from the next checkpoint. */
MUST_USE bool folder_renew_id(struct folder *folder, uint64_t first_segment, bool has_segments,
                              struct error *error);

/* Returns once the checkpoint is on disk. */
MUST_USE bool folder_save_checkpoint(struct folder *folder, uint64_t released, uint64_t settled,
                                     uint64_t next_segment, struct error *error);

void folder_segment_name(const struct folder *folder, uint64_t number,
                         char name[SEGMENT_NAME_SIZE]);

/* Returns a descriptor, or -1 with errno. */
MUST_USE int folder_open_segment(const struct folder *folder, uint64_t number, int flags);
