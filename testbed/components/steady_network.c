// Preloaded into Chromium, which drops its requests, even to loopback, whenever a network interface
// comes or goes. Containers do that all the time. Without netlink it takes the network to be steady.

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int socket(int family, int type, int protocol) {
    if (family == AF_NETLINK) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    return (int)syscall(SYS_socket, family, type, protocol);
}
