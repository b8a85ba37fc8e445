#include "bridge/session.h"

#include "base/file.h"
#include "base/text.h"
#include "schema/values/json_text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { SESSION_FORMAT = 1 };

static bool save(const struct session *session, struct error *error) {
    json_t *all = json_pack(
        "{sisssOsIss*ss*}", "format", SESSION_FORMAT, "client_id", session->client_id, "filters",
        session->filters, "dropped", (json_int_t)session->dropped, "sys",
        session->avoids_sys ? "avoid" : NULL, "merging", session->avoids_merging ? "avoid" : NULL);
    char *text = json_dumps(all, JSON_INDENT(2));
    bool ok = text ? state_file_put(session->state, STATE_SESSION, text, strlen(text), error)
                   : FAIL_MEMORY(error);
    free(text);
    json_decref(all);
    return ok;
}

static bool parse(struct session *session, const struct buffer *text, struct error *error) {
    json_error_t problem;
    json_t *all = json_text_parse((const char *)text->data, text->size, 0, &problem);
    int format;
    const char *id;
    json_t *filters;
    json_int_t dropped;
    bool ok = all && json_unpack_ex(all, &problem, 0, "{sisssosI}", "format", &format, "client_id",
                                    &id, "filters", &filters, "dropped", &dropped) == 0;
    if (!ok) {
        error_set(error,
                  "the saved session cannot be read: %s; remove state.db from the journal's "
                  "folder, and give the old --client-id to keep what the broker has queued",
                  problem.text);
    } else if (format != SESSION_FORMAT || json_object_update(session->filters, filters) != 0) {
        ok = FAIL(error,
                  "the saved session has another format; run the newer ringstore that wrote it");
    } else {
        text_format(session->client_id, sizeof session->client_id, "%s", id);
        session->dropped = dropped;
        session->avoids_sys = json_object_get(all, "sys") != NULL;
        session->avoids_merging = json_object_get(all, "merging") != NULL;
    }
    json_decref(all);
    return ok;
}

bool session_load(struct session *session, struct state_file *state, const char *client_id,
                  const struct log *log, struct error *error) {
    *session =
        (struct session){.log = log, .state = state, .filters = json_object(), .dropped = -1};
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0)
        return FAIL_SYSTEM(error, errno, "cannot draw a client id");
    /* Every broker must take up to 23 letters and digits. */
    text_format(session->client_id, sizeof session->client_id, "ringstore%012" PRIx64,
                random >> 16);
    struct buffer text = {0};
    bool ok = state_file_read(state, STATE_SESSION, &text, error) &&
              (text.size == 0 || parse(session, &text, error));
    buffer_free(&text);
    if (!ok)
        return false;
    if (client_id)
        text_format(session->client_id, sizeof session->client_id, "%s", client_id);
    return save(session, error);
}

void session_save(const struct session *session) {
    struct error error;
    if (!save(session, &error))
        log_write(session->log, LOG_LEVEL_WARNING, "%s", error.message);
}

void session_free(struct session *session) {
    json_decref(session->filters);
}
