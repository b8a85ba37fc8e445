#include "engine/serve/http/listener.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>

enum { BACKLOG = 256 };

static bool read_address(struct listener *listener, const char *text, struct error *error) {
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
    char host[64] = "127.0.0.1";
    if (colon)
        text_format(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracketed,
                    text + bracketed);
    if (!host[0] || strcasecmp(host, "localhost") == 0)
        text_format(host, sizeof host, host[0] ? "127.0.0.1" : "0.0.0.0");
    int64_t number;
    struct addrinfo *found;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_STREAM};
    if (!parse_integer(port, &number) || number < 1 || number > UINT16_MAX ||
        getaddrinfo(host, port, &hints, &found) != 0)
        return FAIL(error, "http_listen: \"%s\" is not like 8080, 0.0.0.0:8080 or [::1]:8080",
                    text);
    memcpy(&listener->address, found->ai_addr, listener->address_size = found->ai_addrlen);
    freeaddrinfo(found);
    listener->is_loopback = text_after(host, "127.") || strcmp(host, "::1") == 0;
    text_format(listener->url, sizeof listener->url,
                strchr(host, ':') ? "http%s://[%s]:%s/" : "http%s://%s:%s/",
                listener->cert.size > 0 ? "s" : "", host, port);
    return true;
}

static bool read_certificate(struct listener *listener, const struct options *options,
                             struct error *error) {
    if (!options->http_cert != !options->http_key)
        return FAIL(error, "http_cert and http_key go together; give both");
    if (!options->http_cert)
        return true;
    if (!file_read(options->http_cert, MIB, &listener->cert, error))
        return FAIL_AT(error, "http_cert");
    if (!file_read(options->http_key, MIB, &listener->key, error))
        return FAIL_AT(error, "http_key");
    return (strstr((char *)listener->cert.data, "CERTIFICATE-----") ||
            FAIL(error, "http_cert: the file holds no PEM certificate")) &&
           (strstr((char *)listener->key.data, "PRIVATE KEY-----") ||
            FAIL(error, "http_key: the file holds no PEM private key"));
}

static bool write_policy(struct listener *listener, const char *tiles, struct error *error) {
    char origin[300] = "";
    if (tiles) {
        const char *host = text_after(tiles, "https://") ? text_after(tiles, "https://")
                                                         : text_after(tiles, "http://");
        const char *rest = host && text_after(host, "{s}.") ? host + 3 : host;
        size_t length =
            rest ? strspn(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-:")
                 : 0;
        if (length == 0 || rest[length] != '/' || !strstr(rest, "{z}") || !strstr(rest, "{x}"))
            return FAIL(error,
                        "map_tiles: write it like https://tiles.example.org/{z}/{x}/{y}.png");
        text_format(origin, sizeof origin, " %.*s%s%.*s", (int)(host - tiles), tiles,
                    rest == host ? "" : "*", (int)length, rest);
    }
    /* Leaflet cancels a tile by pointing it at a data: URL. */
    text_format(listener->policy, sizeof listener->policy,
                "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                "img-src 'self'%s%s; media-src 'self'; base-uri 'none'; form-action 'self'; "
                "frame-ancestors 'none'",
                tiles ? " data:" : "", origin);
    return true;
}

bool listener_prepare(struct listener *listener, const struct options *options,
                      struct error *error) {
    listener->is_wanted = strcasecmp(options->http_listen, "off") != 0;
    return !listener->is_wanted || (read_certificate(listener, options, error) &&
                                    read_address(listener, options->http_listen, error) &&
                                    write_policy(listener, options->map_tiles, error));
}

int listener_bind(const struct listener *listener, struct error *error) {
    int fd = socket(listener->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (const struct sockaddr *)&listener->address, listener->address_size) == 0 &&
        listen(fd, BACKLOG) == 0)
        return fd;
    error_set_system(error, errno, "http_listen: cannot listen at %s", listener->url);
    file_close(fd);
    return -1;
}

void listener_free(struct listener *listener) {
    buffer_free(&listener->cert);
    buffer_free(&listener->key);
}
