#include "base/text.h"
#include "cli/common/records.h"
#include "cli/common/terminal.h"
#include "cli/registry/registry.h"
#include "engine/store/registry/tokens.h"

#include <unistd.h>

// clang-format off
static const struct flag FLAGS[] = {
    {"role", "ROLE", "admin, who sees and changes everything, or viewer, which a new user is unless "
                     "told otherwise."},
    {"password", "TEXT", "Its password; - reads a line from standard input. Without this flag, add "
                         "and password ask at a terminal, and elsewhere draw one and print it."},
    {"write", NULL, "For token: it can only write points."},
    {"gateway", "ID", "For token: it can only write, and only for the devices of this gateway."},
    NAME_FLAG,
    VERSION_FLAG,
    RECORDS_FORMAT_FLAG,
    {NULL},
};
// clang-format on

enum { LIST, SHOW, ADD, CHANGE, REMOVE, PASSWORD, TOKEN, REVOKE };

static int action_of(const struct invocation *invocation) {
    return invocation_action(invocation, (const char *[]){"list", "show", "add", "change", "remove",
                                                          "password", "token", "revoke", NULL});
}

struct password {
    char text[PASSWORD_LONGEST + 3];
    bool is_drawn;
};

static bool ask_twice(struct password *password, struct error *error) {
    const char *typed = getpass("Password: ");
    text_format(password->text, sizeof password->text, "%s", typed ? typed : "");
    typed = getpass("The same again: ");
    return (typed && strcmp(typed, password->text) == 0) || FAIL(error, "the two passwords differ");
}

static bool choose_password(const char *given, struct password *password, struct error *error) {
    if (given && strcmp(given, "-") != 0) {
        text_format(password->text, sizeof password->text, "%s", given);
    } else if (isatty(STDIN_FILENO)) {
        return ask_twice(password, error);
    } else if (given) {
        if (!fgets(password->text, sizeof password->text, stdin))
            return FAIL(error, "standard input holds no password");
        password->text[strcspn(password->text, "\r\n")] = '\0';
    } else if ((password->is_drawn = secrets_init(error))) {
        secret_draw(password->text);
    }
    return given || password->is_drawn;
}

static enum exit_code change(struct mongo_link *link, const struct invocation *invocation,
                             struct error *error) {
    int action = action_of(invocation);
    const char *given = flag_text(invocation, "password");
    struct password password = {""};
    json_t *fields = flags_are_absent(invocation, "write gateway", error)
                         ? registry_fields(invocation, error)
                         : NULL;
    if (fields && (given || action == ADD || action == PASSWORD) &&
        !(choose_password(given, &password, error) &&
          (json_object_set_new(fields, "password",
                               given && !given[0] ? json_null() : json_string(password.text)) ==
               0 ||
           FAIL(error, "the password is not UTF-8")))) {
        json_decref(fields);
        return EXIT_USAGE;
    }
    struct invocation as_change = *invocation;
    as_change.operands = (char *[]){"change", invocation->operands[1]};
    enum exit_code code = registry_change(link, action == PASSWORD ? &as_change : invocation,
                                          RECORD_USER, fields, error);
    if (code == EXIT_DONE && password.is_drawn)
        printf("Password: %s\n", password.text);
    return code;
}

static enum exit_code change_token(struct mongo_link *link, const struct invocation *invocation,
                                   struct error *error) {
    const char *user = invocation->operands[1];
    const char *name = invocation->operands[2];
    if (!flags_are_absent(invocation, SETTING_FLAGS, error))
        return EXIT_USAGE;
    if (action_of(invocation) == REVOKE)
        return registry_exit_code(token_remove(link, terminal_actor(), user, name, error));
    char token[SECRET_SIZE];
    const char *gateway = flag_text(invocation, "gateway");
    enum registry_outcome outcome =
        token_add(link, terminal_actor(), user, name,
                  (struct token_limits){.only_writes = gateway || flag_text(invocation, "write"),
                                        .gateway = gateway},
                  token, error);
    if (outcome == REGISTRY_DONE)
        puts(token);
    return registry_exit_code(outcome);
}

static enum exit_code list(struct mongo_link *link, const struct invocation *invocation,
                           struct error *error) {
    return registry_list(link, invocation, RECORD_USER, error);
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    int action = action_of(invocation);
    if (action >= TOKEN && invocation->operand_count == 3)
        return with_database(invocation, change_token, error);
    if (action >= 0 && action < TOKEN && invocation->operand_count == (action == LIST ? 1U : 2U))
        return with_database(invocation, action <= SHOW ? list : change, error);
    error_set(error,
              "use `user list`; `user show`, `add`, `change`, `remove` or `password` and an id; "
              "or `user token` or `revoke`, an id and the token's name");
    return EXIT_USAGE;
}

const struct command COMMAND_USER = {
    .name = "user",
    .summary = "list, add, change or remove the users of the console, and their API tokens",
    .operands = "list | show ID | add ID | change ID | remove ID | password ID | token ID NAME | "
                "revoke ID NAME",
    .example = "ringstore user add alice --role admin",
    .flags = {FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
