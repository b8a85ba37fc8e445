#include "engine/config/catalog.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/config/memory_plan.h"
#include "schema/values/document.h"

#include <limits.h>
#include <unistd.h>

enum { LOOK_INTERVAL_MS = 500 };

/* All that the types are made from, in a form that can be kept. */
static bson_t *source_of(const struct options *options, const struct buffer *file) {
    bson_t *source =
        BCON_NEW("m", BCON_INT64(options->page_points), "n", BCON_INT64(options->ring_pages),
                 "encoding", BCON_INT64(options->page_encoding));
    if (file->data)
        BCON_APPEND(source, "file",
                    BCON_BIN(BSON_SUBTYPE_BINARY, file->data, (uint32_t)file->size));
    if (options->preset)
        BCON_APPEND(source, "presets", BCON_UTF8(options->preset));
    if (options->rollups)
        BCON_APPEND(source, "rollups", BCON_UTF8(options->rollups));
    if (options->zone)
        BCON_APPEND(source, "zone", BCON_UTF8(options->zone));
    return source;
}

static struct types *parse(const struct options *options, const bson_t *kept, struct error *error) {
    struct types_source source = {
        .presets = document_text(kept, "presets"),
        .defaults = {{document_integer(kept, "m", 1), document_integer(kept, "n", 0)},
                     document_text(kept, "zone"),
                     document_integer(kept, "encoding", 0) ? ENCODING_PACKED : ENCODING_ROWS,
                     memory_plan_for(options, false).parser}};
    if (bson_has_field(kept, "file"))
        source.text = (const char *)document_binary(kept, "file", &source.size);
    const char *rollups = document_text(kept, "rollups");
    return !rollups || tiers_parse(rollups, &source.defaults.rollups, error)
               ? types_parse(&source, error)
               : NULL;
}

/* The caller destroys `source` in any case. */
static struct types *load(const struct options *options, bson_t **source, struct error *error) {
    struct buffer file = {0};
    struct zone *zone = NULL;
    bool zone_is_known =
        !options->zone || zone_open(options->zone, &zone, error) || FAIL_AT(error, "zone");
    zone_free(zone);
    /* First without the file, so that a bad option is not blamed on it. */
    *source = source_of(options, &file);
    struct types *types = zone_is_known ? parse(options, *source, error) : NULL;
    if (!types || !options->types_file)
        return types;
    types_release(types);
    types = NULL;
    if (file_read(options->types_file, TYPES_FILE_MAX, &file, error)) {
        bson_destroy(*source);
        if (!(types = parse(options, *source = source_of(options, &file), error)))
            error_prefix(error, "%s", options->types_file);
    } else {
        error_prefix(error, "types_file");
    }
    buffer_free(&file);
    return types;
}

struct types *catalog_load(const struct options *options, struct error *error) {
    bson_t *source;
    struct types *types = load(options, &source, error);
    bson_destroy(source);
    return types;
}

bool catalog_suits_subscriber(const struct types *types, struct error *error) {
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        for (const struct id_part *part = type->id.parts; part < type->id.parts + type->id.count;
             part++)
            if (part->source == ID_CLIENT || part->source == ID_USERNAME)
                return FAIL(error,
                            "the type %s takes its device id from the publisher's %s, which a "
                            "broker does not pass on to subscribers; take it from the topic or the "
                            "payload, or use the plugin",
                            type->name, part->source == ID_CLIENT ? "client id" : "user name");
    return true;
}

static struct types *load_usable(const struct catalog *catalog, bson_t **source,
                                 struct error *error) {
    struct types *types = load(&catalog->options, source, error);
    if (!types || !catalog->publisher_unknown || catalog_suits_subscriber(types, error))
        return types;
    types_release(types);
    return NULL;
}

/* Editors replace a file as often as they rewrite it, so it is followed by its name. */
static bool has_changed(struct catalog *catalog) {
    struct stat before = catalog->seen;
    struct stat *now = &catalog->seen;
    if (!catalog->options.types_file || stat(catalog->options.types_file, now) != 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

bool catalog_open(struct catalog *catalog, const struct options *options, struct error *error) {
    catalog->lock = MUTEX_INIT;
    if (!options_copy(&catalog->options, options))
        return FAIL_MEMORY(error);
    (void)has_changed(catalog);
    if (!(catalog->types = load_usable(catalog, &catalog->source, error)))
        return false;
    catalog->for_host = types_keep(catalog->types);
    return true;
}

static size_t count_earlier(const struct catalog *catalog) {
    return catalog->earlier.size / sizeof(struct earlier_types);
}

struct earlier_types *catalog_earlier(const struct catalog *catalog, size_t index) {
    return index < count_earlier(catalog)
               ? (struct earlier_types *)(void *)catalog->earlier.data + index
               : NULL;
}

void catalog_forget_released(struct catalog *catalog, uint64_t released) {
    for (struct earlier_types *oldest;
         (oldest = catalog_earlier(catalog, 0)) && oldest->arrived_before <= released;) {
        mutex_lock(&catalog->lock);
        types_release(oldest->types);
        bson_destroy(oldest->source);
        buffer_drop_front(&catalog->earlier, sizeof *oldest);
        mutex_unlock(&catalog->lock);
    }
}

/* Its value in the state file is {source, before} for each of the earlier types, and {source} for
 * those in force. */
static void save(struct catalog *catalog, const struct log *log) {
    struct buffer content = {0};
    struct error error;
    bool ok = true;
    for (size_t i = 0; ok && i <= count_earlier(catalog); i++) {
        const struct earlier_types *earlier = catalog_earlier(catalog, i);
        bson_t *entry =
            BCON_NEW("source", BCON_DOCUMENT(earlier ? earlier->source : catalog->source));
        if (earlier)
            BCON_APPEND(entry, "before", BCON_INT64((int64_t)earlier->arrived_before));
        ok = buffer_append(&content, bson_get_data(entry), entry->len) || FAIL_MEMORY(&error);
        bson_destroy(entry);
    }
    catalog->is_unsaved =
        !ok || !state_file_put(catalog->state, STATE_TYPES, content.data, content.size, &error);
    if (catalog->is_unsaved)
        log_limited(log, &catalog->save_limit, LOG_LEVEL_WARNING,
                    "the copy of the types is not saved yet: %s", error.message);
    buffer_free(&content);
}

/* Takes the types over, which may be NULL. */
static void add_former(struct catalog *catalog, struct types *types) {
    struct former_types *former = catalog->former;
    types_release(former[FORMER_TYPES_MAX - 1].types);
    memmove(former + 1, former, (FORMER_TYPES_MAX - 1) * sizeof *former);
    *former = (struct former_types){.types = types, .until = clock_steady_ms() + DAY_MS};
}

bool catalog_took_formerly(const struct catalog *catalog, const char *topic) {
    for (const struct former_types *former = catalog->former;
         former < catalog->former + FORMER_TYPES_MAX; former++)
        if (former->types && clock_coarse_ms() < former->until &&
            types_route(former->types, topic, NULL))
            return true;
    return false;
}

static bool recall_entry(struct catalog *catalog, uint64_t released, uint64_t tail,
                         const bson_t *entry, struct error *error) {
    struct earlier_types earlier = {.arrived_before =
                                        (uint64_t)document_integer(entry, "before", (int64_t)tail)};
    bson_t source;
    if (!bson_has_field(entry, "before") && document_child(entry, "source", &source) &&
        !bson_equal(&source, catalog->source))
        add_former(catalog, parse(&catalog->options, &source, &(struct error){""}));
    if (earlier.arrived_before <= released || !document_child(entry, "source", &source) ||
        bson_equal(&source, catalog->source))
        return true;
    if (!(buffer_reserve(&catalog->earlier, sizeof earlier) || FAIL_MEMORY(error)) ||
        !(earlier.types = parse(&catalog->options, &source, error)))
        return false;
    earlier.source = bson_copy(&source);
    return buffer_append(&catalog->earlier, &earlier, sizeof earlier);
}

void catalog_recall(struct catalog *catalog, struct state_file *state, uint64_t released,
                    uint64_t tail, const struct log *log) {
    struct buffer content = {0};
    struct error error;
    catalog->state = state;
    bool ok = state_file_read(state, STATE_TYPES, &content, &error);
    bson_reader_t *reader =
        ok && content.data ? bson_reader_new_from_data(content.data, content.size) : NULL;
    for (const bson_t *entry; reader && (entry = bson_reader_read(reader, NULL));)
        ok = recall_entry(catalog, released, tail, entry, &error) && ok;
    if (!ok)
        log_write(log, LOG_LEVEL_WARNING, "the earlier types cannot be used: %s", error.message);
    bson_reader_destroy(reader);
    buffer_free(&content);
    save(catalog, log);
}

bool catalog_refresh(struct catalog *catalog, uint64_t read_before, const struct log *log) {
    int64_t now = clock_steady_ms();
    if (now < catalog->look_at)
        return false;
    catalog->look_at = now + LOOK_INTERVAL_MS;
    if (catalog->is_unsaved)
        save(catalog, log);
    if (!has_changed(catalog))
        return false;
    struct error error;
    bson_t *source;
    struct types *types = load_usable(catalog, &source, &error);
    struct earlier_types old = {catalog->types, catalog->source, UINT64_MAX, read_before};
    mutex_lock(&catalog->lock);
    bool ok = types && (buffer_append(&catalog->earlier, &old, sizeof old) || FAIL_MEMORY(&error));
    if (ok) {
        catalog->types = types;
        catalog->source = source;
    }
    mutex_unlock(&catalog->lock);
    if (!ok) {
        log_write(log, LOG_LEVEL_ERROR, "keeping the old types: %s", error.message);
        types_release(types);
        bson_destroy(source);
        return false;
    }
    types_release(atomic_exchange(&catalog->offered, types_keep(types)));
    return true;
}

void catalog_note_change(struct catalog *catalog, uint64_t tail, const struct log *log) {
    catalog_earlier(catalog, count_earlier(catalog) - 1)->arrived_before = tail;
    save(catalog, log);
    log_write(log, LOG_LEVEL_INFO, "reloaded the types from %s", catalog->options.types_file);
}

const struct types *catalog_for_host(struct catalog *catalog) {
    if (atomic_load_explicit(&catalog->offered, memory_order_relaxed)) {
        add_former(catalog, catalog->for_host);
        catalog->for_host = atomic_exchange(&catalog->offered, NULL);
    }
    return catalog->for_host;
}

struct types *catalog_keep(struct catalog *catalog) {
    return catalog_keep_earlier(catalog, 0);
}

struct types *catalog_keep_earlier(struct catalog *catalog, size_t age) {
    mutex_lock(&catalog->lock);
    const struct earlier_types *earlier = catalog_earlier(catalog, count_earlier(catalog) - age);
    struct types *types = age == 0 ? catalog->types : (earlier ? earlier->types : NULL);
    if (types)
        types_keep(types);
    mutex_unlock(&catalog->lock);
    return types;
}

void catalog_close(struct catalog *catalog) {
    types_release(catalog->types);
    bson_destroy(catalog->source);
    catalog_forget_released(catalog, UINT64_MAX);
    buffer_free(&catalog->earlier);
    types_release(catalog->for_host);
    types_release(catalog->offered);
    for (size_t i = 0; i < FORMER_TYPES_MAX; i++)
        types_release(catalog->former[i].types);
    options_free(&catalog->options);
}
