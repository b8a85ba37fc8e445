/* Files that come in numbered parts. The parts stay in the journal, which is held from a file's
 * first part until its point is stored; so after a crash the same parts simply come again.
 *
 * Threads: the engine thread makes all calls but uploads_copy_parts. */
#pragma once

#include "engine/memory/assembly.h"
#include "engine/memory/blocks/blocks.h"
#include "engine/store/rejects/rejects.h"
#include "schema/types/part.h"

struct uploads {
    struct rejects *rejects;
    struct blocks *blocks;
    struct counters *counters;
    size_t memory_limit;
    int64_t size_max;
    int64_t timeout_ms;
    int64_t taking_since_ms; /* no device could send before this */
    struct journal_reader reader;

    pthread_mutex_t lock; /* over `all`, and what a reader needs of its items */
    struct upload *all;   /* the one that has been silent longest first */
    struct upload *by_key;
    size_t memory;
};

/* As base64 in lines, a file within the limit is up to half as long again. */
static inline int64_t uploads_sent_max(const struct uploads *uploads) {
    return uploads->size_max / 2 * 3;
}

enum part_outcome {
    PART_TAKEN,
    PART_NEEDLESS,  /* it has come before, or its file has been refused */
    PART_UNBEGUN,   /* no part 1 has come */
    PART_REFUSED,   /* see the error */
    PART_COMPLETES, /* see the facts */
    PART_TRY_LATER,
};

/* Taking the same part again gives the same outcome. */
enum part_outcome uploads_take(struct uploads *uploads, const struct part *part, const char *device,
                               const struct message *message, uint64_t position,
                               struct file_facts *facts, struct error *error);

/* Gives up on files that have been silent for too long, and lets go of those that are stored. All
 * messages before `read_before` have been offered to the blocks. Returns the position of the oldest
 * part that is still needed, or UINT64_MAX. */
uint64_t uploads_tidy(struct uploads *uploads, int64_t now_ms, uint64_t read_before);
/* Whether the part at `position` is of a file that is not yet stored. */
bool uploads_need(const struct uploads *uploads, const struct part *part,
                  const struct message *message, uint64_t position);

/* Whether the message at `position` completed a file that is not yet stored. */
bool uploads_recall(const struct uploads *uploads, uint64_t position, struct file_facts *facts);

/* Replaces `parts` with those of the file that the message at `position` completed. */
MUST_USE enum lookup uploads_copy_parts(struct uploads *uploads, uint64_t position,
                                        struct buffer *parts);
void uploads_free(struct uploads *uploads);
