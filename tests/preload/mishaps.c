/* Preloaded into a broker, to give it the bad luck that a test asks for in the file $MISHAPS.
 * tests/scenarios/mishaps.py has the other side. */
#include <bson/bson.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <netdb.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct mishaps {
    _Atomic int64_t clock_shift_s;
    _Atomic int64_t allocations_a_failure; /* on average; 0 for none */
    _Atomic int64_t failed_allocations;
    _Atomic int64_t writers_cannot_read; /* the journal */
    _Atomic int64_t failed_reads;
    _Atomic int64_t syncs_by_main_thread;
    _Atomic int64_t http_shift_s; /* of the steady clock, as the handlers of requests see it */
    _Atomic int64_t has_sd_card;
    _Atomic int64_t hanging_lookups; /* of names that end in .invalid */
};

static struct mishaps none;
static struct mishaps *mishaps = &none;

__attribute__((constructor)) static void open_mishaps(void) {
    const char *path = getenv("MISHAPS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    mishaps = mmap(NULL, sizeof *mishaps, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mishaps == MAP_FAILED)
        abort();
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static bool is_in_plugin(const void *caller) {
    Dl_info place;
    return dladdr(caller, &place) && strstr(place.dli_fname, "mosquitto_ringstore");
}

static bool is_on_thread(const char *prefix) {
    char name[16] = "";
    return prctl(PR_GET_NAME, name) == 0 && strncmp(name, prefix, strlen(prefix)) == 0;
}

ssize_t readlink(const char *path, char *target, size_t size) {
    static const char CARD[] =
        "../../devices/platform/emmc2bus/mmc_host/mmc0/block/mmcblk0/mmcblk0p2";
    if (!mishaps->has_sd_card || !strstr(path, "/sys/dev/block/") || size < sizeof CARD)
        return syscall(SYS_readlinkat, AT_FDCWD, path, target, size);
    memcpy(target, CARD, sizeof CARD - 1);
    return sizeof CARD - 1;
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    if (!name || !strstr(name, ".invalid"))
        return REAL(getaddrinfo)(name, service, hints, found);
    mishaps->hanging_lookups++;
    while (true)
        pause();
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += mishaps->clock_shift_s;
    else if (mishaps->http_shift_s && is_on_thread("MHD") &&
             is_in_plugin(__builtin_return_address(0)))
        time->tv_sec += mishaps->http_shift_s;

    return result;
}

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

/* Only in ringstore's own code: libbson would abort. */
static bool is_refused(const void *caller) {
    static _Atomic uint64_t calls;
    uint64_t odds = (uint64_t)mishaps->allocations_a_failure;
    if (odds == 0 || (++calls * 0x9E3779B97F4A7C15U >> 40) % odds != 0 || !is_in_plugin(caller))
        return false;
    mishaps->failed_allocations++;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
}

void *reallocarray(void *block, size_t count, size_t size) {
    return is_refused(__builtin_return_address(0)) ? NULL : __libc_realloc(block, count * size);
}

int openat64(int folder, const char *name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (!mishaps->writers_cannot_read || !is_on_thread("rs-writer"))
        return (int)syscall(SYS_openat, folder, name, flags, mode);
    mishaps->failed_reads++;
    errno = EMFILE;
    return -1;
}

int fsync(int fd) {
    mishaps->syncs_by_main_thread += gettid() == getpid();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd) {
    mishaps->syncs_by_main_thread += gettid() == getpid();
    return (int)syscall(SYS_fdatasync, fd);
}

static void die_at(const char *word, const void *bytes, size_t size) {
    if (memmem(bytes, size, word, strlen(word)))
        (void)raise(SIGKILL);
}

json_t *json_loadb(const char *text, size_t size, size_t flags, json_error_t *error) {
    die_at("kills the decoder", text, size);
    return REAL(json_loadb)(text, size, flags, error);
}

bool bson_init_static(bson_t *document, const uint8_t *data, size_t size) {
    die_at("kills the writer", data, size);
    return REAL(bson_init_static)(document, data, size);
}
