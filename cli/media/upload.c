/* `media put`: straight into the database, or through a broker as a device would. */
#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/storing.h"
#include "cli/common/terminal.h"
#include "cli/history/history.h"
#include "cli/media/actions.h"
#include "engine/config/catalog.h"
#include "schema/types/part.h"
#include "schema/values/key.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PART_SIZE = 512 * 1024, PARTS_IN_FLIGHT = 8, STALL_MS = 60000, FIRST_FILE = 2 };
enum { CONFIRM_TRIES = 10, CONFIRMED_AMONG = 200 };

struct local_file {
    const char *path;
    int fd;
    struct stat status;
    struct file_facts facts;
};

static bool read_range(void *context, int64_t offset, size_t size, struct buffer *out,
                       struct error *error) {
    const struct local_file *file = context;
    if (interrupt_came())
        return FAIL(error, "interrupted");
    if (!buffer_reserve(out, size))
        return FAIL_MEMORY(error);
    ssize_t got = file_read_at(file->fd, out->data + out->size, size, offset);
    out->size += size;
    return got < 0 ? FAIL_SYSTEM(error, errno, "cannot read it")
                   : (size_t)got == size || FAIL(error, "it has changed meanwhile");
}

static bool inspect(struct local_file *file, struct error *error) {
    struct inspection inspection = {0};
    struct buffer piece = {0};
    bool ok = true;
    while (ok && !inspection.failed && inspection.size < file->status.st_size) {
        piece.size = 0;
        ok = read_range(file, inspection.size,
                        (size_t)MIN_OF(file->status.st_size - inspection.size, PART_SIZE), &piece,
                        error);
        if (ok)
            inspection_feed(&inspection, piece.data, piece.size);
    }
    buffer_free(&piece);
    ok = ok && inspection_finish(&inspection, media_type_by_name(file->path), &file->facts, error);
    inspection_free(&inspection);
    return ok;
}

/* Close the descriptor in any case. */
static bool open_file(struct local_file *file, int64_t size_max, struct error *error) {
    char limit[32];
    format_size(size_max, limit, sizeof limit);
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
        return FAIL_SYSTEM(error, errno, "cannot read %s", file->path);
    return ((S_ISREG(file->status.st_mode) || FAIL(error, "it is not a plain file")) &&
            (file->status.st_size <= size_max ||
             FAIL(error, "it is over the limit of %s; raise --max-file", limit)) &&
            inspect(file, error)) ||
           FAIL_AT(error, "%s", file->path);
}

static const struct device_type *type_for_files(const struct types *types) {
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        if (prototype_first_media(type->prototype))
            return type;
    return types_at(types, 0);
}

static bool stage_file(struct staging *staging, const struct device_type *type,
                       const struct invocation *invocation, struct local_file *file,
                       struct error *error) {
    const struct field *declared = prototype_first_media(type->prototype);
    const char *given = flag_text(invocation, "field");
    char name[FIELD_NAME_MAX - sizeof ".media_type"];
    char key[KEY_SIZE];
    text_format(name, sizeof name, "%s", given ? given : (declared ? declared->name : "image"));
    key_escape(name, true, key);
    bool has_time = flag_is_given(invocation, "file-times");
    const struct timespec *changed = &file->status.st_mtim;
    bson_t *row = BCON_NEW(
        "time", BCON_DATE_TIME(has_time ? changed->tv_sec * SECOND_MS + changed->tv_nsec / 1000000
                                        : clock_wall_ms()));
    bool ok =
        (bson_utf8_validate(key, strlen(key), false) && file_row_append(row, key, &file->facts)) ||
        FAIL(error, "--field must be text");
    ok = ok && staging_add_from(staging,
                                &(struct point){type, invocation->operands[1], "", 0, has_time,
                                                bson_get_data(row), true},
                                &(struct file_source){NULL, read_range, file}, error);
    bson_destroy(row);
    return ok;
}

static enum exit_code stage_files(struct staging *staging, const struct device_type *type,
                                  const struct invocation *invocation, struct error *error) {
    struct progress progress = {0};
    enum exit_code code = EXIT_DONE;
    for (size_t i = FIRST_FILE; code == EXIT_DONE && i < invocation->operand_count; i++) {
        struct local_file file = {invocation->operands[i]};
        progress_show(&progress, "File %zu of %zu", i + 1 - FIRST_FILE,
                      invocation->operand_count - FIRST_FILE);
        if (!open_file(&file, invocation->options.max_file, error))
            code = EXIT_PROBLEM;
        else if (!stage_file(staging, type, invocation, &file, error))
            code = interrupt_came() ? EXIT_PROBLEM : EXIT_UNREACHABLE;
        file_close(file.fd);
    }
    progress_clear(&progress);
    if (code != EXIT_DONE)
        error_prefix(error, "nothing was stored");
    return code;
}

enum exit_code media_put(struct mongo_link *link, const struct invocation *invocation,
                         struct error *error) {
    const struct options *options = &invocation->options;
    struct staging staging = {0};
    struct store_report report = {0};
    struct types *types = catalog_load(options, error);
    enum exit_code code = EXIT_USAGE;
    if (types)
        code = exit_code_of(interrupt_catch(error) &&
                                staging_open(&staging, options, link, &TERMINAL_LOG, error),
                            error);
    if (code == EXIT_DONE)
        code = stage_files(&staging, type_for_files(types), invocation, error);
    staging.is_confirmed = flag_is_given(invocation, "yes");
    if (code == EXIT_DONE)
        code = staging_store(&staging, link, options, &report, error);
    if (staging.may_still_write && !flag_is_given(invocation, "file-times"))
        error_set(error,
                  "it ended after about %" PRId64
                  " files; `ringstore query` and `ringstore rejects` say which",
                  report.stored);
    if (code == EXIT_DONE)
        printf("Files stored: %" PRId64 "\n", report.stored);
    const struct staged_device *device = staging.devices;
    if (code == EXIT_DONE && device && device->held == 0 && device->capacity < INT64_MAX)
        printf("They are the first points of %s, whose ring holds %" PRId64 ".\n", device->id,
               device->capacity);
    if (code == EXIT_DONE && report.known > 0)
        printf("There already: %" PRId64 "\n", report.known);
    staging_close(&staging);
    types_release(types);
    return code;
}

struct sending {
    struct history history; /* first, as it is the context of the broker's callbacks */
    const char *topic;
    int64_t in_flight;
    struct progress progress;
};

static void note_ack(struct mosquitto *client, void *broker, int id) {
    (void)client, (void)id;
    ((struct sending *)((struct broker *)broker)->context)->in_flight--;
}

static bool wait_for_acks(struct sending *sending, int64_t most, struct error *error) {
    bool ok = true;
    for (int64_t deadline = clock_steady_ms() + STALL_MS; ok && sending->in_flight > most;)
        ok = clock_steady_ms() < deadline
                 ? broker_poll(&sending->history.remote.broker, 100, error)
                 : FAIL(error, "the broker at %s has stopped taking messages",
                        sending->history.remote.broker.address);
    return ok;
}

static bool send_file(struct sending *sending, struct local_file *file, struct error *error) {
    int64_t count = (file->facts.size + PART_SIZE - 1) / PART_SIZE;
    struct buffer piece = {0};
    bool ok = true;
    for (int64_t number = 1; ok && number <= count; number++) {
        int64_t offset = (number - 1) * PART_SIZE;
        char topic[PART_TOPIC_MAX];
        piece.size = 0;
        sending->in_flight++;
        ok = (part_format_topic(sending->topic, file->facts.sha256 + 48, number, count, topic) ||
              FAIL(error, "--topic is too long")) &&
             read_range(file, offset, (size_t)MIN_OF(file->facts.size - offset, PART_SIZE), &piece,
                        error) &&
             broker_check(&sending->history.remote.broker,
                          mosquitto_publish(sending->history.remote.broker.client, NULL,
                                            count > 1 ? topic : sending->topic, (int)piece.size,
                                            piece.data, 1, false),
                          error) &&
             wait_for_acks(sending, PARTS_IN_FLIGHT, error);
        progress_show(&sending->progress, "%s: part %" PRId64 " of %" PRId64, file->path, number,
                      count);
    }
    buffer_free(&piece);
    return ok && wait_for_acks(sending, 0, error);
}

static bool holds_text(json_t *value, const char *text) {
    bool holds = json_is_string(value) && strcmp(json_string_value(value), text) == 0;
    for (size_t i = 0; !holds && i < json_array_size(value); i++)
        holds = holds_text(json_array_get(value, i), text);
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member)
        holds = holds || holds_text(member, text);
    return holds;
}

/* A broker acknowledges a message on any topic, so that proves nothing. */
static enum exit_code confirm(struct sending *sending, const char *device,
                              const struct local_file *file, struct error *error) {
    enum exit_code code = EXIT_DONE;
    struct history *history = &sending->history;
    bool found = false;
    history->partial = true;
    for (int tries = 0; code == EXIT_DONE && !found && history->partial && tries < CONFIRM_TRIES;
         tries++) {
        json_t *request = json_pack("{si}", "last", CONFIRMED_AMONG);
        struct collected page;
        history->partial = false;
        code = exit_code_of(history_ask(history, device, request, &page, error), error);
        if (code == EXIT_DONE) {
            found = holds_text(page.items, file->facts.sha256);
            json_decref(page.items);
        }
        json_decref(request);
    }
    /* The requests were acknowledged too. */
    sending->in_flight = 0;
    if (code == EXIT_UNREACHABLE)
        error_prefix(error, "%s is published, but not confirmed", file->path);
    else if (!found)
        error_set(
            error,
            "%s is published, but %s does not have it; check --topic, and see `ringstore rejects`",
            file->path, device);
    return found || code == EXIT_UNREACHABLE ? code : EXIT_PROBLEM;
}

enum exit_code media_publish(const struct invocation *invocation, struct error *error) {
    struct sending sending = {.topic = flag_text(invocation, "topic")};
    enum exit_code code = history_open(&sending.history, invocation, error);
    if (code == EXIT_DONE)
        mosquitto_publish_callback_set(sending.history.remote.broker.client, note_ack);
    size_t published = 0;
    while (code == EXIT_DONE && FIRST_FILE + published < invocation->operand_count) {
        struct local_file file = {invocation->operands[FIRST_FILE + published]};
        if (!open_file(&file, invocation->options.max_file, error))
            code = EXIT_PROBLEM;
        else if (!send_file(&sending, &file, error))
            code = EXIT_UNREACHABLE;
        else
            code = confirm(&sending, invocation->operands[1], &file, error);
        published += code == EXIT_DONE;
        file_close(file.fd);
    }
    progress_clear(&sending.progress);
    broker_close(&sending.history.remote.broker);
    printf("Files published: %zu\n", published);
    return code;
}
