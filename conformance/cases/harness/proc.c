/* This process's threads, as the kernel sees them. Nothing allocates, so signal handlers may ask.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

void each_thread(void (*visit)(pid_t thread, void *data), void *data) {
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            pid_t thread = (pid_t)strtol(entry->d_name, nullptr, 10);
            if (thread > 0)
                visit(thread, data);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

bool read_thread_file(pid_t thread, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, capacity - 1);
    close(file);
    if (size >= 0)
        text[size] = '\0';
    return size >= 0;
}
