#include "cli/common/rewriting.h"

#include "cli/common/terminal.h"
#include "engine/query/requests/parameters.h"

bool rewriting_recover(struct mongo_link *link, struct rewrite *task, bool *is_done,
                       struct error *error) {
    struct progress progress = {0};
    bool ok = rewrite_recover(link, task, progress_sink_of(&progress), is_done, error);
    progress_clear(&progress);
    if (ok && task->counts.was_resumed)
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO, "finished an interrupted change of %s",
                  task->device);
    return ok;
}

static bool confirm(const struct invocation *invocation, struct rewrite *tasks, size_t count,
                    struct error *error) {
    struct actor actor = terminal_actor();
    struct loss loss = {0};
    char text[LOSS_TEXT_SIZE];
    bool is_needed = false;
    bool is_given = flag_text(invocation, "yes") || flag_text(invocation, "dry-run");
    for (size_t i = 0; i < count; i++) {
        loss_add(&loss, tasks[i].counts.loss);
        is_needed = is_needed || tasks[i].counts.needs_confirmation;
    }
    loss_format(loss, text);
    if (is_needed && !rewrite_recalculates(tasks))
        printf("This %s %s.\n", flag_text(invocation, "dry-run") ? "would delete" : "deletes",
               text);
    if (is_needed && !is_given && !terminal_confirm(error))
        return false;
    for (size_t i = 0; i < count; i++) {
        tasks[i].actor = actor;
        tasks[i].is_confirmed = is_given || is_needed;
    }
    return true;
}

bool rewriting_run(struct mongo_link *link, const struct invocation *invocation,
                   struct rewrite *tasks, size_t count, size_t *done, struct error *error) {
    struct progress progress = {0};
    *done = 0;
    if (!confirm(invocation, tasks, count, error))
        return false;
    if (fflush(stdout) != 0)
        return FAIL(error, "the output could not be written");
    bool ok = flag_text(invocation, "dry-run") ||
              rewrite_run(link, tasks, count, progress_sink_of(&progress), done, error);
    progress_clear(&progress);
    if (!ok && error->code == ERROR_UNCONFIRMED)
        error_prefix(error, "points have come meanwhile, so run this again or give --yes");
    return ok;
}

enum exit_code rewriting_conclude(bool ok, struct error *error) {
    if (!ok && error_is_outage(error))
        error_prefix(error, "it is not done yet; run this again");
    return exit_code_of(ok, error);
}

bool rewriting_preview(struct mongo_link *link, struct rewrite *task, struct error *error) {
    struct warnings notes = {0};
    if (!rewrite_preview(link, task, &notes, error))
        return false;
    for (size_t i = 0; i < notes.count; i++)
        printf("%s: %s.\n", task->device, notes.lines[i]);
    return true;
}

json_t *rewriting_read_flags(const struct invocation *invocation, const char *const *names) {
    json_t *json = json_object();
    for (; *names; names++) {
        const char *text = flag_text(invocation, *names);
        const char *key = strcmp(*names, "page-encoding") == 0 ? "page_encoding" : *names;
        if (text && json_object_set_new(json, key, request_value(key, text)) != 0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}
