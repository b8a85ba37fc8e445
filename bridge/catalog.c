#include "bridge/catalog.h"

#include "base/clock.h"
#include "base/file.h"

enum { LOOK_INTERVAL_MS = 500 };

static struct types *parse(const struct options *options, const struct buffer *file,
                           struct error *error) {
    struct types_source source = {(const char *)file->data,
                                  file->size,
                                  options->preset,
                                  {{options->page_points, options->ring_pages},
                                   options->zone,
                                   (enum page_encoding)options->page_encoding,
                                   (size_t)(options->memory_max / 4)}};
    return types_parse(&source, error);
}

struct types *catalog_load(const struct options *options, struct error *error) {
    struct buffer file = {0};
    struct zone *zone = NULL;
    bool zone_is_known =
        !options->zone || zone_open(options->zone, &zone, error) || FAIL_AT(error, "zone");
    zone_free(zone);
    /* First without the file, so that a bad option is not blamed on it. */
    struct types *types = zone_is_known ? parse(options, &file, error) : NULL;
    if (!types || !options->types_file)
        return types;
    types_release(types);
    types = NULL;
    if (!file_read(options->types_file, TYPES_FILE_MAX, &file, error))
        error_prefix(error, "types_file");
    else if (!(types = parse(options, &file, error)))
        error_prefix(error, "%s", options->types_file);
    buffer_free(&file);
    return types;
}

static bool suits_subscriber(const struct types *types, struct error *error) {
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        for (const struct id_part *part = type->id; part < type->id + type->id_count; part++)
            if (part->source == ID_CLIENT || part->source == ID_USERNAME)
                return FAIL(error,
                            "the type %s takes its device id from the publisher's %s, which a "
                            "broker does not pass on to subscribers; take it from the topic or the "
                            "payload, or use the plugin",
                            type->name, part->source == ID_CLIENT ? "client id" : "user name");
    return true;
}

static struct types *load_usable(const struct catalog *catalog, struct error *error) {
    struct types *types = catalog_load(&catalog->options, error);
    if (!types || !catalog->publisher_unknown || suits_subscriber(types, error))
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
    if (!(catalog->types = load_usable(catalog, error)))
        return false;
    catalog->for_host = types_keep(catalog->types);
    return true;
}

void catalog_refresh(struct catalog *catalog, const struct log *log) {
    int64_t now = clock_steady_ms();
    if (now < catalog->look_at)
        return;
    catalog->look_at = now + LOOK_INTERVAL_MS;
    if (!has_changed(catalog))
        return;
    struct error error;
    struct types *types = load_usable(catalog, &error);
    if (!types) {
        log_write(log, LOG_LEVEL_ERROR, "keeping the old types: %s", error.message);
        return;
    }
    mutex_lock(&catalog->lock);
    types_release(catalog->types);
    catalog->types = types;
    mutex_unlock(&catalog->lock);
    types_release(atomic_exchange(&catalog->offered, types_keep(types)));
    log_write(log, LOG_LEVEL_INFO, "reloaded the types from %s", catalog->options.types_file);
}

const struct types *catalog_for_host(struct catalog *catalog) {
    if (atomic_load_explicit(&catalog->offered, memory_order_relaxed)) {
        types_release(catalog->for_host);
        catalog->for_host = atomic_exchange(&catalog->offered, NULL);
    }
    return catalog->for_host;
}

struct types *catalog_keep(struct catalog *catalog) {
    mutex_lock(&catalog->lock);
    struct types *types = types_keep(catalog->types);
    mutex_unlock(&catalog->lock);
    return types;
}

void catalog_close(struct catalog *catalog) {
    types_release(catalog->types);
    types_release(catalog->for_host);
    types_release(catalog->offered);
    options_free(&catalog->options);
}
