#include "engine/config/options.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/types/tiers.h"
#include "schema/values/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum option_kind { TEXT, COUNT, SIZE, DURATION, CHOICE };

struct option {
    const char *name;
    size_t offset;
    enum option_kind kind;
    bool repeats; /* the values are joined with commas */
    const char *fallback;
    const char *help;
    int64_t least;
    int64_t most;
    const char *const *words; /* each stands for its index */
};

#define NAMED(member) #member, offsetof(struct options, member)
#define WORDS(...)                                                                                 \
    .words = (const char *const[]) {                                                               \
        __VA_ARGS__, NULL                                                                          \
    }

// clang-format off
static const struct option OPTIONS[] = {
    {NAMED(mongodb_uri), TEXT, .fallback = "mongodb://127.0.0.1:27017",
     .help = "A standalone server, a replica set or a list of mongos. It is never logged."},
    {NAMED(mongodb_uri_file), TEXT,
     .help = "A file that holds the URI, to keep its password out of the configuration."},
    {NAMED(database), TEXT, .fallback = "ringstore",
     .help = "The database that holds all collections."},
    {NAMED(id_ranges), TEXT,
     .help = "Ascending ids, separated by commas, each of which starts another page collection."},
    {NAMED(journal_dir), TEXT, .fallback = "/var/lib/mosquitto/ringstore",
     .help = "A local folder, one for each broker, where messages wait for MongoDB."},
    {NAMED(journal_max), SIZE, .fallback = "4GiB",
     "The most disk that the journal takes.", .least = 64 * KIB, .most = 65536 * GIB},
    {NAMED(journal_sync), DURATION, .fallback = "100ms",
     "How much a power cut can lose. `always` syncs before each acknowledgement.",
     1, HOUR_MS, WORDS("always")},
    {NAMED(types_file), TEXT,
     .help = "The device types. Without it, JSON on `devices/{device}/data` is stored."},
    {NAMED(preset), TEXT,  .repeats = true,
     .help = "A built-in types file for a make of device, such as `tasmota`. It may be repeated."},
    {NAMED(zone), TEXT,
     .help = "The zone of device times that name none, such as `Europe/Berlin`, for types that "
             "give none. Without it they are UTC, or found from their arrivals."},
    {NAMED(sparkplug_rebirth), CHOICE, .fallback = "false",
     "Ask a Sparkplug node for its births when it sends an unknown alias, at most once a minute.",
     WORDS("false", "true")},
    {NAMED(victron_keepalive), TEXT, .repeats = true,
     .help = "The portal id of a Victron system, which is then asked to go on publishing. It may "
             "be repeated."},
    {NAMED(page_points), COUNT, .fallback = "200",
     "Points in a page (m), for types that give none.", .least = 1, .most = PAGE_POINTS_MAX},
    {NAMED(ring_pages), COUNT, .fallback = "1000",
     "Pages in a ring (n), for types that give none. 0 never wraps.", .most = RING_PAGES_MAX},
    {NAMED(page_encoding), CHOICE, .fallback = "rows",
     "How a full page holds its points, for types that do not say. Any MongoDB client can read "
     "`rows`; `packed` is several times smaller.", WORDS("rows", "packed")},
    {NAMED(rollups), TEXT, .fallback = "1h:5y,1d:50y", .repeats = true,
     .help = "Statistics that outlive the ring, for types that do not say, or `none`. The default "
             "keeps those of each hour for 5 years, and of each day for 50."},
    {NAMED(flush_interval), DURATION, .fallback = "1s",
     "The age at which points are due to be written, though their page is not full.",
     .most = DAY_MS},
    {NAMED(flush_budget), COUNT, .fallback = "auto",
     "The most such partial writes a second, unless points are ten minutes old, or memory or the "
     "journal runs short. `auto` is 200, or 5 while more than 25 points a second keep coming.",
     1, 1000000, WORDS("auto")},
    {NAMED(log_interval), DURATION, .fallback = "1s",
     "How often points that are not in pages yet go to the log. A lost disk loses this much.",
     .least = SECOND_MS, .most = DAY_MS},
    {NAMED(log_max), SIZE, .fallback = "2GiB",
     "The most of its log that a broker lets wait for pages, and the most that is kept for a feed.",
     .least = 64 * KIB, .most = 65536 * GIB},
    {NAMED(memory_max), SIZE, .fallback = "512MiB",
     "The most memory for points, devices and writes under way.",
     .least = MIB, .most = SIZE_MAX > UINT32_MAX ? 65536 * GIB : 2 * GIB},
    {NAMED(max_devices), COUNT, .fallback = "1000000",
     "Messages of new devices are rejected once this many are registered.",
     .least = 1, .most = 1000000000},
    {NAMED(auto_register), CHOICE, .fallback = "true",
     "With `false`, messages of devices that are not in the registry are rejected.",
     WORDS("false", "true")},
    {NAMED(max_payload), SIZE, .fallback = "4MiB",
     "Larger payloads are rejected, unless they are files. The default is less under a small "
     "`memory_max`.", .least = KIB, .most = 256 * MIB},
    {NAMED(max_file), SIZE, .fallback = "1GiB",
     "Larger files are rejected, and so are those over a quarter of `journal_max`.",
     .least = KIB, .most = 64 * GIB},
    {NAMED(upload_timeout), DURATION, .fallback = "10m",
     "A file that comes in parts is given up after this long without one.",
     .least = 100, .most = 7 * DAY_MS},
    {NAMED(on_invalid), CHOICE, .fallback = "keep",
     "`keep` delivers a rejected message to subscribers; `deny` refuses it, in the plugin only.",
     WORDS("keep", "deny")},
    {NAMED(on_full), CHOICE, .fallback = "disconnect",
     "With the journal full, `disconnect` a QoS 1 or 2 publisher unacknowledged, or `drop` its "
     "message and count that. For `disconnect`, a bridge stops reading.", WORDS("disconnect", "drop")},
    {NAMED(live), CHOICE, .fallback = "false",
     "Publish each decoded point, and each device's status, under `ringstore/v1/`.",
     WORDS("false", "true")},
    {NAMED(acl_covers_ringstore), CHOICE, .fallback = "false",
     "Says that the broker's rules cover the topics under `ringstore/v1/`. Without it, the plugin "
     "serves none of them where those rules could hide a device.", WORDS("false", "true")},
    {NAMED(http_listen), TEXT, .fallback = "off",
     .help = "Where to serve the API and the console: a port on 127.0.0.1, or an address and a port, "
             "as in `0.0.0.0:8080` or `[::1]:8080`."},
    {NAMED(http_cert), TEXT,
     .help = "A PEM file with the certificate and its chain, to serve HTTPS."},
    {NAMED(http_key), TEXT, .help = "A PEM file with its private key."},
    {NAMED(map_tiles), TEXT,
     .help = "A URL with `{z}`, `{x}` and `{y}` from which the console's maps load their tiles. "
             "Without it they show a grid."},
    {NAMED(map_credit), TEXT, .help = "The credit that the tiles' provider asks to have shown."},
    {NAMED(console_url), TEXT,
     .help = "The address at which people open the console. Messages of alerts then link to it."},
    {NAMED(webhook_ca_file), TEXT,
     .help = "The certificates that webhooks and mail servers are checked against, in place of "
             "the system's."},
};
// clang-format on

static char **text_of(struct options *options, const struct option *option) {
    return (char **)((char *)options + option->offset);
}

static int64_t *number_of(struct options *options, const struct option *option) {
    return (int64_t *)((char *)options + option->offset);
}

static void format_number(const struct option *option, int64_t number, char *out, size_t size) {
    if (option->kind == SIZE)
        format_size(number, out, size);
    else if (option->kind == DURATION)
        format_duration(number, out, size);
    else
        text_format(out, size, "%" PRId64, number);
}

static void describe_values(const struct option *option, char *out, size_t size) {
    static const char *const NOUNS[] = {
        [COUNT] = "a whole number", [SIZE] = "a size", [DURATION] = "a time"};
    char least[32];
    char most[32];
    if (option->kind == TEXT) {
        text_format(out, size, "text");
    } else if (option->kind == CHOICE) {
        text_list_words(option->words, out, size);
    } else {
        format_number(option, option->least, least, sizeof least);
        format_number(option, option->most, most, sizeof most);
        text_format(out, size, "%s from %s to %s%s%s", NOUNS[option->kind], least, most,
                    option->words ? ", or " : "", option->words ? option->words[0] : "");
    }
}

static bool parse_number(const struct option *option, const char *text, int64_t *number) {
    *number = option->words ? text_find_word(option->words, text) : -1;
    if (*number >= 0 || option->kind == CHOICE)
        return *number >= 0;
    bool (*const parse[])(const char *, int64_t *) = {
        [COUNT] = parse_integer, [SIZE] = parse_size, [DURATION] = parse_duration};
    return parse[option->kind](text, number) && *number >= option->least && *number <= option->most;
}

static bool assign(struct options *options, const struct option *option, const char *value,
                   struct error *error) {
    /* Mosquitto hands over a value with its trailing blanks and quotes. */
    char *text = text_copy_unquoted(value);
    if (!text)
        return FAIL_MEMORY(error);
    if (option->repeats && *text_of(options, option)) {
        char *joined;
        bool ok = asprintf(&joined, "%s,%s", *text_of(options, option), text) >= 0;
        free(text);
        if (!ok)
            return FAIL_MEMORY(error);
        text = joined;
    }
    if (option->kind == TEXT) {
        free(*text_of(options, option));
        *text_of(options, option) = text;
        return text[0] != '\0' ||
               FAIL(error, "the value is empty; give one or leave the option out");
    }
    bool ok = parse_number(option, text, number_of(options, option));
    if (!ok) {
        char values[128];
        describe_values(option, values, sizeof values);
        error_set(error, "\"%s\" is not valid; use %s (the default is %s)%s", text, values,
                  option->fallback,
                  strchr(text, '#') ? ", and put comments on a line of their own" : "");
    }
    free(text);
    return ok;
}

bool options_init(struct options *options, struct error *error) {
    *options = (struct options){0};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (OPTIONS[i].fallback && !assign(options, &OPTIONS[i], OPTIONS[i].fallback, error))
            return false;
    return true;
}

static void respell(const char *name, char from, char to, char *out, size_t size) {
    text_format(out, size, "%s", name);
    for (char *at = out; (at = strchr(at, from));)
        *at = to;
}

static const struct option *nearest_option(const char *name) {
    const struct option *nearest = OPTIONS;
    for (size_t i = 1; i < COUNT_OF(OPTIONS); i++)
        if (text_distance(name, OPTIONS[i].name) < text_distance(name, nearest->name))
            nearest = &OPTIONS[i];
    return nearest;
}

static uint64_t bit_of(const struct option *option) {
    return UINT64_C(1) << (option - OPTIONS);
}

bool options_set(struct options *options, const char *name, const char *value,
                 struct error *error) {
    char key[64];
    respell(name, '-', '_', key, sizeof key);
    const struct option *option = nearest_option(key);
    if (text_distance(key, option->name) > strlen(option->name) / 2)
        return FAIL(error, "no such option; `ringstore options` lists them");
    if (strcasecmp(key, option->name) != 0)
        return FAIL(error, "no such option; did you mean %s?", option->name);
    if (options->given & bit_of(option) && !option->repeats)
        return FAIL(error, "it is given twice; remove one");
    /* Repeats are joined with each other, and not with the default. */
    if (option->repeats && !(options->given & bit_of(option))) {
        free(*text_of(options, option));
        *text_of(options, option) = NULL;
    }
    options->given |= bit_of(option);
    return assign(options, option, value, error);
}

bool options_is_given(const struct options *options, const char *name) {
    return options->given & bit_of(nearest_option(name));
}

static bool read_uri_file(struct options *options, struct error *error) {
    const struct option *uri = nearest_option("mongodb_uri");
    if (options->given & bit_of(uri))
        return FAIL(error, "mongodb_uri is given too; remove one of the two");
    struct buffer content = {0};
    bool ok = file_read(options->mongodb_uri_file, 64 * KIB, &content, error) &&
              assign(options, uri, (char *)content.data, error);
    buffer_free(&content);
    return ok;
}

/* A parsed payload takes up to 16 times its size, and gets an eighth of memory_max. */
enum { PAYLOADS_IN_MEMORY = 128 };

bool options_finish(struct options *options, struct error *error) {
    if (options->mongodb_uri_file && !read_uri_file(options, error))
        return FAIL_AT(error, "mongodb_uri_file");
    if (options->rollups && !tiers_parse(options->rollups, &(struct tiers){0}, error))
        return FAIL_AT(error, "rollups");
    if (!options_is_given(options, "max_payload"))
        options->max_payload =
            MIN_OF(options->max_payload, MAX_OF(options->memory_max / PAYLOADS_IN_MEMORY, MIB));
    if (options->victron_keepalive && strpbrk(options->victron_keepalive, "+#"))
        return FAIL(error,
                    "victron_keepalive: give the portal id, as in c0619ab1d2e3, without + or #");
    if (text_find_word((const char *[]){"true", "false", "on", "off", "yes", "no", NULL},
                       options->victron_keepalive ? options->victron_keepalive : "") >= 0)
        return FAIL(error, "victron_keepalive: give the portal id, which follows N/ in its topics");
    if (strlen(options->database) > 63 || strpbrk(options->database, "/\\. \"$"))
        return FAIL(error,
                    "database: \"%s\" is not valid; use up to 63 letters, digits, '-' and '_'",
                    options->database);
    return true;
}

bool options_copy(struct options *copy, const struct options *options) {
    bool ok = true;
    *copy = *options;
    for (const struct option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++)
        if (option->kind == TEXT && *text_of(copy, option))
            ok = (*text_of(copy, option) = strdup(*text_of(copy, option))) && ok;
    return ok;
}

void options_free(struct options *options) {
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (OPTIONS[i].kind == TEXT)
            free(*text_of(options, &OPTIONS[i]));
    *options = (struct options){0};
}

bool options_exists(const char *name) {
    return strcmp(nearest_option(name)->name, name) == 0;
}

const char *options_name_at(size_t index) {
    return index < COUNT_OF(OPTIONS) ? OPTIONS[index].name : NULL;
}

struct option_help options_describe(const char *name) {
    static const char *const PLACEHOLDERS[] = {"TEXT", "NUMBER", "SIZE", "TIME", "CHOICE"};
    const struct option *option = nearest_option(name);
    struct option_help help = {PLACEHOLDERS[option->kind], option->fallback, option->help};
    respell(option->name, '_', '-', help.flag, sizeof help.flag);
    describe_values(option, help.values, sizeof help.values);
    return help;
}

void options_print_markdown(FILE *out) {
    fputs("| Option | Default | Takes | Meaning |\n|---|---|---|---|\n", out);
    for (const struct option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        char values[128];
        const char *quote = option->fallback ? "`" : "";
        describe_values(option, values, sizeof values);
        fprintf(out, "| `%s` | %s%s%s | %s | %s |\n", option->name, quote,
                option->fallback ? option->fallback : "none", quote, values, option->help);
    }
}
