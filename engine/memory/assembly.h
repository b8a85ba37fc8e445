/* A file that lies in the journal in parts, read as if it were whole. */
#pragma once

#include "engine/journal/reader.h"
#include "schema/media/wrapping.h"

struct placed_part {
    uint64_t position;
    uint64_t hash;
    uint32_t number;
    uint32_t size;
    /* From assembly_inspect: */
    uint32_t prefix;
    struct wrapping wrapping; /* as it stands before this part */
    int64_t end;              /* of its bytes in the file */
};

struct assembly {
    struct journal_reader *reader;
    struct placed_part *parts;
    size_t count;
    struct buffer room;
    enum lookup trouble; /* of the last failure; LOOKUP_FOUND if the file itself is at fault */
};

/* All zeros is the start of a file. */
struct assembly_progress {
    size_t inspected;
    struct wrapping wrapping;
    struct inspection inspection;
    char declared[MEDIA_TYPE_SIZE];
};

/* Takes the next part, which must be there. */
MUST_USE bool assembly_inspect(struct assembly *assembly, struct assembly_progress *progress,
                               enum wrapping_rule rule, struct error *error);

/* For a struct file_source, after the inspection. */
MUST_USE bool assembly_read(void *assembly, int64_t offset, size_t size, struct buffer *out,
                            struct error *error);
