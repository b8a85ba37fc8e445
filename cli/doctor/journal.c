#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/doctor/checks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The folder itself, or the parent in which it would be created. */
static void find_existing(const char *folder, char path[PATH_MAX]) {
    text_format(path, PATH_MAX, "%s%s", folder[0] == '/' ? "" : "./", folder);
    for (char *slash; faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) != 0 && errno == ENOENT &&
                      (slash = strrchr(path, '/')) && path[1];)
        slash[slash == path] = '\0';
}

/* Returns 0 or an errno value, and adds up the journal's files. */
static int look_into(const char *folder, int64_t *size) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT ? 0 : errno;
    int result = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat status;
        const char *name = entries[i]->d_name;
        text_format(path, sizeof path, "%s/%s", folder, name);
        if (strcmp(name, "checkpoint") == 0 || strstr(name, ".journal")) {
            /* A running broker may remove a file meanwhile. */
            if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0 && errno != ENOENT)
                result = errno;
            *size += stat(path, &status) == 0 ? status.st_size : 0;
        }
        free(entries[i]);
    }
    free(entries);
    return result;
}

static void check_disk(struct findings *findings, const struct options *options, const char *path,
                       int64_t used) {
    struct statfs disk;
    if (statfs(path, &disk) != 0)
        return;
    int64_t room = used + (int64_t)disk.f_bavail * (int64_t)disk.f_bsize;
    char text[32];
    format_size(room, text, sizeof text);
    if (room < options->journal_max)
        finding_warning(findings, "journal", "free some space, or lower journal_max",
                        "its disk has room for %s, so an outage would fill it", text);
    if (disk.f_type == TMPFS_MAGIC || disk.f_type == NFS_SUPER_MAGIC)
        finding_warning(findings, "journal", "set journal_dir to a folder on a local disk", "%s",
                        disk.f_type == TMPFS_MAGIC
                            ? "it is in memory, so a reboot loses what it holds"
                            : "it is on NFS, so the broker would wait for the network");
}

/* Linux names SD cards, and their soldered relatives, mmcblk. */
static bool is_on_card(const char *path) {
    struct stat status;
    char link[64];
    char device[PATH_MAX] = "";
    if (stat(path, &status) != 0)
        return false;
    text_format(link, sizeof link, "/sys/dev/block/%u:%u", major(status.st_dev),
                minor(status.st_dev));
    return readlink(link, device, sizeof device - 1) > 0 && strstr(device, "/mmcblk");
}

static void check_wear(struct findings *findings, const struct options *options, const char *path) {
    bool writes_often = options->journal_sync < 10 * SECOND_MS ||
                        options->flush_interval < MINUTE_MS || options->log_interval < MINUTE_MS;
    if (writes_often && is_on_card(path))
        finding_warning(findings, "journal",
                        "set journal_sync 10s, flush_interval 1m, log_interval 1m and "
                        "page_encoding packed, if a power "
                        "cut may cost the last 10 s",
                        "it is on an SD card, which these settings wear more than they must");
}

void doctor_check_journal(struct findings *findings, const struct options *options,
                          const char *user) {
    const char *folder = options->journal_dir;
    char existing[PATH_MAX];
    int64_t used = 0;
    find_existing(folder, existing);
    int result = faccessat(AT_FDCWD, existing, W_OK | X_OK, AT_EACCESS) == 0
                     ? look_into(folder, &used)
                     : errno;
    if (result == 0) {
        finding_fine("journal", "%s can write in %s", user, folder);
        check_disk(findings, options, existing, used);
        check_wear(findings, options, existing);
        return;
    }
    struct error cause;
    struct error fix;
    error_set_system(&cause, result, "%s cannot write in %s", user, folder);
    error_set(&fix, "mkdir -p %s && chown -R %s %s, or choose another journal_dir", folder, user,
              folder);
    finding_problem(findings, "journal", fix.message, "%s", cause.message);
}
