#include "schema/media/wrapping.h"

#include "base/text.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

enum { PREFIX_MAX = 256, BATCH = 4096, SURE_LENGTH = 24, SHORTEST_LINE = 60 };

/* A digit of either alphabet as one of the usual; otherwise 0. */
static char digit_of(uint8_t byte) {
    if (byte == '-' || byte == '_')
        return byte == '-' ? '+' : '/';
    bool is_digit =
        (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '/') < 11 || byte == '+';
    return (char)(is_digit ? byte : 0);
}

static bool starts_like_a_file(const char *text, size_t size) {
    uint8_t digits[SIGNATURE_SIZE / 3 * 4];
    uint8_t head[SIGNATURE_SIZE];
    for (size_t i = 0; i < sizeof digits; i++)
        if (i >= size || !(digits[i] = (uint8_t)digit_of((uint8_t)text[i])))
            return false;
    return EVP_DecodeBlock(head, digits, sizeof digits) > 0 &&
           media_type_by_signature(head, sizeof head);
}

/* A logger's words, numbers and hexadecimal dumps use base64's letters too, but not as it does. */
static bool looks_like_base64(const char *text, size_t size) {
    if (starts_like_a_file(text, size))
        return true;
    bool lower = false;
    bool upper = false;
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_break = text[i] == '\r' || text[i] == '\n';
        if (is_break ? i < SHORTEST_LINE
                     : !isalnum((unsigned char)text[i]) && text[i] != '+' && text[i] != '/' &&
                           !(text[i] == '=' && size - i <= 2))
            return false;
        count += !is_break;
        lower = lower || islower((unsigned char)text[i]);
        upper = upper || isupper((unsigned char)text[i]);
    }
    return lower && upper && (count >= SURE_LENGTH || text[size - 1] == '=') &&
           (count % 4 == 0 || count > BATCH);
}

size_t wrapping_open(struct wrapping *wrapping, enum wrapping_rule rule, const uint8_t *piece,
                     size_t size, char declared[MEDIA_TYPE_SIZE]) {
    static const char SCHEME[] = "data:";
    static const char ENCODING[] = ";base64,";
    *wrapping = (struct wrapping){0};
    declared[0] = '\0';
    if (rule == WRAPPING_NEVER)
        return 0;
    const char *text = (const char *)piece;
    text_trim(&text, &size);
    char head[PREFIX_MAX] = "";
    for (size_t i = 0; i < MIN_OF(size, sizeof head - 1); i++)
        head[i] = (char)tolower((unsigned char)text[i]);
    const char *media_type = text_after(head, SCHEME);
    const char *encoding = media_type ? strstr(media_type, ENCODING) : NULL;
    if (encoding) {
        text_format(declared, MEDIA_TYPE_SIZE, "%.*s", (int)strcspn(media_type, ";"), media_type);
        text += encoding + strlen(ENCODING) - head;
    }
    wrapping->is_base64 = encoding || rule == WRAPPING_ALWAYS || looks_like_base64(text, size);
    return wrapping->is_base64 ? (size_t)(text - (const char *)piece) : 0;
}

/* `digits` has room for padding. */
static bool decode(uint8_t *digits, size_t count, struct buffer *room, struct error *error) {
    if (count % 4 == 1)
        return FAIL(error, "the base64 is cut short");
    size_t padding = (4 - count % 4) % 4;
    memset(digits + count, 'A', padding);
    room->size +=
        (size_t)EVP_DecodeBlock(room->data + room->size, digits, (int)(count + padding)) - padding;
    return true;
}

bool wrapping_strip(struct wrapping *wrapping, struct bytes *piece, bool is_last,
                    struct buffer *room, struct error *error) {
    if (!wrapping->is_base64)
        return true;
    room->size = 0;
    if (!buffer_reserve(room, piece->size + 8))
        return FAIL_MEMORY(error);
    uint8_t digits[BATCH];
    size_t count = wrapping->carried;
    memcpy(digits, wrapping->carry, count);
    for (const uint8_t *at = piece->data; at < piece->data + piece->size; at++) {
        if ((digits[count] = (uint8_t)digit_of(*at)))
            count++;
        else if (*at != '=' && *at != '\0' && !isspace(*at))
            return FAIL(error, "the base64 holds the byte 0x%02x, which is not one of its digits",
                        *at);
        /* Some senders pad each piece. */
        if (count == BATCH || *at == '=') {
            if (!decode(digits, count, room, error))
                return false;
            count = 0;
        }
    }
    wrapping->carried = is_last ? 0 : (uint8_t)(count % 4);
    count -= wrapping->carried;
    memcpy(wrapping->carry, digits + count, wrapping->carried);
    if (!decode(digits, count, room, error))
        return false;
    *piece = (struct bytes){room->data, room->size};
    return true;
}

bool file_unwrap(enum wrapping_rule rule, struct bytes *file, struct buffer *room,
                 struct file_facts *facts, struct error *error) {
    struct wrapping wrapping;
    char declared[MEDIA_TYPE_SIZE];
    size_t prefix = wrapping_open(&wrapping, rule, file->data, file->size, declared);
    *file = (struct bytes){file->data + prefix, file->size - prefix};
    if (!wrapping_strip(&wrapping, file, true, room, error))
        return false;
    struct inspection inspection = {0};
    inspection_feed(&inspection, file->data, file->size);
    return inspection_finish(&inspection, declared, facts, error);
}

bool base64_append(struct buffer *out, const uint8_t *bytes, size_t size) {
    if (!buffer_reserve(out, size / 3 * 4 + 8))
        return false;
    out->size += (size_t)EVP_EncodeBlock(out->data + out->size, bytes, (int)size);
    return true;
}
