#include "schema/types/tiers.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/time/period.h"
#include "schema/values/settings.h"

#include <inttypes.h>
#include <string.h>

#define YEAR_MS (366 * DAY_MS)
#define MONTH_MS (31 * DAY_MS)

size_t tiers_count(const struct tiers *tiers) {
    size_t count = 0;
    while (count < TIERS_MAX && tiers->list[count].every_s > 0)
        count++;
    return count;
}

bool keep_parse(const char *text, int64_t *ms) {
    if (!period_parse(text, ms) || *ms == PERIOD_ALL)
        return false;
    if (*ms < 0)
        *ms = -*ms / 12 * YEAR_MS + -*ms % 12 * MONTH_MS;
    return *ms > 0;
}

int64_t tiers_longest_keep(const struct tiers *tiers) {
    int64_t longest = 0;
    for (size_t i = 0; i < TIERS_MAX; i++)
        longest = MAX_OF(longest, tiers->list[i].keep_s * SECOND_MS);
    return longest;
}

void keep_format(int64_t ms, char *out, size_t size) {
    if (ms % YEAR_MS == 0)
        text_format(out, size, "%" PRId64 "y", ms / YEAR_MS);
    else if (ms % DAY_MS == 0)
        text_format(out, size, "%" PRId64 "d", ms / DAY_MS);
    else
        format_duration(ms, out, size);
}

static bool insert(struct tiers *tiers, struct tier tier, struct error *error) {
    size_t count = tiers_count(tiers);
    size_t place = 0;
    for (const struct tier *other = tiers->list; other < tiers->list + count; other++) {
        if (other->every_s == tier.every_s)
            return FAIL(error, "two tiers have the same span");
        if (other->every_s % tier.every_s != 0 && tier.every_s % other->every_s != 0)
            return FAIL(error, "each tier's span must be a multiple of the next finer one's");
        place += other->every_s < tier.every_s;
    }
    if (count == TIERS_MAX)
        return FAIL(error, "there can be up to %d tiers", TIERS_MAX);
    memmove(tiers->list + place + 1, tiers->list + place, (count - place) * sizeof tier);
    tiers->list[place] = tier;
    return true;
}

static bool add(struct tiers *tiers, const char *every, const char *keep, struct error *error) {
    int64_t every_ms;
    int64_t keep_ms;
    if (!parse_duration(every, &every_ms) || every_ms < SECOND_MS || every_ms % SECOND_MS != 0 ||
        DAY_MS % every_ms != 0)
        return FAIL(error,
                    "\"%.40s\" is no span for a tier; it must divide a day, as 15m, 1h and 1d do",
                    every);
    if (!keep_parse(keep, &keep_ms) || keep_ms < every_ms)
        return FAIL(error,
                    "\"%.40s\" is no time to keep a tier for; give one such as 90d or 5y, from its "
                    "span up to 100y",
                    keep);
    return insert(tiers,
                  (struct tier){(uint32_t)(every_ms / SECOND_MS), (uint32_t)(keep_ms / SECOND_MS)},
                  error);
}

bool tiers_parse(const char *text, struct tiers *tiers, struct error *error) {
    char copy[TIERS_TEXT_SIZE];
    size_t length = 0;
    *tiers = (struct tiers){0};
    for (; *text && length + 1 < sizeof copy; text++)
        if (*text != ' ')
            copy[length++] = *text;
    copy[length] = '\0';
    if (text_find_word((const char *const[]){"none", "off", NULL}, copy) >= 0)
        return true;
    for (char *rest = copy; rest;) {
        char *keep = strsep(&rest, ",");
        const char *every = strsep(&keep, ":");
        if (!keep || *text)
            return FAIL(error,
                        "give a span and a time to keep it for each tier, as in 1h:5y,1d:50y");
        if (!add(tiers, every, keep, error))
            return false;
    }
    return true;
}

bool tiers_read(json_t *json, struct tiers *tiers, struct error *error) {
    if (json_is_string(json))
        return tiers_parse(json_string_value(json), tiers, error);
    *tiers = (struct tiers){0};
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_t *tier = json_array_get(json, i);
        const char *every = "";
        const char *keep = "";
        if (!settings_check_keys(tier, (const char *const[]){"every", "keep", NULL}, error) ||
            !settings_text(tier, "every", &every, error) ||
            !settings_text(tier, "keep", &keep, error) || !add(tiers, every, keep, error))
            return false;
    }
    return json_is_array(json) ||
           FAIL(error, "give a list, as in [{\"every\": \"1h\", \"keep\": \"5y\"}]");
}

void tiers_format(const struct tiers *tiers, char text[TIERS_TEXT_SIZE]) {
    size_t length = 0;
    text_format(text, TIERS_TEXT_SIZE, "none");
    for (size_t i = 0; i < tiers_count(tiers); i++) {
        char every[16];
        char keep[16];
        format_duration(tiers->list[i].every_s * SECOND_MS, every, sizeof every);
        keep_format(tiers->list[i].keep_s * SECOND_MS, keep, sizeof keep);
        length += text_format(text + length, TIERS_TEXT_SIZE - length, "%s%s:%s", i ? "," : "",
                              every, keep);
    }
}

bool tiers_widen(struct tiers *tiers, const struct tiers *more) {
    struct tiers before = *tiers;
    for (const struct tier *added = more->list; added < more->list + tiers_count(more); added++)
        if (!insert(tiers, *added, &(struct error){""}))
            for (struct tier *tier = tiers->list; tier < tiers->list + TIERS_MAX; tier++)
                if (tier->every_s == added->every_s)
                    tier->keep_s = MAX_OF(tier->keep_s, added->keep_s);
    return memcmp(&before, tiers, sizeof before) != 0;
}
