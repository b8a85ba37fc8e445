/* `media get` and `media export`. */
#include "base/file.h"
#include "base/text.h"
#include "cli/common/terminal.h"
#include "cli/history/history.h"
#include "cli/media/actions.h"
#include "engine/query/requests/parameters.h"
#include "engine/query/requests/request.h"
#include "engine/store/files/fetch.h"
#include "schema/media/inspect.h"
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

static enum exit_code copy_file(struct download *download, struct error *error) {
    struct file_piece piece = {download->device, .offset = download->offset};
    struct inspection inspection = {0};
    bool ok = file_id_parse(download->id, &piece.id) ||
              FAIL(error, "%s is not a file's id", download->id);
    for (bool more = true; ok && more;) {
        piece.length = (size_t)MIN_OF(download->end - piece.offset, PIECE_MAX);
        ok = history_fetch(download->history, &piece, error);
        size_t size = ok ? piece.bytes.size : 0;
        if (size == 0)
            break;
        ok = fwrite(piece.bytes.data, 1, size, download->out) == size ||
             FAIL_SYSTEM(error, errno, "cannot write the file");
        inspection_feed(&inspection, piece.bytes.data, size);
        piece.offset += (int64_t)size;
        more = piece.offset < MIN_OF(download->end, piece.facts.size);
    }
    struct file_facts facts;
    if (ok && inspection.size == piece.facts.size &&
        !(inspection_finish(&inspection, "", &facts, error) &&
          strcmp(facts.sha256, piece.facts.sha256) == 0))
        ok = FAIL_AS(error, ERROR_DAMAGED,
                     "the file %s is damaged: its bytes do not match its sha256", download->id);
    download->is_gone = !ok && error->code == ERROR_UNKNOWN_FILE;
    inspection_free(&inspection);
    buffer_free(&piece.bytes);
    return exit_code_of(ok, error);
}

enum exit_code media_get(struct mongo_link *link, const struct invocation *invocation,
                         struct error *error) {
    struct history history = {.link = link};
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
    broker_close(&history.remote.broker);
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
        struct collected page;
        if (!history_ask(&export->history, export->device, request, &page, error))
            return exit_code_of(false, error);
        code = file_make_folders(export->folder, error) ? export_points(export, page.items, error)
                                                        : EXIT_PROBLEM;
        more = page.answer.next[0] != '\0';
        if (more && json_object_set_new(request, "cursor", json_string(page.answer.next)) != 0)
            code = exit_out_of_memory(error);
        json_decref(page.items);
    }
    return code;
}

enum exit_code media_export(struct mongo_link *link, const struct invocation *invocation,
                            struct error *error) {
    struct export export = {{.link = link}, invocation->operands[1], invocation->operands[2]};
    json_t *request = json_pack("{ss*ss*ss*}", "from", flag_text(invocation, "from"), "to",
                                flag_text(invocation, "to"), "zone", invocation->options.zone);
    enum exit_code code = request_default_to_all(request, false)
                              ? history_open(&export.history, invocation, error)
                              : exit_out_of_memory(error);
    if (code == EXIT_DONE)
        code = export_all(&export, request, error);
    json_decref(request);
    broker_close(&export.history.remote.broker);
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
