#include "engine/query/statistics/measures.h"

#include "base/text.h"
#include "base/units.h"
#include "strings.h"

#include <ctype.h>
#include <string.h>

static const char *const NAMES[] = {
    "count", "min",       "max",      "mean",      "sum",     "first",         "last", "increase",
    "delta", "time_mean", "integral", "durations", "changes", "circular_mean", NULL};

static bool parse(const char *name, struct measure *measure) {
    int found = text_find_word(NAMES, name);
    if (found >= 0) {
        measure->statistic = (enum statistic)found;
        text_format(measure->name, sizeof measure->name, "%s", NAMES[found]);
        return true;
    }
    if (tolower((unsigned char)name[0]) != 'p' || !isdigit((unsigned char)name[1]) ||
        strlen(name) >= sizeof measure->name)
        return false;
    measure->statistic = STAT_PERCENTILE;
    text_format(measure->name, sizeof measure->name, "p%s", name + 1);
    return parse_real(name + 1, &measure->percent) && measure->percent <= 100;
}

bool measures_add(struct measures *measures, const char *name, struct error *error) {
    struct measure measure = {0};
    if (strcasecmp(name, "distance") == 0)
        return measures->has_distance = true;
    if (!parse(name, &measure)) {
        char list[256];
        text_list_words(NAMES, list, sizeof list);
        return FAIL(
            error, "there is no statistic \"%.40s\"; use distance, a percentile such as p50, or %s",
            name, list);
    }
    for (size_t i = 0; i < measures->count; i++)
        if (strcmp(measures->list[i].name, measure.name) == 0)
            return true;
    if (measures->count == MEASURES_MAX)
        return FAIL(error, "at most %d statistics can be asked for", MEASURES_MAX);
    measures->list[measures->count++] = measure;
    measures->set |= 1U << measure.statistic;
    return true;
}

bool measures_read(struct measures *measures, json_t *names, struct error *error) {
    size_t count = names ? json_array_size(names) : STAT_SUM + 1;
    *measures = (struct measures){0};
    for (size_t i = 0; i < count; i++)
        if (!measures_add(measures, names ? json_string_value(json_array_get(names, i)) : NAMES[i],
                          error))
            return false;
    return true;
}
