/* A file that lies in the journal in parts, read as if it were whole. */
#pragma once

#include "bridge/journal/reader.h"
#include "schema/media/wrapping.h"

struct placed_part {
    uint64_t position; /* 0 until it has come */
    uint64_t hash;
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

MUST_USE bool assembly_inspect(struct assembly *assembly, enum wrapping_rule rule,
                               struct file_facts *facts, struct error *error);

/* For a struct file_source, after the inspection. */
MUST_USE bool assembly_read(void *assembly, int64_t offset, size_t size, struct buffer *out,
                            struct error *error);
