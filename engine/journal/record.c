#include "engine/journal/record.h"

#include "base/bytes.h"
#include "base/hash.h"

#include <stdatomic.h>

enum {
    CHECKSUM_AT = 8,
    ARRIVAL_AT = 16,
    PAYLOAD_SIZE_AT = 24,
    SENT_SIZE_AT = 28,
    LENGTHS_AT = 32,
    FLAGS_AT = 38,
    TEXT_COUNT = 3,
    PADDING = 0xA5
};

enum { FLAG_OVERSIZED = 1, FLAG_COPY = 2, FLAG_DISCONNECT = 4 };

static size_t text_length(const char *text) {
    return strnlen(text, UINT16_MAX);
}

size_t record_size_for(const struct message *message) {
    size_t size = RECORD_HEADER_SIZE + text_length(message->topic) +
                  text_length(message->client_id) + text_length(message->username) + TEXT_COUNT +
                  message->payload_size;
    return size + RECORD_ALIGNMENT - size % RECORD_ALIGNMENT;
}

static uint32_t size_check(uint32_t size, uint64_t seed) {
    uint8_t bytes[4];
    store_u32(bytes, size);
    return (uint32_t)XXH3_64bits_withSeed(bytes, sizeof bytes, seed);
}

void record_write(uint8_t *out, size_t size, uint64_t seed, const struct message *message) {
    const char *texts[TEXT_COUNT] = {message->topic, message->client_id, message->username};
    store_u64(out + ARRIVAL_AT, (uint64_t)message->arrival_ms);
    store_u32(out + PAYLOAD_SIZE_AT, (uint32_t)message->payload_size);
    store_u32(out + SENT_SIZE_AT, (uint32_t)message->sent_size);
    store_u16(out + FLAGS_AT, (message->is_oversized ? FLAG_OVERSIZED : 0) |
                                  (message->is_copy ? FLAG_COPY : 0) |
                                  (message->is_disconnect ? FLAG_DISCONNECT : 0));
    size_t at = RECORD_HEADER_SIZE;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        size_t length = text_length(texts[i]);
        store_u16(out + LENGTHS_AT + 2 * i, (uint16_t)length);
        memcpy(out + at, texts[i], length);
        out[at + length] = '\0';
        at += length + 1;
    }
    if (message->payload_size > 0)
        memcpy(out + at, message->payload, message->payload_size);
    at += message->payload_size;
    memset(out + at, PADDING, size - at);
    store_u64(out + CHECKSUM_AT, XXH3_64bits_withSeed(out + ARRIVAL_AT, size - ARRIVAL_AT, seed));
    uint64_t opening = htole64(size | (uint64_t)size_check((uint32_t)size, seed) << 32);
    atomic_store_explicit((_Atomic uint64_t *)(void *)out, opening, memory_order_release);
}

size_t record_read_size(const uint8_t *record, uint64_t seed) {
    uint32_t size = load_u32(record);
    bool valid = size > RECORD_HEADER_SIZE && size % RECORD_ALIGNMENT == 0 &&
                 load_u32(record + 4) == size_check(size, seed);
    return valid ? size : 0;
}

bool record_read(const uint8_t *record, size_t size, uint64_t seed, struct message *message) {
    if (size <= RECORD_HEADER_SIZE ||
        load_u64(record + CHECKSUM_AT) !=
            XXH3_64bits_withSeed(record + ARRIVAL_AT, size - ARRIVAL_AT, seed))
        return false;
    const char **texts[TEXT_COUNT] = {&message->topic, &message->client_id, &message->username};
    size_t at = RECORD_HEADER_SIZE;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        size_t length = load_u16(record + LENGTHS_AT + 2 * i);
        if (length >= size - at || record[at + length] != '\0')
            return false;
        *texts[i] = (const char *)record + at;
        at += length + 1;
    }
    message->arrival_ms = (int64_t)load_u64(record + ARRIVAL_AT);
    message->payload = record + at;
    message->payload_size = load_u32(record + PAYLOAD_SIZE_AT);
    message->sent_size = load_u32(record + SENT_SIZE_AT);
    uint16_t flags = load_u16(record + FLAGS_AT);
    message->is_oversized = flags & FLAG_OVERSIZED;
    message->is_copy = flags & FLAG_COPY;
    message->is_disconnect = flags & FLAG_DISCONNECT;
    return message->payload_size < size - at && message->payload_size <= message->sent_size;
}
