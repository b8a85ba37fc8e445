/* `media get` and `media export`. */
#include "base/file.h"
#include "base/text.h"
#include "cli/common/terminal.h"
#include "cli/history/history.h"
#include "cli/media/actions.h"
#include "engine/query/request.h"
#include "engine/store/files/fetch.h"
#include "schema/media/wrapping.h"
#include "schema/values/limits.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

struct download {
    struct history *history;
    const char *device;
    const char *id;
    int64_t offset;
    int64_t end;
    FILE *out;
    bool is_gone;
};

static enum exit_code copy_piece(struct download *download, struct inspection *inspection,
                                 char sha256[SHA256_TEXT_SIZE], struct error *error) {
    json_t *request =
        json_pack("{sssIsI}", "media", download->id, "offset", (json_int_t)download->offset,
                  "length", (json_int_t)MIN_OF(download->end - download->offset, PIECE_MAX));
    json_t *reply = NULL;
    enum exit_code code = history_ask(download->history, download->device, request, &reply, error);
    json_decref(request);
    download->is_gone = code == EXIT_PROBLEM && strstr(error->message, NO_SUCH_FILE);
    if (code != EXIT_DONE)
        return code;

    struct bytes piece;
    struct buffer room = {0};
    json_int_t size = 0;
    const char *hash = "";
    bool ok = (json_unpack(reply, "{ss%sIss}", "data", &piece.data, &piece.size, "size", &size,
                           "sha256", &hash) == 0 ||
               FAIL(error, "the reply holds no file")) &&
              wrapping_strip(&(struct wrapping){true}, &piece, true, &room, error) &&
              (fwrite(piece.data, 1, piece.size, download->out) == piece.size ||
               FAIL_SYSTEM(error, errno, "cannot write the file"));
    if (ok) {
        inspection_feed(inspection, piece.data, piece.size);
        download->offset += (int64_t)piece.size;
        download->end = piece.size > 0 ? MIN_OF(download->end, size) : 0;
        text_format(sha256, SHA256_TEXT_SIZE, "%s", inspection->size == size ? hash : "");
    }
    buffer_free(&room);
    json_decref(reply);
    return ok ? EXIT_DONE : EXIT_PROBLEM;
}

static enum exit_code copy_file(struct download *download, struct error *error) {
    struct inspection inspection = {0};
    char sha256[SHA256_TEXT_SIZE] = ""; /* once all of the file has come */
    enum exit_code code;
    do
        code = copy_piece(download, &inspection, sha256, error);
    while (code == EXIT_DONE && download->offset < download->end);
    struct file_facts facts;
    if (code == EXIT_DONE && sha256[0] &&
        !(inspection_finish(&inspection, "", &facts, error) && strcmp(facts.sha256, sha256) == 0)) {
        error_set(error, "the file %s is damaged: its bytes do not match its sha256", download->id);
        code = EXIT_PROBLEM;
    }
    inspection_free(&inspection);
    return code;
}

enum exit_code media_get(struct mongo_link *link, const struct invocation *invocation,
                         struct error *error) {
    struct history history = {link};
    struct download download = {&history, invocation->operands[1], invocation->operands[2],
                                .out = stdout};
    int64_t length = UNBOUNDED;
    if (!flag_integer(invocation, "offset", 0, UNBOUNDED, &download.offset, error) ||
        !flag_integer(invocation, "length", 0, UNBOUNDED, &length, error))
        return EXIT_USAGE;
    download.end = download.offset + length;
    if (!file_id_parse(download.id, &(struct file_id){0})) {
        error_set(error,
                  "the last operand must be a file's id, as `ringstore query DEVICE` shows it");
        return EXIT_USAGE;
    }
    if (isatty(STDOUT_FILENO)) {
        error_set(error, "a file's bytes would upset the terminal; add > FILE");
        return EXIT_USAGE;
    }
    enum exit_code code = history_open(&history, invocation, error);
    if (code == EXIT_DONE)
        code = copy_file(&download, error);
    broker_close(&history.broker);
    return code;
}

struct export {
    struct history history;
    const char *device;
    const char *folder;
    struct progress progress;
    int64_t written, present, gone;
    char time[32]; /* of the point in hand, fit for a name */
};

/* The name is a time, an id that we have parsed, and an extension from our own list. */
static void make_path(const struct export *export, const char *id, const char *extension,
                      char path[PATH_MAX]) {
    text_format(path, PATH_MAX, "%s/%s_%s.%s", export->folder, export->time, id, extension);
}

static enum exit_code export_file(struct export *export, const char *id, const char *media_type,
                                  struct error *error) {
    char path[PATH_MAX];
    char unfinished[PATH_MAX];
    make_path(export, id, media_type_extension(media_type ? media_type : ""), path);
    make_path(export, id, "part", unfinished);
    if (access(path, F_OK) == 0) {
        export->present++;
        return EXIT_DONE;
    }
    struct download download = {&export->history, export->device,         id, 0,
                                UNBOUNDED,        fopen(unfinished, "we")};
    enum exit_code code = download.out ? copy_file(&download, error) : EXIT_DONE;
    if ((!download.out || fclose(download.out) != 0 ||
         (code == EXIT_DONE && rename(unfinished, path) != 0)) &&
        code == EXIT_DONE) {
        error_set_system(error, errno, "cannot write %s", path);
        code = EXIT_PROBLEM;
    }
    if (code != EXIT_DONE)
        (void)remove(unfinished);
    export->written += code == EXIT_DONE;
    export->gone += download.is_gone;
    progress_show(&export->progress, "%" PRId64 " files written, up to %s", export->written,
                  export->time);
    return download.is_gone ? EXIT_DONE : code;
}

/* At the top of a point, names are flat; inside an array they are nested. */
static enum exit_code export_within(struct export *export, json_t *value, struct error *error) {
    enum exit_code code = EXIT_DONE;
    for (size_t i = 0; code == EXIT_DONE && i < json_array_size(value); i++)
        code = export_within(export, json_array_get(value, i), error);
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        const char *dot = strrchr(name, '.');
        const char *last = dot ? dot + 1 : name;
        char sibling[FIELD_NAME_MAX + 16];
        text_format(sibling, sizeof sibling, "%.*smedia_type", (int)(last - name), name);
        bool is_file = strcmp(last, "id") == 0 && json_is_string(member) &&
                       file_id_parse(json_string_value(member), &(struct file_id){0});
        if (code == EXIT_DONE)
            code = is_file ? export_file(export, json_string_value(member),
                                         json_string_value(json_object_get(value, sibling)), error)
                           : export_within(export, member, error);
    }
    return code;
}

static enum exit_code export_points(struct export *export, json_t *points, struct error *error) {
    enum exit_code code = EXIT_DONE;
    for (size_t i = 0; code == EXIT_DONE && i < json_array_size(points); i++) {
        json_t *point = json_array_get(points, i);
        size_t length = 0;
        for (const char *at = json_string_value(json_object_get(point, "time")); at && *at; at++)
            if ((isalnum((unsigned char)*at) || *at == '.') && length + 1 < sizeof export->time)
                export->time[length++] = *at;
        export->time[length] = '\0';
        code = export_within(export, json_object_get(point, "fields"), error);
    }
    return code;
}

static enum exit_code export_all(struct export *export, json_t *request, struct error *error) {
    enum exit_code code = EXIT_DONE;
    for (bool more = true; more && code == EXIT_DONE;) {
        json_t *reply;
        code = history_ask(&export->history, export->device, request, &reply, error);
        if (code == EXIT_DONE && !file_make_folders(export->folder, error))
            code = EXIT_PROBLEM;
        if (code == EXIT_DONE)
            code = export_points(export, json_object_get(reply, "points"), error);
        json_t *next = json_object_get(reply, "next");
        if ((more = json_is_string(next)) && json_object_set(request, "cursor", next) != 0)
            code = exit_out_of_memory(error);
        json_decref(reply);
    }
    return code;
}

enum exit_code media_export(struct mongo_link *link, const struct invocation *invocation,
                            struct error *error) {
    struct export export = {{link}, invocation->operands[1], invocation->operands[2]};
    const char *from = flag_text(invocation, "from");
    const char *to = flag_text(invocation, "to");
    json_t *request = from || to ? json_pack("{ss*ss*ss*}", "from", from, "to", to, "zone",
                                             invocation->options.zone)
                                 : json_pack("{si}", "after", -1);
    enum exit_code code = history_open(&export.history, invocation, error);
    if (code == EXIT_DONE)
        code = export_all(&export, request, error);
    json_decref(request);
    broker_close(&export.history.broker);
    progress_clear(&export.progress);
    if (code != EXIT_DONE)
        return code;
    printf("Files written: %" PRId64 "\n", export.written);
    if (export.present > 0)
        printf("There already: %" PRId64 "\n", export.present);
    if (export.gone > 0)
        printf("Gone from the ring meanwhile: %" PRId64 "\n", export.gone);
    if (export.history.partial)
        error_set(error, "some may be missing: the broker cannot reach MongoDB, or is behind");
    return export.history.partial ? EXIT_PROBLEM : EXIT_DONE;
}
