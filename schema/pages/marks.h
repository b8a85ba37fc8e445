/* How far each journal has been written into a device's ring.
 *
 * The mark of a point is its record's journal position, plus its index in the message, plus one.
 * A record is longer than its number of readings, so marks rise from point to point and can stand
 * inside a message. A ring holds every point of its device at or below a journal's mark.
 * All zeros is the empty set. */
#pragma once

#include "base/error.h"
#include "base/macros.h"

#include <bson/bson.h>

enum { JOURNAL_ID_SIZE = 17 };

struct mark {
    uint64_t journal;
    uint64_t position;
};

struct marks {
    struct mark *list;
    size_t count;
};

static inline uint64_t mark_of(uint64_t position, uint32_t index) {
    return position + index + 1;
}

/* 0 when the journal has no mark. */
uint64_t marks_get(const struct marks *marks, uint64_t journal);
MUST_USE bool marks_set(struct marks *marks, uint64_t journal, uint64_t position);
void marks_remove(struct marks *marks, uint64_t journal);
MUST_USE bool marks_copy(struct marks *copy, const struct marks *marks);
void marks_free(struct marks *marks);

/* As the document {"<16 hexadecimal digits>": position}. */
MUST_USE bool marks_read(struct marks *marks, const bson_t *document, struct error *error);
MUST_USE bool marks_append(const struct marks *marks, bson_t *parent, const char *key);

void journal_id_format(uint64_t journal, char text[JOURNAL_ID_SIZE]);
MUST_USE bool journal_id_parse(const char *text, uint64_t *journal);
