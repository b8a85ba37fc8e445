#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/journal/compaction.h"
#include "engine/journal/position.h"
#include "engine/journal/reader.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RECORDS = 5, RECORD_SIZE = 56 };

struct site {
    char path[PATH_MAX];
    struct log log;
    _Atomic int errors_logged;
    struct journal *journal;
};

static void write_file(const char *path, const void *content, size_t size) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0 && file_write_at(fd, content, size, 0));
    file_close(fd);
}

static void count_errors(void *site, enum log_level level, const char *line) {
    (void)line;
    ((struct site *)site)->errors_logged += level == LOG_LEVEL_ERROR;
}

static int set_up(void **state) {
    struct site *site = *state = calloc(1, sizeof *site);
    require(site);
    /* In memory, because the tests below sync thousands of times. */
    text_format(site->path, sizeof site->path, "/dev/shm/ringstore-unit-XXXXXX");
    site->log = (struct log){count_errors, site};
    return mkdtemp(site->path) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int flag, struct FTW *walk) {
    (void)status, (void)flag, (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    struct site *site = *state;
    journal_close(site->journal);
    int result = nftw(site->path, remove_entry, 4, FTW_DEPTH);
    free(site);
    return result;
}

static struct journal *open_journal(struct site *site, struct error *error) {
    return journal_open(&(struct journal_config){site->path, 64 * KIB, 8 * KIB, 100, &site->log},
                        error);
}

static void reopen(struct site *site) {
    struct error error;
    journal_close(site->journal);
    site->errors_logged = 0;
    require((site->journal = open_journal(site, &error)));
}

static bool append(struct site *site, int number, int width) {
    static char payload[20000];
    size_t size = text_format(payload, sizeof payload, "%0*d", width, number);
    return journal_append(
        site->journal, &(struct message){number, "t/1", "c", "u", (uint8_t *)payload, size, size});
}

struct reading {
    int count;
    uint64_t numbers; /* a bit for each of the first 64 */
    uint64_t first_position;
    uint64_t end;
    int64_t damaged_bytes;
};

static struct reading read_all(struct site *site) {
    struct reading reading = {0};
    struct journal_reader reader;
    struct message message;
    uint64_t position;
    journal_reader_init(&reader, site->journal, journal_checkpoint(site->journal), &site->log);
    for (int64_t previous = -1; journal_reader_next(&reader, &message, &position);
         previous = message.arrival_ms) {
        assert_true(message.arrival_ms > previous);
        assert_string_equal(message.topic, "t/1");
        assert_int_equal(message.payload[message.payload_size - 1] - '0', message.arrival_ms % 10);
        reading.numbers |= message.arrival_ms < 64 ? UINT64_C(1) << message.arrival_ms : 0;
        if (reading.count++ == 0)
            reading.first_position = position;
    }
    reading.end = reader.position;
    reading.damaged_bytes = reader.damaged_bytes;
    journal_reader_close(&reader);
    return reading;
}

static size_t find_files(const struct site *site, const char *pattern, char first[PATH_MAX]) {
    glob_t found;
    text_format(first, PATH_MAX, "%s/%s", site->path, pattern);
    if (glob(first, 0, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    text_format(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

/* Leaves a closed journal of RECORDS records, and returns their segment. */
static struct buffer write_sample(struct site *site, char path[PATH_MAX]) {
    struct buffer content = {0};
    struct error error;
    reopen(site);
    for (int i = 0; i < RECORDS; i++)
        require(append(site, i, 1));
    journal_close(site->journal);
    site->journal = NULL;
    require(find_files(site, "*.journal", path) > 0 && file_read(path, MIB, &content, &error));
    assert_int_equal(content.size, RECORDS * RECORD_SIZE);
    return content;
}

/* The checkpoint goes too, so this also shows that a journal can do without it. */
static struct reading read_with_content(struct site *site, const char *path, const void *content,
                                        size_t size) {
    char other[PATH_MAX];
    journal_close(site->journal);
    site->journal = NULL;
    while (find_files(site, "*.journal", other) > 0)
        require(unlink(other) == 0);
    require(find_files(site, "checkpoint", other) == 1 && unlink(other) == 0);
    write_file(path, content, size);
    reopen(site);
    return read_all(site);
}

TEST(messages_of_any_size_come_back_in_order_after_a_restart) {
    struct site *site = *state;
    reopen(site);
    for (int i = 0; i < 200; i++)
        require(append(site, i, i == 100 ? 15000 : 1 + i % 40));
    assert_int_equal(read_all(site).count, 200);
    reopen(site);
    assert_int_equal(read_all(site).count, 200);
    assert_int_equal(site->errors_logged, 0);
}

TEST(a_cut_at_any_byte_keeps_the_whole_records) {
    struct site *site = *state;
    char path[PATH_MAX];
    struct buffer content = write_sample(site, path);
    for (size_t size = 0; size <= content.size; size++) {
        struct reading reading = read_with_content(site, path, content.data, size);
        assert_int_equal(reading.numbers, (1U << size / RECORD_SIZE) - 1);
        require(append(site, 9, 1));
        assert_int_equal(read_all(site).count, reading.count + 1);
    }
    buffer_free(&content);
}

TEST(a_flipped_bit_costs_one_record_and_is_reported) {
    struct site *site = *state;
    char path[PATH_MAX];
    char copy[PATH_MAX];
    struct buffer content = write_sample(site, path);
    for (size_t at = 0; at < content.size; at++) {
        content.data[at] ^= (uint8_t)(1 << at % 8);
        struct reading reading = read_with_content(site, path, content.data, content.size);
        content.data[at] ^= (uint8_t)(1 << at % 8);
        assert_int_equal(reading.numbers, ((1U << RECORDS) - 1) & ~(1U << at / RECORD_SIZE));
        assert_int_equal(reading.damaged_bytes, RECORD_SIZE);
        assert_int_equal(site->errors_logged, 1);
    }
    assert_int_equal(find_files(site, "*.damaged", copy), 1);
    buffer_free(&content);
}

TEST(a_record_cut_short_by_a_kill_is_no_damage) {
    struct site *site = *state;
    char path[PATH_MAX];
    struct buffer content = write_sample(site, path);
    memset(content.data + content.size - RECORD_SIZE, 0, 8);
    struct reading reading = read_with_content(site, path, content.data, content.size);
    assert_true(reading.count == RECORDS - 1 && reading.damaged_bytes == 0);
    buffer_free(&content);
}

TEST(positions_lost_to_a_power_cut_are_not_used_again) {
    struct site *site = *state;
    char path[PATH_MAX];
    struct buffer content = write_sample(site, path);
    uint64_t end_before = read_with_content(site, path, content.data, content.size).end;
    assert_int_equal(read_with_content(site, path, "", 0).count, 0);
    require(append(site, 0, 1));
    assert_true(read_all(site).first_position > end_before);
    buffer_free(&content);
}

TEST(a_full_journal_refuses_until_it_is_released) {
    struct site *site = *state;
    reopen(site);
    int taken = 0;
    while (append(site, taken, 100))
        taken++;
    assert_int_in_range(journal_measure(site->journal).disk_bytes, 48 * KIB, 64 * KIB);
    struct reading reading = read_all(site);
    assert_true(reading.count == taken && journal_measure(site->journal).crowded_before > 0);
    journal_release(site->journal, reading.end);
    while (!append(site, 0, 100))
        sched_yield();
    reopen(site);
    assert_int_equal(read_all(site).count, 1);
}

TEST(a_folder_serves_one_journal_at_a_time) {
    struct site *site = *state;
    struct error error;
    reopen(site);
    assert_null(open_journal(site, &error));
    assert_says(error.message, "in use by another ringstore");
}

TEST(every_start_has_a_new_id_and_old_records_keep_theirs) {
    struct site *site = *state;
    uint64_t ids[3];
    uint64_t ends[3];
    for (int start = 0; start < 3; start++) {
        reopen(site);
        require(append(site, start, 1));
        ids[start] = journal_folder(site->journal)->checkpoint.id;
        ends[start] = journal_tail(site->journal);
        assert_true(start == 0 || ids[start] != ids[start - 1]);
    }
    reopen(site);
    assert_int_equal(read_all(site).count, 3);
    const struct lineage *lineage = journal_lineage(site->journal);
    for (int start = 0; start < 3; start++) {
        assert_int_equal(lineage_id_at(lineage, ends[start] - RECORD_SIZE), ids[start]);
        /* The original of a copy may have gone on, and that covers nothing of the copy's. */
        struct marks marks = {&(struct mark){ids[start], ends[2] + 1000}, 1};
        assert_int_equal(lineage_covered(lineage, &marks), ends[start]);
    }
}

TEST(a_segment_of_another_folder_stops_the_start) {
    struct site *site = *state;
    char path[PATH_MAX];
    struct error error;
    struct buffer content = write_sample(site, path);
    char *digit = strrchr(path, '/') + 1;
    *digit = *digit == '0' ? '1' : '0';
    digit[JOURNAL_ID_SIZE] = '0';
    write_file(path, content.data, content.size);
    assert_null(open_journal(site, &error));
    assert_says(error.message, "belongs to another journal");
    buffer_free(&content);
}

static _Atomic bool disk_hangs;

/* In place of the C library's. */
int fdatasync(int fd) {
    while (disk_hangs)
        sched_yield();
    return (int)syscall(SYS_fdatasync, fd);
}

static int count_mappings(const struct site *site) {
    struct buffer maps = {0};
    require(file_read("/proc/self/maps", 16 * MIB, &maps, &(struct error){""}) &&
            buffer_append(&maps, "", 1));
    int count = 0;
    for (const char *at = (const char *)maps.data; (at = strstr(at, site->path)); at++)
        count++;
    buffer_free(&maps);
    return count;
}

static void segments_that_wait_for_a_slow_disk_leave_memory(void **state) {
    struct site *site = *state;
    reopen(site);
    disk_hangs = true;
    int appended = 0;
    while (appended < 7 && append(site, appended, 7000))
        appended++;
    int mappings = count_mappings(site);
    disk_hangs = false;
    assert_int_equal(appended, 7);
    assert_int_in_range(mappings, 1, 3);
}

static void a_compacted_segment_keeps_its_records_at_their_positions(void **state) {
    struct site *site = *state;
    struct journal_extent extent;
    struct error error;
    enum { COUNT = 60 };
    for (unsigned kept = 0; kept < 4; kept++) {
        reopen(site);
        for (int number = 0; number < COUNT; number++)
            require(append(site, number, 1));
        struct reading whole = read_all(site);
        /* It is finished, and the last of its run. */
        reopen(site);
        require(compaction_find(site->journal, 0, UINT64_MAX, false, &extent));
        struct byte_range ranges[] = {{RECORD_SIZE, 2 * RECORD_SIZE},
                                      {(COUNT - 1) * RECORD_SIZE, RECORD_SIZE}};
        require(
            compaction_run(site->journal, extent, ranges + (kept == 2), (kept + 1) / 2, &error));
        for (int start = 0; start < 2; start++, reopen(site)) {
            struct reading reading = read_all(site);
            assert_int_equal(reading.numbers,
                             (kept & 1 ? 6 : 0) | (kept & 2 ? UINT64_C(1) << (COUNT - 1) : 0));
            assert_int_equal(reading.damaged_bytes, 0);
            assert_true(!(kept & 1) ||
                        reading.first_position == whole.first_position + RECORD_SIZE);
        }
        journal_release(site->journal, journal_tail(site->journal));
    }
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
RUN_TESTS(IN_FOLDER(messages_of_any_size_come_back_in_order_after_a_restart),
          IN_FOLDER(a_cut_at_any_byte_keeps_the_whole_records),
          IN_FOLDER(a_flipped_bit_costs_one_record_and_is_reported),
          IN_FOLDER(a_record_cut_short_by_a_kill_is_no_damage),
          IN_FOLDER(positions_lost_to_a_power_cut_are_not_used_again),
          IN_FOLDER(a_full_journal_refuses_until_it_is_released),
          IN_FOLDER(segments_that_wait_for_a_slow_disk_leave_memory),
          IN_FOLDER(a_compacted_segment_keeps_its_records_at_their_positions),
          IN_FOLDER(a_folder_serves_one_journal_at_a_time),
          IN_FOLDER(every_start_has_a_new_id_and_old_records_keep_theirs),
          IN_FOLDER(a_segment_of_another_folder_stops_the_start))
