#include "engine/config/state_file.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

/* Whoever looks into the file holds it for a moment. */
enum { STATE_FORMAT = 1, READER_PATIENCE_MS = 200 };

/* No write-ahead log: that needs a mapped file, which a full disk can answer with a signal. */
#define SET_UP                                                                                     \
    "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA cache_size = -256;"         \
    "PRAGMA secure_delete = FAST;"                                                                 \
    "CREATE TABLE IF NOT EXISTS items (kind TEXT, name BLOB, value BLOB, PRIMARY KEY (kind, "      \
    "name));"

static const struct {
    const char *name;
    const char *kind;
} EARLIER_FILES[] = {{"types.bson", STATE_TYPES},
                     {"datatypes.bson", STATE_DATATYPES},
                     {"alerts.bson", STATE_ALERT_RULES},
                     {"births.bson", STATE_BIRTHS},
                     {"session.json", STATE_SESSION}};

struct state_file {
    pthread_mutex_t lock;
    sqlite3 *database;
    char path[PATH_MAX];
};

static bool fail(const struct state_file *file, const char *verb, struct error *error) {
    int code = sqlite3_errcode(file->database);
    return FAIL_AS(error,
                   code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? ERROR_DAMAGED : ERROR_OTHER,
                   "cannot %s %s: %s", verb, file->path, sqlite3_errmsg(file->database));
}

static bool execute(const struct state_file *file, const char *statements) {
    return sqlite3_exec(file->database, statements, NULL, NULL, NULL) == SQLITE_OK;
}

/* NULL after a failure. The statement's first parameter, if it has one, is the kind. */
static sqlite3_stmt *prepare(const struct state_file *file, const char *text, const char *kind) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(file->database, text, -1, &statement, NULL) == SQLITE_OK &&
        (!kind || sqlite3_bind_text(statement, 1, kind, -1, SQLITE_STATIC) == SQLITE_OK))
        return statement;
    (void)sqlite3_finalize(statement);
    return NULL;
}

bool state_file_read(struct state_file *file, const char *kind, struct buffer *values,
                     struct error *error) {
    if (!file)
        return true;
    mutex_lock(&file->lock);
    sqlite3_stmt *select =
        prepare(file, "SELECT value FROM items WHERE kind = ? ORDER BY name", kind);
    int result = SQLITE_ERROR;
    bool ok = true;
    while (ok && select && (result = sqlite3_step(select)) == SQLITE_ROW) {
        const void *value = sqlite3_column_blob(select, 0);
        size_t size = (size_t)sqlite3_column_bytes(select, 0);
        ok = size == 0 || (value && buffer_append(values, value, size)) || FAIL_MEMORY(error);
    }
    ok = ok && (result == SQLITE_DONE || fail(file, "read", error));
    (void)sqlite3_finalize(select);
    mutex_unlock(&file->lock);
    return ok;
}

static bool bind_bytes(sqlite3_stmt *statement, int index, const void *bytes, size_t size) {
    return sqlite3_bind_blob64(statement, index, size > 0 ? bytes : "", size, SQLITE_STATIC) ==
           SQLITE_OK;
}

bool state_file_write(struct state_file *file, const char *kind, bool replaces_kind,
                      const struct state_item *items, size_t count, struct error *error) {
    if (!file)
        return true;
    mutex_lock(&file->lock);
    sqlite3_stmt *clear = prepare(file, "DELETE FROM items WHERE kind = ?", kind);
    sqlite3_stmt *put = clear ? prepare(file, "REPLACE INTO items VALUES (?, ?, ?)", kind) : NULL;
    bool ok = put && execute(file, "BEGIN IMMEDIATE") &&
              (!replaces_kind || sqlite3_step(clear) == SQLITE_DONE);
    for (const struct state_item *item = items; ok && item < items + count; item++)
        ok = bind_bytes(put, 2, item->name, item->name_size) &&
             bind_bytes(put, 3, item->value, item->size) && sqlite3_step(put) == SQLITE_DONE &&
             sqlite3_reset(put) == SQLITE_OK;
    ok = (ok && execute(file, "COMMIT")) || fail(file, "write", error);
    (void)sqlite3_finalize(clear);
    (void)sqlite3_finalize(put);
    /* It fails if there is nothing to undo. */
    if (!ok)
        (void)execute(file, "ROLLBACK");
    mutex_unlock(&file->lock);
    return ok;
}

bool state_file_put(struct state_file *file, const char *kind, const void *value, size_t size,
                    struct error *error) {
    return state_file_write(file, kind, true, &(struct state_item){.value = value, .size = size}, 1,
                            error);
}

static bool check_format(const struct state_file *file, struct error *error) {
    char set_format[64];
    sqlite3_stmt *ask = prepare(file, "PRAGMA user_version", NULL);
    bool ok = (ask && sqlite3_step(ask) == SQLITE_ROW) || fail(file, "read", error);
    int format = ok ? sqlite3_column_int(ask, 0) : 0;
    (void)sqlite3_finalize(ask);
    text_format(set_format, sizeof set_format, "PRAGMA user_version = %d", STATE_FORMAT);
    return ok &&
           (format <= STATE_FORMAT ||
            FAIL_AS(error, ERROR_NEWER, "%s is from a newer ringstore; upgrade this one",
                    file->path)) &&
           ((execute(file, SET_UP) && (format == STATE_FORMAT || execute(file, set_format))) ||
            fail(file, "write", error));
}

static bool connect_to(struct state_file *file, struct error *error) {
    /* SQLite would let everyone read it, and alert rules may hold the secrets of webhooks. */
    int fd = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot open %s", file->path);
    file_close(fd);
    struct buffer all = {0};
    bool ok = ((sqlite3_open_v2(file->path, &file->database,
                                SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
                sqlite3_busy_timeout(file->database, READER_PATIENCE_MS) == SQLITE_OK) ||
               fail(file, "open", error)) &&
              check_format(file, error);
    /* Damage should show now, and not when a kind is next written. */
    for (size_t i = 0; ok && i < COUNT_OF(EARLIER_FILES); i++, all.size = 0)
        ok = state_file_read(file, EARLIER_FILES[i].kind, &all, error);
    buffer_free(&all);
    return ok;
}

static bool start_anew(struct state_file *file, const struct log *log, struct error *error) {
    char aside[PATH_MAX + sizeof ".damaged"];
    text_format(aside, sizeof aside, "%s.damaged", file->path);
    log_write(log, LOG_LEVEL_WARNING,
              "%s; it is kept as %s, and Sparkplug nodes must send their births again",
              error->message, aside);
    (void)sqlite3_close(file->database);
    file->database = NULL;
    return (file_rename(file->path, aside) ||
            FAIL_SYSTEM(error, errno, "cannot rename %s", file->path)) &&
           connect_to(file, error);
}

/* The folder is synced, or a file could come back after a power cut and replace newer items. */
static bool take_in(struct state_file *file, const char *folder, struct error *error) {
    struct buffer content = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(EARLIER_FILES); i++) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", folder, EARLIER_FILES[i].name);
        ok = access(path, F_OK) != 0 ||
             (file_read(path, GIB, &content, error) &&
              state_file_put(file, EARLIER_FILES[i].kind, content.data, content.size, error) &&
              (file_remove(path) || FAIL_SYSTEM(error, errno, "cannot remove %s", path)));
    }
    buffer_free(&content);
    return ok;
}

struct state_file *state_file_open(const char *folder, bool is_replaceable, const struct log *log,
                                   struct error *error) {
    struct state_file *file = calloc(1, sizeof *file);
    if (!file) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    file->lock = MUTEX_INIT;
    text_format(file->path, sizeof file->path, "%s/state.db", folder);
    if ((connect_to(file, error) ||
         (error->code == ERROR_DAMAGED && is_replaceable && start_anew(file, log, error))) &&
        take_in(file, folder, error))
        return file;
    if (error->code == ERROR_DAMAGED) {
        struct error cause = *error;
        error_set(error,
                  "%s; remove the file, and give a bridge its old --client-id to keep what the "
                  "broker has queued",
                  cause.message);
    }
    state_file_close(file);
    return NULL;
}

void state_file_close(struct state_file *file) {
    if (file)
        (void)sqlite3_close(file->database);
    free(file);
}
