#include <algorithm>
#include <cctype>
#include <cerrno>
#include <climits>
#include <initializer_list>

#include "exec/direct/addresses.hpp"

#include "exec/direct/settings.hpp"
#include "pg/catalog/foreign.hpp"
#include "pg/list.hpp"

extern "C" {
#include "common/ip.h"
#include "common/string.h"
#include "lib/stringinfo.h"
}

namespace partials::direct {
namespace {

// An element of each of libpq's three lists. What is not given is empty.
struct Host {
    const char *name;
    const char *ip;
    const char *port;
};

bool is_empty(const char *text) {
    return text == nullptr || *text == '\0';
}

const char *value_of(const PQconninfoOption *options, const char *keyword) {
    for (; options->keyword != nullptr; ++options)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return nullptr;
}

// libpq knows no quoting in its lists, and keeps spaces.
List *elements_of(const char *list) {
    List *elements = NIL;
    for (const char *rest = list != nullptr ? list : "";; ++rest) {
        const size_t length = strcspn(rest, ",");
        elements = lappend(elements, pnstrdup(rest, length));
        rest += length;
        if (*rest == '\0')
            return elements;
    }
}

// libpq has checked that a list has one element for each host, or one for all.
List *hosts_of(const PQconninfoOption *options) {
    const List *names = elements_of(value_of(options, "host"));
    const List *ips = elements_of(value_of(options, "hostaddr"));
    const List *ports = elements_of(value_of(options, "port"));
    List *hosts = NIL;
    for (int i = 0; i < std::max(list_length(names), list_length(ips)); ++i) {
        const auto element = [i](const List *list) {
            return nth<char>(list, std::min(i, list_length(list) - 1));
        };
        hosts = lappend(hosts, palloc_copy(Host{element(names), element(ips), element(ports)}));
    }
    return hosts;
}

// The host once for each of its IP addresses, or itself if it is a socket directory.
List *resolve(Host *host) {
    if (is_empty(host->ip) && (is_empty(host->name) || is_unixsock_path(host->name)))
        return lappend(NIL, host);
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = is_empty(host->ip) ? 0 : AI_NUMERICHOST;
    addrinfo *found = nullptr;
    if (getaddrinfo(is_empty(host->ip) ? host->name : host->ip, nullptr, &hints, &found) != 0)
        return NIL;
    List *resolved = NIL;
    for (const addrinfo *address = found; address != nullptr; address = address->ai_next) {
        char ip[NI_MAXHOST];
        if (getnameinfo(address->ai_addr, address->ai_addrlen, ip, sizeof ip, nullptr, 0,
                        NI_NUMERICHOST) == 0)
            resolved = lappend(resolved, palloc_copy(Host{host->name, pstrdup(ip), host->port}));
    }
    freeaddrinfo(found);
    return resolved;
}

char *address_of(const Host &host) {
    const char *port = is_empty(host.port) ? DEF_PGPORT_STR : host.port;
    if (is_empty(host.ip))
        return psprintf("socket \"%s/.s.PGSQL.%s\"",
                        is_empty(host.name) ? DEFAULT_PGSOCKET_DIR : host.name, port);
    // libpq reports an IPv6 address without its zone.
    return psprintf("%.*s, port %s", static_cast<int>(strcspn(host.ip, "%")), host.ip, port);
}

const char *list_of(const List *hosts, const char *Host::*field) {
    StringInfoData list;
    initStringInfo(&list);
    for (int i = 0; i < list_length(hosts); ++i)
        appendStringInfo(&list, "%s%s", i > 0 ? "," : "", nth<Host>(hosts, i)->*field);
    return list.data;
}

// A service's options are already among the others, and it would fill a list that is now empty.
bool chooses_hosts(const char *keyword) {
    for (const char *name : {"host", "hostaddr", "port", "service"})
        if (strcmp(keyword, name) == 0)
            return true;
    return false;
}

} // namespace

char *current_address(const PGconn *libpq) {
    return address_of({PQhost(libpq), PQhostaddr(libpq), PQport(libpq)});
}

const char *read_connect_timeout(const PQconninfoOption *options, int *timeout) {
    *timeout = settings.connect_timeout;
    const char *text = value_of(options, "connect_timeout");
    if (text == nullptr)
        return nullptr;
    char *end = nullptr;
    errno = 0;
    const int seconds = strtoint(text, &end, 10);
    const bool has_number = end != text && errno == 0;
    while (std::isspace(static_cast<unsigned char>(*end)) != 0)
        ++end;
    if (!has_number || *end != '\0')
        return psprintf("invalid integer value \"%s\" for connection option \"connect_timeout\"",
                        text);
    const int least = PQlibVersion() >= 170000 ? 1 : 2;
    *timeout = seconds > 0 ? std::clamp(seconds, least, INT_MAX / 1000) * 1000 : 0;
    return nullptr;
}

List *options_avoiding(const PQconninfoOption *options, const List *silent_addresses) {
    List *hosts = NIL;
    for (Host *listed : each<Host>(hosts_of(options)))
        for (Host *host : each<Host>(resolve(listed)))
            if (!has_address(silent_addresses, address_of(*host)))
                hosts = lappend(hosts, host);
    if (hosts == NIL)
        return NIL;

    List *result = with_option(NIL, "host", list_of(hosts, &Host::name));
    result = with_option(result, "hostaddr", list_of(hosts, &Host::ip));
    result = with_option(result, "port", list_of(hosts, &Host::port));
    for (; options->keyword != nullptr; ++options)
        if (options->val != nullptr && !chooses_hosts(options->keyword))
            result = with_option(result, options->keyword, options->val);
    return result;
}

bool has_address(const List *addresses, const char *address) {
    for (const char *listed : each<char>(addresses))
        if (strcmp(listed, address) == 0)
            return true;
    return false;
}

} // namespace partials::direct
