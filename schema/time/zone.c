#include "schema/time/zone.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include "schema/time/tzif.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

enum { NAME_SIZE = 64, FILE_SIZE_MAX = 256 * 1024 };

struct zone {
    size_t count;
    struct zone_span spans[];
};

/* Appends the folder's entry that has this name in any letter case. */
static bool enter(char path[PATH_MAX], const char *name, size_t length) {
    DIR *folder = *name == '.' ? NULL : opendir(path);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) &&
           (strlen(entry->d_name) != length || strncasecmp(entry->d_name, name, length) != 0))
        continue;
    size_t used = strlen(path);
    if (entry)
        text_format(path + used, PATH_MAX - used, "/%s", entry->d_name);
    if (folder)
        (void)closedir(folder);
    return entry != NULL;
}

static bool read_file(const char *name, struct buffer *spans) {
    char path[PATH_MAX];
    const char *root = getenv("TZDIR");
    text_format(path, sizeof path, "%s", root && *root ? root : "/usr/share/zoneinfo");
    /* That is the host's zone, which must never matter. */
    bool ok = strcasecmp(name, "localtime") != 0;
    for (size_t length; ok && *name; name += length + (name[length] == '/'))
        ok = enter(path, name, length = strcspn(name, "/"));
    struct buffer bytes = {0};
    ok = ok && file_read(path, FILE_SIZE_MAX, &bytes, &(struct error){""}) &&
         tzif_read(bytes.data, bytes.size, spans);
    spans->size = ok ? spans->size : 0;
    buffer_free(&bytes);
    return ok;
}

/* ICU knows the many ways to write an offset, and old names that a system may have no file for. */
static bool find_other_name(const char *name, char other[NAME_SIZE]) {
    UChar given[NAME_SIZE];
    UChar id[NAME_SIZE];
    UErrorCode status = U_ZERO_ERROR;
    text_format(other, NAME_SIZE, "%s%s", name[0] == '+' || name[0] == '-' ? "GMT" : "", name);
    u_strFromUTF8(given, NAME_SIZE, NULL, other, -1, &status);
    (void)ucal_getCanonicalTimeZoneID(given, -1, id, NAME_SIZE, NULL, &status);
    u_strToUTF8(other, NAME_SIZE, NULL, id, -1, &status);
    return U_SUCCESS(status);
}

/* As in "GMT-07:00". */
static bool read_offset(const char *name, struct buffer *spans) {
    const char *offset = text_after(name, "GMT");
    if (!offset || !strchr("+-", *offset))
        return false;
    char *end;
    int64_t ms = strtol(offset + (*offset != '\0'), &end, 10) * HOUR_MS;
    if (*end == ':')
        ms += strtol(end + 1, &end, 10) * MINUTE_MS;
    struct zone_span span = {.from_ms = INT32_MIN * SECOND_MS,
                             .offset_ms = *offset == '-' ? -ms : ms};
    return !*end && buffer_append(spans, &span, sizeof span);
}

static bool read_spans(const char *name, struct buffer *spans) {
    char other[NAME_SIZE];
    if (strcasecmp(name, "UTC") == 0)
        return read_offset("GMT", spans);
    return read_file(name, spans) ||
           (find_other_name(name, other) && (read_offset(other, spans) || read_file(other, spans)));
}

bool zone_open(const char *name, struct zone **zone, struct error *error) {
    struct buffer spans = {0};
    bool is_known = strlen(name) < NAME_SIZE && read_spans(name, &spans);
    *zone = is_known ? malloc(sizeof **zone + spans.size) : NULL;
    if (*zone) {
        (*zone)->count = spans.size / sizeof(struct zone_span);
        memcpy((*zone)->spans, spans.data, spans.size);
    }
    buffer_free(&spans);
    if (!is_known)
        return FAIL(error,
                    "unknown time zone \"%s\"; use a name that the package tzdata has, such as "
                    "Europe/Berlin, or an offset such as -07:00",
                    name);
    return *zone || FAIL_MEMORY(error);
}

void zone_free(struct zone *zone) {
    free(zone);
}

static size_t span_at(const struct zone *zone, int64_t utc_ms) {
    size_t low = 0;
    for (size_t high = zone->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(zone->spans[middle].from_ms <= utc_ms ? &low : &high) = middle;
    }
    return low;
}

int64_t zone_offset_ms(const struct zone *zone, int64_t utc_ms) {
    return zone ? zone->spans[span_at(zone, utc_ms)].offset_ms : 0;
}

bool zone_is_steady(const struct zone *zone, int64_t from_ms, int64_t to_ms) {
    return !zone || zone->spans[span_at(zone, to_ms)].from_ms <= from_ms;
}

int64_t zone_to_utc(const struct zone *zone, int64_t local_ms, int64_t near_ms) {
    int64_t early = local_ms - zone_offset_ms(zone, local_ms - DAY_MS);
    int64_t late = local_ms - zone_offset_ms(zone, local_ms + DAY_MS);
    if (late + zone_offset_ms(zone, late) != local_ms)
        return early;
    if (early + zone_offset_ms(zone, early) != local_ms)
        return late;
    return near_ms <= early + (late - early) / 2 ? early : late;
}

/* 1970 began on a Thursday. */
static int64_t origin_of(int64_t length_ms) {
    return length_ms % (7 * DAY_MS) == 0 ? 4 * DAY_MS : 0;
}

int64_t zone_span_start(const struct zone *zone, int64_t utc_ms, int64_t length_ms) {
    int64_t origin_ms = origin_of(length_ms);
    for (size_t span = zone ? span_at(zone, utc_ms) : 0;; span--) {
        int64_t offset_ms = zone ? zone->spans[span].offset_ms : 0;
        int64_t past_ms = (utc_ms + offset_ms - origin_ms) % length_ms;
        int64_t start_ms = utc_ms - past_ms - (past_ms < 0 ? length_ms : 0);
        if (span == 0)
            return start_ms;
        int64_t change_ms = zone->spans[span].from_ms;
        /* An hour that the clock repeats is two spans, but its day is one. A long span whose start
         * the clock skips begins at the change. */
        bool is_new = length_ms <= HOUR_MS
                          ? start_ms >= change_ms
                          : start_ms + offset_ms >= change_ms + zone->spans[span - 1].offset_ms;
        if (is_new)
            return MAX_OF(start_ms, change_ms);
        utc_ms = change_ms - 1;
    }
}

struct zone *zone_shifted(const struct zone *zone, int64_t length_ms, int64_t shift_ms) {
    size_t count = zone ? zone->count : 1;
    struct zone *shifted = calloc(1, sizeof *shifted + count * sizeof shifted->spans[0]);
    for (size_t i = 0; shifted && i < count; i++) {
        if (zone)
            shifted->spans[i] = zone->spans[i];
        shifted->spans[i].from_ms += shift_ms;
        shifted->spans[i].offset_ms += origin_of(length_ms) - shift_ms;
        shifted->count++;
    }
    return shifted;
}
