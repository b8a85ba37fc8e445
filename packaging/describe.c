/* Prints the manual pages and the shell completion, from the tables that the program itself uses.
 *
 *   describe program|plugin|completion */
#include "cli/commands.h"

#include <ctype.h>
#include <string.h>

/* As roff, with `code` in bold. */
static void put(const char *text) {
    bool bold = false;
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    }
}

static void put_entry(const char *prefix, const struct flag *flag) {
    printf(".TP\n");
    if (flag->letter)
        printf("\\fB\\-%c\\fR, ", flag->letter);
    printf("\\fB%s", prefix);
    put(flag->name);
    printf("\\fR \\fI%s\\fR\n", flag->placeholder ? flag->placeholder : "");
    put(flag->help);
    if (flag->fallback) {
        printf(" The default is ");
        put(flag->fallback);
        putchar('.');
    }
    putchar('\n');
}

static void put_flag(void *context, const struct flag *flag) {
    (void)context;
    put_entry("\\-\\-", flag);
}

static void describe_program(void) {
    puts(".TH RINGSTORE 1 \"\" \"ringstore " RINGSTORE_VERSION "\"\n.ad l\n"
         ".SH NAME\nringstore \\- keep what devices publish over MQTT in MongoDB\n"
         ".SH SYNOPSIS\n.B ringstore\n.IR COMMAND \" [\" FLAG ...]\n.br\n.B ringstore "
         "\\-\\-version\n"
         ".SH COMMANDS");
    for (const struct command *const *at = COMMANDS; *at; at++) {
        const struct command *command = *at;
        printf(".SS ringstore %s ", command->name);
        put(command->operands ? command->operands : "");
        printf("\n%c", toupper((unsigned char)command->summary[0]));
        put(command->summary + 1);
        puts(".\n.PP\n.EX");
        put(command->example);
        puts("\n.EE");
        command_visit_flags(command, put_flag, NULL);
    }
    puts(".SH EXIT STATUS\n0 done, 1 a problem was found, 2 wrong usage, 3 a server cannot be "
         "used.\n"
         ".SH SEE ALSO\n.BR mosquitto_ringstore (5),\nand the manual in " RINGSTORE_DOC_PATH);
}

static void describe_plugin(void) {
    puts(".TH MOSQUITTO_RINGSTORE 5 \"\" \"ringstore " RINGSTORE_VERSION "\"\n.ad l\n"
         ".SH NAME\nmosquitto_ringstore \\- the options of the ringstore plugin in mosquitto.conf\n"
         ".SH SYNOPSIS\n.EX\nplugin " RINGSTORE_PLUGIN_PATH "\n"
         "plugin_opt_mongodb_uri mongodb://127.0.0.1:27017\n.EE\n.SH OPTIONS");
    for (size_t i = 0; options_name_at(i); i++) {
        struct option_help help = options_describe(options_name_at(i));
        put_entry("plugin_opt_",
                  &(struct flag){options_name_at(i), help.values, help.text, help.fallback});
    }
    puts(".SH SEE ALSO\n.BR ringstore (1),\n.BR mosquitto.conf (5),\nand the manual "
         "in " RINGSTORE_DOC_PATH);
}

static void put_word(void *context, const struct flag *flag) {
    (void)context;
    printf(" --%s", flag->name);
}

static void describe_completion(void) {
    printf("# shellcheck shell=bash\n_ringstore() {\n    local words='--help --version");
    for (const struct command *const *at = COMMANDS; *at; at++)
        printf(" %s", (*at)->name);
    puts("'\n    if ((COMP_CWORD > 1)); then\n        [[ $2 == -* ]] || return\n"
         "        case ${COMP_WORDS[1]} in");
    for (const struct command *const *at = COMMANDS; *at; at++) {
        printf("        %s) words='--help", (*at)->name);
        command_visit_flags(*at, put_word, NULL);
        puts("' ;;");
    }
    puts("        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
         "complete -o default -F _ringstore ringstore");
}

int main(int count, char **arguments) {
    const char *what = count == 2 ? arguments[1] : "";
    if (strcmp(what, "program") == 0)
        describe_program();
    else if (strcmp(what, "plugin") == 0)
        describe_plugin();
    else if (strcmp(what, "completion") == 0)
        describe_completion();
    else
        return EXIT_USAGE;
    return fflush(stdout) != 0 || ferror(stdout);
}
