#include "schema/media/media_type.h"

#include "base/macros.h"

#include <string.h>

/* In a signature, '?' stands for any byte. The first that fits counts. */
static const struct kind {
    const char *media_type;
    const char *extension;
    const char *signature;
    bool passive;
} KINDS[] = {
    {"image/jpeg", "jpg", "\xFF\xD8\xFF", true},
    {"image/png", "png", "\x89PNG\r\n\x1A\n", true},
    {"image/gif", "gif", "GIF8?a", true},
    {"image/webp", "webp", "RIFF????WEBP", true},
    {"image/avif", "avif", "????ftypavif", true},
    {"image/heic", "heic", "????ftyphei", true},
    {"video/quicktime", "mov", "????ftypqt", true},
    {"audio/mp4", "m4a", "????ftypM4A", true},
    {"video/mp4", "mp4", "????ftyp", true},
    {"video/webm", "webm", "\x1A\x45\xDF\xA3", true},
    {"video/x-msvideo", "avi", "RIFF????AVI ", true},
    {"audio/wav", "wav", "RIFF????WAVE", true},
    {"audio/ogg", "ogg", "OggS", true},
    {"audio/flac", "flac", "fLaC", true},
    {"application/pdf", "pdf", "%PDF-"},
    {"application/zip", "zip", "PK\x03\x04"},
    {"application/gzip", "gz", "\x1F\x8B\x08"},
    {"image/tiff", "tif"},
    {"audio/mpeg", "mp3"},
    {"application/json", "json"},
    {"text/csv", "csv"},
    {"text/plain", "txt"},
};

static const struct kind *kind_named(const char *media_type) {
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++)
        if (strcmp(kind->media_type, media_type) == 0)
            return kind;
    return NULL;
}

const char *media_type_by_signature(const uint8_t *head, size_t size) {
    for (const struct kind *kind = KINDS; kind->signature; kind++) {
        const uint8_t *signature = (const uint8_t *)kind->signature;
        size_t at = 0;
        while (at < size && signature[at] && (signature[at] == '?' || signature[at] == head[at]))
            at++;
        if (!signature[at])
            return kind->media_type;
    }
    return NULL;
}

static bool is_well_formed(const char *media_type) {
    static const char TOKEN[] = "abcdefghijklmnopqrstuvwxyz0123456789.+-_";
    size_t first = strspn(media_type, TOKEN);
    size_t second = media_type[first] == '/' ? strspn(media_type + first + 1, TOKEN) : 0;
    return first > 0 && second > 0 && media_type[first + 1 + second] == '\0';
}

const char *media_type_choose(const uint8_t *head, size_t size, const char *declared) {
    const char *known = media_type_by_signature(head, size);
    if (known)
        return known;
    const struct kind *kind = kind_named(declared);
    if (is_well_formed(declared) && !(kind && kind->signature))
        return declared;
    for (size_t i = 0; i < size; i++)
        if (head[i] < ' ' && !(head[i] >= '\t' && head[i] <= '\r'))
            return MEDIA_TYPE_BYTES;
    return "text/plain";
}

const char *media_type_extension(const char *media_type) {
    const struct kind *kind = kind_named(media_type);
    return kind ? kind->extension : "bin";
}

const char *media_type_by_name(const char *path) {
    const char *dot = strrchr(path, '.');
    for (const struct kind *kind = KINDS; dot && kind < KINDS + COUNT_OF(KINDS); kind++)
        if (strcasecmp(kind->extension, dot + 1) == 0)
            return kind->media_type;
    return "";
}

bool media_type_is_passive(const char *media_type) {
    const struct kind *kind = kind_named(media_type);
    return kind && kind->passive;
}
