#include "schema/media/file_id.h"
#include "schema/media/wrapping.h"
#include "tests/unit/decoding.h"

/* A header, a thumbnail with its own end marker, and a scan with a stuffed byte and a restart. */
static const uint8_t JPEG[] = "\xFF\xD8\xFF\xE1\x00\x06\xFF\xD8\xFF\xD9\xFF\xFF\xDA\x00\x02"
                              "scan\xFF\x00\xD9more\xFF\xD0last\xFF\xD9";
static const uint8_t PNG[] = "\x89PNG\r\n\x1A\n\0\0\0\x08IDAT\0\0\0\0IENDsum!\0\0\0\0IEND";

static bool is_whole(const uint8_t *bytes, size_t size, size_t cut) {
    struct inspection inspection = {0};
    inspection_feed(&inspection, bytes, cut);
    inspection_feed(&inspection, bytes + cut, size - cut);
    return inspection_finish(&inspection, "", &(struct file_facts){0}, &(struct error){""});
}

TEST(a_picture_is_whole_only_with_its_last_byte_wherever_it_is_divided) {
    const struct bytes pictures[] = {{JPEG, sizeof JPEG - 1}, {PNG, sizeof PNG - 1}};
    for (const struct bytes *picture = pictures; picture < pictures + 2; picture++)
        for (size_t size = 8; size <= picture->size; size++)
            for (size_t cut = 0; cut <= size; cut++)
                assert_int_equal(is_whole(picture->data, size, cut), size == picture->size);
}

TEST(base64_in_any_pieces_gives_the_same_bytes) {
    uint64_t random = 1;
    for (int round = 0; round < 300; round++) {
        uint8_t file[9000];
        size_t size = 1 + random_below(&random, sizeof file);
        for (size_t i = 0; i < size; i++)
            file[i] = (uint8_t)random_below(&random, 256);
        struct buffer text = {0};
        struct buffer room = {0};
        require(base64_append(&text, file, size));
        while (round % 2 && text.data[text.size - 1] == '=')
            text.size--;
        struct wrapping wrapping = {true};
        size_t done = 0;
        for (size_t at = 0, step; at < text.size; at += step) {
            step = random_below(&random, round % 3 ? 7 : 6000);
            step = MIN_OF(step, text.size - at);
            struct bytes piece = {text.data + at, step};
            require(wrapping_strip(&wrapping, &piece, at + step == text.size, &room,
                                   &(struct error){""}));
            require(done + piece.size <= size && memcmp(piece.data, file + done, piece.size) == 0);
            done += piece.size;
        }
        assert_int_equal(done, size);
        buffer_free(&text);
        buffer_free(&room);
    }
}

TEST(a_loggers_text_is_not_taken_for_base64) {
    const char *const texts[] = {"Snapshot",
                                 "0123456789ABCDEF0123456789ABCDEF",
                                 "Temp\n1234\n5678\nWind\n1234\n5678\n9012",
                                 "All is well at the Upper Weir",
                                 "data:no comma",
                                 "SGVsbG8=",
                                 "bm90IGEga25vd24ga2luZCBvZiBmaWxl"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct wrapping wrapping;
        char declared[MEDIA_TYPE_SIZE];
        (void)wrapping_open(&wrapping, WRAPPING_IF_IT_LOOKS_SO, (const uint8_t *)texts[i],
                            strlen(texts[i]), declared);
        assert_int_equal(wrapping.is_base64, i >= COUNT_OF(texts) - 2);
    }
}

TEST(ids_fill_a_block_by_size_and_by_count) {
    uint64_t random = 2;
    struct file_id next = {0};
    struct file_id before = {0};
    int64_t size_before = 0;
    for (int i = 0; i < 5000; i++) {
        int64_t size = 1 + random_below(&random, i < 1000 ? 100 : 1200000);
        struct file_id id = file_id_draw(&next, size, FILE_BUNDLE_SIZE);
        bool fits = i > 0 && MAX_OF(size, size_before) <= SMALL_FILE_MAX &&
                    before.number + 1 < BUNDLE_FILES_MAX &&
                    before.offset + size_before + size <= FILE_BUNDLE_SIZE;
        assert_int_equal(bson_oid_equal(&id.bundle, &before.bundle), fits);
        assert_int_equal(id.number, fits ? before.number + 1 : 0);
        assert_int_equal(id.offset, fits ? before.offset + size_before : 0);
        char text[FILE_ID_LENGTH + 1];
        file_id_format(&id, text);
        require(file_id_parse(text, &before) && before.offset == id.offset);
        size_before = size;
    }
}

TEST(a_type_for_files_needs_a_field_for_them) {
    struct error error;
    assert_null(one_type(", 'kind': 'media', 'datatype': {'v': 'number'}", &error));
    assert_says(error.message, "needs a field for the file");
    assert_null(one_type(", 'kind': 'media', 'device': 'payload.id'", &error));
    assert_says(error.message, "no place for a device id");
}

RUN_TESTS(cmocka_unit_test(a_picture_is_whole_only_with_its_last_byte_wherever_it_is_divided),
          cmocka_unit_test(base64_in_any_pieces_gives_the_same_bytes),
          cmocka_unit_test(a_loggers_text_is_not_taken_for_base64),
          cmocka_unit_test(ids_fill_a_block_by_size_and_by_count),
          cmocka_unit_test(a_type_for_files_needs_a_field_for_them))
