/* Checks a mosquitto.conf. */
#include "cli/doctor/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <mosquitto.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_PACKET_MAX = 2000000, FIRST_WITH_PACKET_MAX = 2001000 };

/* Becomes the broker's user as Mosquitto does, if this is root. Returns who the checks are for. */
static const char *become(struct findings *findings, const char *name) {
    char texts[4096];
    struct passwd entry;
    struct passwd *user;
    if (getpwnam_r(name, &entry, texts, sizeof texts, &user) != 0)
        user = NULL;
    if (user &&
        (user->pw_uid == geteuid() || (initgroups(name, user->pw_gid) == 0 &&
                                       setegid(user->pw_gid) == 0 && seteuid(user->pw_uid) == 0)))
        return name;
    finding_warning(findings, "options",
                    user ? "run this as root, unless you start the broker yourself"
                         : "create the user, or name another in a `user` line",
                    "files are checked with your rights, not those of the user %s", name);
    return "this user";
}

static void check_plugin(struct findings *findings, const char *path) {
    struct error error;
    if (!path[0]) {
        finding_problem(findings, "plugin", "add the line `plugin " RINGSTORE_PLUGIN_PATH "`",
                        "no line loads ringstore");
    } else if (strchr(path, '/') && faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0) {
        error_set_system(&error, errno, "cannot read %s", path);
        finding_problem(
            findings, "plugin",
            "install it, or correct the path; this version installs it as " RINGSTORE_PLUGIN_PATH,
            "%s", error.message);
    } else {
        finding_fine("plugin", "%s", path);
    }
}

/* The library is our nearest hint at the broker's version. */
static void check_packet_size(struct findings *findings, const struct types *types,
                              const struct options *options) {
    bool takes_more =
        options_is_given(options, "max_payload") && options->max_payload > DEFAULT_PACKET_MAX;
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        takes_more = takes_more || type->format->is_file;
    if (takes_more && mosquitto_lib_version(NULL, NULL, NULL) >= FIRST_WITH_PACKET_MAX)
        finding_warning(findings, "packets", "set max_packet_size, or send large files in parts",
                        "Mosquitto 2.1 disconnects the sender of more than 2,000,000 bytes");
    else if (takes_more)
        finding_fine("packets", "Mosquitto 2.0 takes any size; 2.1 needs max_packet_size for more "
                                "than 2,000,000 bytes");
}

static void ignore_setting(void *context, const struct broker_setting *setting) {
    (void)context, (void)setting;
}

/* The plugin reads the configuration as the broker's user, while Mosquitto reads it as root. */
static void check_rules(struct findings *findings, const struct broker_setup *setup,
                        const char *path) {
    struct error error;
    const char *doubt = broker_config_read(path, ignore_setting, NULL, &error)
                            ? broker_rules_doubt(&setup->rules)
                            : error.message;
    if (doubt && !setup->options.acl_covers_ringstore)
        finding_problem(findings, "access", RULES_FIX,
                        "nothing is served under ringstore/v1/, as it could show a device that the "
                        "broker hides: %s",
                        doubt);
}

static void examine(struct findings *findings, struct broker_setup *setup, const char *path) {
    struct error error;
    const char *user = become(findings, setup->user);
    bool finished = options_finish(&setup->options, &error);
    if (!finished)
        finding_problem(findings, "options", NULL, "%s", error.message);
    if (findings->problems == 0)
        finding_fine("options", "all are valid");
    check_plugin(findings, setup->plugin);
    if (!setup->plugin[0])
        return;
    struct types *types = doctor_check_types(findings, &setup->options);
    if (types && !setup->limits_packets)
        check_packet_size(findings, types, &setup->options);
    types_release(types);
    check_rules(findings, setup, path);
    doctor_check_http(findings, &setup->options);
    doctor_check_journal(findings, &setup->options, user);
    if (finished)
        doctor_check_database(findings, &setup->options);
}

bool doctor_check_plugin(struct findings *findings, const char *path, struct error *error) {
    struct broker_setup setup = {0};
    uid_t own = geteuid();
    bool readable =
        options_init(&setup.options, error) && doctor_read_config(findings, path, &setup, error);
    if (readable)
        examine(findings, &setup, path);
    options_free(&setup.options);
    return readable && (seteuid(own) == 0 || FAIL_SYSTEM(error, errno, "cannot change back"));
}
