/* Reads a journal's messages in order, stepping over damage.
 *
 * It copies with pread instead of sharing the appender's mapping: a failing disk is then an error
 * and not a signal, and a long backlog takes no memory.
 *
 * Threads: a reader belongs to one thread; a journal may have several. */
#pragma once

#include "engine/journal/journal.h"

struct journal_reader {
    struct journal *journal;
    const struct log *log;
    uint64_t position; /* all before it has been returned or skipped */
    int64_t damaged_bytes;
    bool is_quiet; /* another reader reports the damage */
    bool is_stuck; /* the last read failed, and may succeed later */
    struct journal_extent extent;
    int fd;
    struct buffer window;
    size_t window_offset;
    struct log_limit trouble_limit;
};

void journal_reader_init(struct journal_reader *reader, struct journal *journal, uint64_t position,
                         const struct log *log);

/* False when there is no message yet. The message is valid until the next call. */
MUST_USE bool journal_reader_next(struct journal_reader *reader, struct message *message,
                                  uint64_t *position);

enum lookup { LOOKUP_FOUND, LOOKUP_GONE, LOOKUP_TRY_LATER };

/* Reads one message, for a reader that does nothing else. It may have been released meanwhile. */
MUST_USE enum lookup journal_reader_at(struct journal_reader *reader, uint64_t position,
                                       struct message *message);

/* Moves to a position that an earlier read returned and that is not yet released. */
void journal_reader_seek(struct journal_reader *reader, uint64_t position);
void journal_reader_close(struct journal_reader *reader);
