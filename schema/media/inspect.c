#include "schema/media/inspect.h"

#include "base/text.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

void inspection_feed(struct inspection *inspection, const uint8_t *bytes, size_t size) {
    if (size == 0 || inspection->failed)
        return;
    inspection->failed =
        (!inspection->digest && !((inspection->digest = EVP_MD_CTX_new()) &&
                                  EVP_DigestInit_ex(inspection->digest, EVP_sha256(), NULL))) ||
        !EVP_DigestUpdate(inspection->digest, bytes, size);
    if (inspection->size < INSPECTED_HEAD)
        memcpy(inspection->head + inspection->size, bytes,
               MIN_OF(size, (size_t)(INSPECTED_HEAD - inspection->size)));
    inspection->size += (int64_t)size;
    if (inspection->head[0] == 0xFF)
        picture_walk_jpeg(&inspection->jpeg, bytes, size);
    if (inspection->head[0] == 0x89)
        picture_walk_png(&inspection->png, bytes, size);
}

bool inspection_finish(struct inspection *inspection, const char *declared,
                       struct file_facts *facts, struct error *error) {
    uint8_t digest[SHA256_TEXT_SIZE / 2] = {0};
    bool hashed = inspection->digest && !inspection->failed &&
                  EVP_DigestFinal_ex(inspection->digest, digest, NULL);
    inspection_free(inspection);
    facts->size = inspection->size;
    text_format(
        facts->media_type, sizeof facts->media_type, "%s",
        media_type_choose(inspection->head, (size_t)MIN_OF(facts->size, INSPECTED_HEAD), declared));
    for (size_t i = 0; i < sizeof digest; i++)
        text_format(facts->sha256 + 2 * i, 3, "%02x", digest[i]);

    if (!hashed)
        return inspection->failed ? FAIL_MEMORY(error) : FAIL(error, "the file is empty");
    bool is_jpeg = strcmp(facts->media_type, "image/jpeg") == 0;
    bool is_png = strcmp(facts->media_type, "image/png") == 0;
    return !((is_jpeg && !inspection->jpeg.ended) || (is_png && !inspection->png.ended)) ||
           FAIL(error,
                "the %s is cut short: it has no end marker in its %" PRId64
                " bytes; is the sender's buffer too small?",
                is_jpeg ? "JPEG" : "PNG", facts->size);
}

void inspection_free(struct inspection *inspection) {
    EVP_MD_CTX_free(inspection->digest);
    inspection->digest = NULL;
}
