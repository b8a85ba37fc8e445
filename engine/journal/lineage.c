#include "engine/journal/lineage.h"

#include "engine/journal/position.h"

#include <stdlib.h>

bool lineage_add(struct lineage *lineage, struct journal_start start) {
    struct journal_start *starts = reallocarray(lineage->starts, lineage->count + 1, sizeof start);
    if (starts) {
        lineage->starts = starts;
        starts[lineage->count++] = start;
    }
    return starts != NULL;
}

const struct journal_start *lineage_find(const struct lineage *lineage, uint64_t id) {
    for (size_t i = 0; i < lineage->count; i++)
        if (lineage->starts[i].id == id)
            return &lineage->starts[i];
    return NULL;
}

struct journal_start *lineage_start_at(const struct lineage *lineage, uint64_t position) {
    struct journal_start *start = lineage->starts + lineage->count - 1;
    while (start > lineage->starts && start->first_segment > position_segment(position))
        start--;
    return start;
}

uint64_t lineage_covered(const struct lineage *lineage, const struct marks *marks) {
    uint64_t covered = 0;
    for (size_t i = 0; i < lineage->count; i++) {
        /* The folder that this one was copied from may have gone on under the same id. */
        uint64_t mark = marks_get(marks, lineage->starts[i].id);
        covered = MAX_OF(covered, MIN_OF(mark, lineage->starts[i].end));
    }
    return covered;
}
