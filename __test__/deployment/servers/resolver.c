// Preloaded in place of the system's resolver, which is then asked for no name. Every address is on loopback.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
  const char *start;
  unsigned seconds;
  const char *addresses[2];
} NAMES[] = {
    {"slow", 5, {"127.0.0.1"}},
    {"silent-first", 0, {"127.0.0.2", "127.0.0.1"}},
    {"four-first", 0, {"127.0.0.1", "::1"}},
};

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
  __typeof__(getaddrinfo) *parse = dlsym(RTLD_NEXT, "getaddrinfo");
  struct addrinfo numeric = {
      .ai_flags = AI_NUMERICHOST, .ai_family = hints ? hints->ai_family : AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  for (size_t at = 0; name && at < sizeof NAMES / sizeof *NAMES; at++) {
    if (strncmp(name, NAMES[at].start, strlen(NAMES[at].start))) continue;
    fprintf(stderr, "asked for %s\n", name);
    sleep(NAMES[at].seconds);
    struct addrinfo **end = found;
    for (size_t each = 0; each < 2 && NAMES[at].addresses[each]; each++)
      if (!parse(NAMES[at].addresses[each], service, &numeric, end)) end = &(*end)->ai_next;
    return end == found ? EAI_NONAME : 0;
  }
  return parse(name, service, &numeric, found);
}
